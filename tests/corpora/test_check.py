import json

import numpy as np
from typer.testing import CliRunner

from emocue.cli import app
from emocue.core.conversation import Clip, Conversation, Corpus, Features, Utterance
from emocue.corpora import check
from tests.corpora.files import write_sound, write_text


def find_faults(*conversations, **options):
    report = check(Corpus("made", conversations), **options)
    return {finding.problem: finding.places for finding in report.faults}


def build_conversation(name, split, *texts):
    return Conversation(name, tuple(Utterance(text, emotion="joy") for text in texts), split)


def test_conversation_in_two_splits_is_found_by_words_not_id():
    lines = [f"This is line number {n}." for n in range(6)]
    assert find_faults(
        build_conversation("0", "train", *lines),
        build_conversation("1", "train", "Yes."),
        build_conversation("0", "dev", "Quite another talk, this one.", lines[0]),
        build_conversation("1", "dev", "Yes."),
        build_conversation("7", "test", *(line.upper().rstrip(".") for line in lines)),
        build_conversation("8", "dev", *lines[1:5], "And a new ending too."),
    ) == {"conversations that are also in another split": ("test 7 = train 0", "dev 8 = train 0")}


def test_missing_damaged_and_too_short_recordings_are_distinguished(tmp_path):
    good, bad = (
        write_sound(tmp_path / "good.wav", 2),
        write_text(tmp_path / "bad.mp4", "not a video"),
    )
    clips = [Clip(good, 0, 2), Clip(good, 2, 9), Clip(bad), Clip(tmp_path / "gone.wav"), None]
    conversation = Conversation("a", tuple(Utterance(emotion="joy", media=clip) for clip in clips))
    actual = find_faults(conversation)
    assert len(actual.pop("utterances whose media file is missing")) == 2
    (undecoded,) = actual.pop("media files that cannot be decoded")
    assert "bad.mp4" in undecoded
    assert actual == {
        "utterances that end after their recording": (
            "train a, turn 1 (9 s; good.wav lasts 2.0 s)",
        )
    }
    assert list(find_faults(conversation, media=False)) == [
        "utterances whose media file is missing"
    ]


def test_impossible_times_and_gaps_in_features_are_located():
    spans = [(-1, 2), (5, 4), (3, 6)]
    audio = Features(np.array([[1], [np.nan], [0]], np.float32), np.array([True, True, False]))
    utterances = tuple(Utterance("Hm.", start=a, end=b, emotion="joy") for a, b in spans)
    assert find_faults(Conversation("a", utterances, features={"audio": audio})) == {
        "negative times": ("train a, turn 0",),
        "utterances that end before they start": ("train a, turn 1 (5 to 4 s)",),
        "utterances that start before the one above": ("train a, turn 2",),
        "utterances with empty cells in their audio features": ("train a, turn 1",),
        "utterances with no audio features": ("train a, turn 2",),
    }


def test_command_counts_classes_and_fails_only_on_faults(tmp_path):
    rows = "conversation,split,text,emotion\n1,train,Hi,joy\n1,train,No,anger\n2,test,Yes,joy\n"
    table = write_text(tmp_path / "talks.csv", rows)
    clean = CliRunner().invoke(app, ["check", str(table)])
    assert clean.exit_code == 0
    assert "emotion joy 1 50.0% 1 100.0%" in " ".join(clean.stdout.split())

    write_text(table, rows + "2,test,Oh,fear\n")
    faulty = CliRunner().invoke(app, ["check", str(table), "--json"])
    assert faulty.exit_code == 1
    assert json.loads(faulty.stdout)["faults"] == [
        {"problem": "emotions that train lacks", "places": ["'fear' in test"]}
    ]


def test_corpus_cannot_send_escape_codes_to_terminal(tmp_path):
    table = write_text(tmp_path / "talks.csv", "text,emotion\nHi there,\x1b[2j[bold]joy\n")
    output = CliRunner().invoke(app, ["check", str(table)], color=True).stdout
    assert "\x1b" not in output
    assert "[bold]joy" in output
