import csv
from dataclasses import replace
from pathlib import Path

import pytest

from emocue import writers
from emocue.analysis.restoring import restore_predictions, select_least_certain
from emocue.analysis.saved_results import open_saved_result
from emocue.core.conversation import Clip, Utterance
from emocue.core.errors import InputError
from emocue.writers.rows import build_records
from tests.writers.samples import build_chat, build_conversation, build_prediction

LABELS = [("joy", 0.9), ("neutral", 0.8), ("joy", 0.4), ("fear", 0.6)]


def edit_table(path, edit_rows, *, delimiter=",", encoding="utf-8-sig"):
    """Save `LABELS`, apply `edit_rows` as a user would, and return the restored turns."""
    writers.save([[build_chat("é", LABELS)]], path)
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    edit_rows(rows)
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    [[prediction]] = restore_predictions(open_saved_result(path))
    return prediction.turns


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_restored_predictions_write_identical_table(tmp_path, suffix):
    extra = {"p_id": "007", "language": "German", "note": "=1"}
    utterances = (
        Utterance(
            text, "Ann", n, n + 1, "fear", media=Clip(tmp_path / "a.wav", n, n + 1), extra=extra
        )
        for n, text in enumerate(["-x\ny", " b ", ""])
    )
    conversation = build_conversation(*utterances, split="dev", source=Path("a.csv"))
    first = build_prediction(
        conversation, ["joy", "anger", None], without={1: {"audio": "neutral"}}
    )
    turns = tuple(replace(t, turn=0, language="de", model="multilingual") for t in first.turns)
    groups = [
        [replace(first, turns=turns)],
        [replace(first, turns=turns, conversation=replace(conversation, source=Path("b.csv")))],
    ]
    writers.save(groups, tmp_path / "expected.csv")
    writers.save(groups, tmp_path / f"saved{suffix}")
    restored = restore_predictions(open_saved_result(tmp_path / f"saved{suffix}"))
    writers.save(restored, tmp_path / "actual.csv")
    assert (tmp_path / "actual.csv").read_text("utf-8") == (tmp_path / "expected.csv").read_text(
        "utf-8"
    )


def test_corrected_emotion_updates_sentiment_valence_and_shifts(tmp_path):
    def correct_rows(rows):
        rows[2]["emotion"], rows[3]["emotion"] = " Angry", "sadness"

    turns = edit_table(tmp_path / "out.csv", correct_rows)
    assert [(t.emotion, t.sentiment, t.valence, t.confidence) for t in turns[1:]] == [
        ("neutral", "neutral", 0, 0.8),
        ("anger", "negative", -1, None),
        ("sadness", "negative", -0.6, None),
    ]
    assert (turns[2].speaker_shift, turns[3].shift) == (True, False)


def test_spreadsheet_locale_and_sorting_change_nothing(tmp_path):
    def localize_rows(rows):
        rows.sort(key=lambda row: row["confidence"])
        for row in rows:
            row.update({name: cell.replace(".", ",") for name, cell in row.items()})
            row["confidence"] = f"{float(row['confidence'].replace(',', '.')):.0%}"

    turns = edit_table(tmp_path / "out.csv", localize_rows, delimiter=";", encoding="cp1252")
    assert [(t.emotion, t.confidence) for t in turns] == LABELS
    assert (turns[3].text, turns[3].start, turns[3].valence) == ("é line 3", 30, -0.6)


def test_table_without_valence_column_gets_estimate(tmp_path):
    def delete_columns(rows):
        for row in rows:
            del row["valence"], row["speaker_shift"]

    turns = edit_table(tmp_path / "out.csv", delete_columns, delimiter="\t", encoding="utf-16")
    assert turns[0].valence == pytest.approx(0.85, abs=1e-4)
    assert turns[3].speaker_shift


def test_invalid_cell_is_reported_with_row_and_column(tmp_path):
    with pytest.raises(InputError, match=r"data row 2: 'soon' in the column 'start'"):
        edit_table(tmp_path / "out.csv", lambda rows: rows[1].update(start="soon"))


def test_transcript_table_is_not_saved_result(tmp_path):
    (tmp_path / "in.csv").write_text("text,emotion\nHi,joy\n")
    assert open_saved_result(tmp_path / "in.csv") is None


def test_select_least_certain_orders_rows_by_confidence():
    groups = [[build_chat("a", LABELS), build_chat("b", [("joy", 0.5), ("joy", 0.99)])]]
    records = build_records(select_least_certain(groups, 3), None)
    assert [(r["conversation"], r["index"]) for r in records] == [("a", 2), ("b", 0), ("a", 3)]
