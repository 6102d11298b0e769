import csv
import io
import json
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import polars
import pytest
from python_calamine import CalamineWorkbook

from emocue import writers
from emocue.core.conversation import Utterance
from emocue.core.errors import OutputError
from emocue.pipeline.result import Result
from emocue.readers.table_files import read_rows
from emocue.writers import rows, xlsx
from tests.writers.samples import EMOTIONS, build_conversation, build_meeting, build_prediction

TABLES = pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])


def save_and_read(groups, path):
    """The rows of the saved file, as another program reads them."""
    writers.save(groups, path)
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    if path.suffix == ".parquet":
        return polars.read_parquet(path).to_dicts()
    if path.suffix == ".csv":
        return list(csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_name("emotions", load_merged_cells=False)
    header, *body = sheet.to_python()
    return [dict(zip(header, row, strict=True)) for row in body]


def build_interleaved():
    return (
        build_prediction(
            build_conversation(Utterance("one", row=0), Utterance("three", row=2), id="a")
        ),
        build_prediction(
            build_conversation(Utterance("two", row=1), Utterance("", row=3), id="b"), ["joy", None]
        ),
    )


def test_build_record_has_documented_fields():
    turn = build_prediction(build_conversation(Utterance("Hi", "Ann", 1.5)), [("joy", 0.7)]).turns[
        0
    ]
    assert rows.build_record(turn) == {
        "conversation": "call",
        "index": 0,
        "speaker": "Ann",
        "start": 1.5,
        "end": None,
        "text": "Hi",
        "emotion": "joy",
        "confidence": 0.7,
        "sentiment": "positive",
        "shift": None,
        "shift_probability": None,
        "modalities": ["text"],
        "probabilities": dict.fromkeys(EMOTIONS, 0.05) | {"joy": 0.7},
        "valence": 0.7,
        "speaker_shift": None,
    }


@TABLES
def test_save_preserves_input_row_order(tmp_path, suffix):
    table = save_and_read([build_interleaved()], tmp_path / f"out{suffix}")
    assert [row["text"] for row in table] == ["one", "two", "three", ""]
    assert not table[3]["emotion"]
    assert "source" not in table[0]


@TABLES
def test_colliding_input_columns_get_prefix(tmp_path, suffix):
    extra = {
        "Confidence": "high",
        "input_emotion": "old",
        "p_joy": "x",
        "source": "web",
        "id": "007",
    }
    line = Utterance("Hi", emotion="fear", sentiment="negative", extra=extra)
    [row] = save_and_read(
        [[build_prediction(build_conversation(line, split="dev"), ["joy"])]],
        tmp_path / f"out{suffix}",
    )
    assert (
        row.items()
        >= {
            "emotion": "joy",
            "input_input_emotion": "fear",
            "input_emotion": "old",
            "input_sentiment": "negative",
            "input_Confidence": "high",
            "input_p_joy": "x",
            "source": "web",
            "id": "007",
            "split": "dev",
        }.items()
    )


@TABLES
def test_multiple_inputs_add_source_column(tmp_path, suffix):
    groups = (
        [build_prediction(build_conversation(Utterance("Hi", extra=extra), source=Path(name)))]
        for name, extra in (("a.csv", {"agent": "Ann"}), ("b.csv", {"source": "web"}))
    )
    first, second = save_and_read(groups, tmp_path / f"out{suffix}")
    assert (first["source"], first["agent"]) == ("a.csv", "Ann")
    assert (second["source"], second["input_source"]) == ("b.csv", "web")
    assert not second.get("agent")


def test_ablation_columns_appear_only_when_computed(tmp_path):
    plain = build_prediction(build_conversation("Fine."), ["anger"])
    explained = build_prediction(
        build_conversation("Fine."), ["anger"], without={0: {"audio": "neutral"}}
    )
    [row] = save_and_read([[plain]], tmp_path / "out.csv")
    assert list(row) == [*rows.FIELDS, *(f"p_{name}" for name in EMOTIONS), *rows.TRAILING_FIELDS]
    [row] = save_and_read([[explained]], tmp_path / "out.csv")
    assert (row["emotion_without_audio"], row["confidence_without_audio"]) == (
        "neutral",
        "0.066667",
    )
    [row] = save_and_read([[explained]], tmp_path / "out.jsonl")
    assert row["without"]["audio"]["neutral"] == 0.6


def test_csv_has_bom_and_escapes_formulas(tmp_path):
    texts = ["=1+1", "+44 café", "-ish", "@bo", "\tx", "'=1", "'tis", "-2.5", "-2+3"]
    lines = (Utterance(text, extra={"=head": text}) for text in texts)
    table = save_and_read([[build_prediction(build_conversation(*lines))]], tmp_path / "out.csv")
    escaped = ["'=1+1", "'+44 café", "'-ish", "'@bo", "'\tx", "''=1", "'tis", "-2.5", "'-2+3"]
    assert [row["text"] for row in table] == [row["'=head"] for row in table] == escaped
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfconversation,")


def test_xlsx_stores_text_without_formulas_or_links(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "https://example.com", "<r>a & b</r>", "_x0041_"]
    texts += ["_x0041_x0042_", "\x00\x1b\ufffe", "2024-01-02", "TRUE"]
    table = save_and_read([[build_prediction(build_conversation(*texts))]], tmp_path / "out.xlsx")
    assert [row["text"] for row in table] == texts
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet


@pytest.mark.parametrize("text", ["a" * 32_768, "🙂" * 16_384], ids=["letters", "emoji"])
def test_xlsx_rejects_oversized_cell(tmp_path, text):
    assert (
        save_and_read([[build_prediction(build_conversation(text[1:]))]], tmp_path / "fits.xlsx")[
            0
        ]["text"]
        == text[1:]
    )
    with pytest.raises(OutputError, match=r"out\.xlsx.*row 3, column 'text'.*\.csv"):
        writers.save([[build_prediction(build_conversation("Hi", text))]], tmp_path / "out.xlsx")
    assert not (tmp_path / "out.xlsx").exists()


def test_xlsx_rejects_too_many_rows(tmp_path):
    group = [build_prediction(build_meeting(1024))] * (xlsx.MAX_ROWS // 1024)
    with pytest.raises(OutputError, match="1,048,576 rows"):
        writers.save([group], tmp_path / "out.xlsx")


def test_empty_xlsx_has_header(tmp_path):
    writers.save([[build_prediction(build_conversation())]], tmp_path / "out.xlsx")
    assert read_rows(tmp_path / "out.xlsx") == ([*rows.FIELDS, *rows.TRAILING_FIELDS], [])


def test_xlsx_rejects_too_many_columns(tmp_path):
    def build_wide_groups(columns):
        extra = {
            f"c{n}": "x"
            for n in range(columns - len(rows.FIELDS + rows.TRAILING_FIELDS) - len(EMOTIONS))
        }
        return [[build_prediction(build_conversation(Utterance("Hi", extra=extra)))]]

    assert len(save_and_read(build_wide_groups(16_384), tmp_path / "fits.xlsx")[0]) == 16_384
    with pytest.raises(OutputError, match="16,384 columns"):
        writers.save(build_wide_groups(16_385), tmp_path / "out.xlsx")


@pytest.mark.filterwarnings("ignore::emocue.core.errors.EmocueWarning")
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".vtt"])
def test_memory_is_independent_of_input_count(tmp_path, suffix):
    def measure_peak(inputs):
        groups = (
            [build_prediction(build_conversation(Utterance(f"{n:03}" * 9999, start=0)))]
            for n in range(inputs)
        )
        tracemalloc.start()
        writers.save(groups, tmp_path / f"out{suffix}")
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak(1)  # loads the format's module
    assert measure_peak(90) < measure_peak(30) + 300_000  # keeping the 60 more would take 1.8 MB


