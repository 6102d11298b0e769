"""emocue reads its own output formats."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from emocue import writers
from emocue.core.conversation import Clip, Utterance
from emocue.readers import read
from emocue.writers.rows import build_records
from tests.writers.samples import build_conversation, build_prediction

SPECIAL_TEXTS = st.sampled_from(
    [*"=+-@'\",;\t\n\r <>&\\\u2028é日🙂", "None", "007", "-->", "_x000D_", "<r>"]
)
TEXTS = st.lists(SPECIAL_TEXTS | st.characters(exclude_categories=["Cs", "Cc"]), max_size=8).map(
    "".join
)
NAMES = st.sampled_from([None, "Ann", "NA", "007", "=Bo", "Zoë O'Neil", "Lee, J."])
TIMES = st.integers(0, 86_400_000).map(lambda milliseconds: milliseconds / 1000)
ROWS = st.builds(Utterance, TEXTS, NAMES, st.none() | TIMES, st.none() | TIMES)
WORDS = st.sampled_from(["we", "<3", "a&b", "<i>so</i>", "-->", "café", "&amp;"])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("round-trip")


def list_fields(conversation):
    return [(u.text, u.speaker, u.start, u.end) for u in conversation.utterances]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
@given(rows=st.lists(ROWS, min_size=1, max_size=6))
@example(rows=[Utterance(text) for text in ("-5", "'-5", "''=1", "\r\n", " a ", "<r>\r</r>")])
def test_table_round_trips_text_speakers_and_times(directory, suffix, rows):
    prediction = build_prediction(build_conversation(*rows))
    writers.save([[prediction]], directory / f"out{suffix}")
    [restored] = read(directory / f"out{suffix}")
    assert list_fields(restored) == list_fields(prediction.conversation)
    assert [u.emotion for u in restored.utterances] == [turn.emotion for turn in prediction.turns]


@given(st.lists(st.tuples(st.lists(WORDS, max_size=5), NAMES.filter(bool)), min_size=1, max_size=6))
def test_vtt_round_trips_text_speakers_and_times(directory, lines):
    conversation = build_conversation(
        *(
            Utterance(f"Yes {' '.join([*words, 'indeed'])}.", name, 10.125 * n, 10.125 * n + 3)
            for n, (words, name) in enumerate(lines)
        )
    )
    writers.save([[build_prediction(conversation)]], directory / "out.vtt")
    [restored] = read(directory / "out.vtt")
    assert list_fields(restored) == list_fields(conversation)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_table_in_another_directory_resolves_media_links(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    Path("real/deep").mkdir(parents=True)
    Path("results").symlink_to("real/deep")
    clips = [Clip(Path("=a b.wav")), Clip(Path("in/b.wav"), 1, 2), Clip(Path("in/b.wav"), 2, 3)]
    rows = (Utterance("Hi", None, clip.start, clip.end, media=clip) for clip in clips)
    writers.save([[build_prediction(build_conversation(*rows))]], Path(f"results/out{suffix}"))
    [restored] = read(f"results/out{suffix}")
    assert [replace(u.media, path=u.media.path.resolve()) for u in restored.utterances] == [
        replace(clip, path=clip.path.resolve()) for clip in clips
    ]


def test_corrected_table_reads_as_training_labels(tmp_path):
    table = tmp_path / "out.csv"
    writers.save(
        [[build_prediction(build_conversation("Great.", "Thanks!", split="dev"), ["joy", "joy"])]],
        table,
    )
    table.write_bytes(table.read_bytes().replace(b"Great.,joy", b"Great.,anger"))
    [restored] = read(table)
    assert restored.split == "dev"
    assert [u.emotion for u in restored.utterances] == ["anger", "joy"]
    assert restored.utterances[0].sentiment != "positive"


def test_relabelled_result_keeps_model_labels_out_of_input_emotion(tmp_path):
    writers.save([[build_prediction(build_conversation("Hi"), ["joy"])]], tmp_path / "first.csv")
    [conversation] = read(tmp_path / "first.csv")
    [record] = build_records([[build_prediction(conversation, ["fear"])]], None)
    assert (record["previous_emotion"], "input_emotion" in record) == ("joy", False)