def test_result_is_sequence_in_input_order(tmp_path):
    result = Result(build_interleaved())
    assert [turn.text for turn in result] == ["one", "two", "three", ""]
    assert (len(result), result[1].text, result[-2:][0].text) == (4, "two", "three")
    assert "three" in str(result)
    result.save(str(tmp_path / "out.CSV"))
    frame = result.to_pandas()
    assert list(frame) == (tmp_path / "out.CSV").read_text("utf-8-sig").splitlines()[0].split(",")
    assert frame["p_joy"][1] == pytest.approx(result[1].confidence, abs=1e-6)
    assert list(Result(()).to_pandas()) == [*rows.FIELDS, *rows.TRAILING_FIELDS]


@TABLES
def test_optional_columns_appear_when_set_and_displace_input_columns(tmp_path, suffix):
    utterance = Utterance("Hallo", extra={"language": "German", "valence": "high"})
    prediction = build_prediction(build_conversation(utterance))
    [row] = save_and_read([[prediction]], tmp_path / f"out{suffix}")
    assert (row["language"], row["input_valence"], "model" in row) == ("German", "high", False)
    turn = replace(prediction.turns[0], language="de", model="multilingual", turn=0)
    [row] = save_and_read([[replace(prediction, turns=(turn,))]], tmp_path / f"out{suffix}")
    assert (row["language"], row["input_language"], float(row["turn"])) == ("de", "German", 0)


def test_parquet_types_empty_columns(tmp_path):
    writers.save([[build_prediction(build_conversation("Hi"))]], tmp_path / "out.parquet")
    schema = polars.read_parquet_schema(tmp_path / "out.parquet")
    types = [str(schema[name]) for name in ("index", "start", "speaker", "shift", "p_joy")]
    assert types == ["Int64", "Float64", "String", "Boolean", "Float64"]
