"""Every file of a directory is labelled once, or is listed with the reason."""

import json
import os

import pytest

from emocue import writers
from emocue.core.errors import InputError
from emocue.pipeline.inputs import IS_RESULT, discover_inputs
from emocue.readers.discovery import Call
from tests.writers.samples import build_meeting, build_prediction

LINES = ["Hello, I am calling about my order.", "It has still not arrived."]


def list_names(discovery):
    return [call.path.name for call in discovery.calls]


@pytest.mark.parametrize("name", ["call.vtt", "call.SRT", "call.en-GB.vtt", "call.mp4.json"])
def test_transcript_is_paired_with_recording_of_same_name(tmp_path, name):
    for file in (name, "call.mp4", "call.2.txt", "other.mp3"):
        (tmp_path / file).touch()
    assert set(discover_inputs([tmp_path]).calls) == {
        Call(tmp_path / name, tmp_path / "call.mp4"),
        Call(tmp_path / "call.2.txt"),
        Call(tmp_path / "other.mp3"),
    }
    assert len(discover_inputs([tmp_path / name, tmp_path / "call.mp4"]).calls) == 2


def test_formats_of_one_transcript_are_one_call_but_other_text_is_not(tmp_path):
    cues = [f"00:00:0{n}.000 --> 00:00:0{n + 1}.000\n{line}\n" for n, line in enumerate(LINES)]
    segments = [{"start": n, "end": n + 1, "text": f" {line}"} for n, line in enumerate(LINES)]
    files = {
        "call.txt": "\n".join(LINES),
        "call.vtt": "\n".join(["WEBVTT\n", *cues]),
        "call.srt": "\n".join(f"{n}\n{c.replace('.000', ',000')}" for n, c in enumerate(cues, 1)),
        "call.tsv": f"start\tend\ttext\n0\t1000\t{LINES[0]}\n1000\t2000\t{LINES[1]}\n",
        "call.json": json.dumps({"text": " ".join(LINES), "segments": segments}),
        "call.csv": "speaker,text\nAnn,A different conversation with that name.\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    discovery = discover_inputs([tmp_path])
    assert sorted(list_names(discovery)) == ["call.csv", "call.vtt"]
    assert list(discovery.skipped.values()) == ["is the same call as call.vtt"] * 4


def test_every_entry_is_a_call_or_has_a_reason(tmp_path):
    root, outside = tmp_path / "calls", tmp_path / "outside"
    for directory in (root / "sub", root / ".git", outside):
        directory.mkdir(parents=True)
    for name in ("b.VTT", "sub/a.mp3", "sub/a.wav", "._b.vtt", "~$c.xlsx", "notes.xyz"):
        (root / name).touch()
    (root / "face.csv").write_text("frame, face_id, timestamp, confidence, success\n")
    (root / "edited.csv").write_text("text;emotion;confidence;shift_probability\nHi;joy;1;\n")
    (root / "linked").symlink_to(outside)
    (root / "same.vtt").symlink_to(root / "b.VTT")
    discovery = discover_inputs([root, root / "b.VTT", "missing.txt"])
    assert list_names(discovery) == ["b.VTT", "a.wav", "missing.txt"]
    reasons = {path.name: reason for path, reason in discovery.skipped.items()}
    expected = {
        **dict.fromkeys([".git", "._b.vtt", "~$c.xlsx"], "hidden"),
        "a.mp3": "same call",
        "notes.xyz": "suffix",
        "face.csv": "face measurements",
        "edited.csv": "result",
        "linked": "link",
        "same.vtt": "same file",
    }
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items())


def test_clip_of_a_table_is_not_a_call_of_its_own(tmp_path):
    (tmp_path / "clips.csv").write_text("text,media\nHello there.,one.wav\n")
    for name in ("one.wav", "other.wav"):
        (tmp_path / name).touch()
    discovery = discover_inputs([tmp_path])
    assert list_names(discovery) == ["clips.csv", "other.wav"]
    assert discovery.skipped == {tmp_path / "one.wav": "is labelled as the media of clips.csv"}


def test_named_file_is_not_skipped(tmp_path):
    for name in ("a.txt", "b.xyz"):
        (tmp_path / name).touch()
    discovery = discover_inputs([tmp_path, tmp_path / "b.xyz"])
    assert (list_names(discovery), discovery.skipped) == (["a.txt", "b.xyz"], {})


def test_unreadable_directory_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "a.txt").touch()
    (tmp_path / "locked").mkdir()
    scan_directory = os.scandir

    def deny_locked(path):  # A mode would not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scan_directory(path)

    monkeypatch.setattr(os, "scandir", deny_locked)
    [error] = discover_inputs([tmp_path]).errors
    assert "locked cannot be read: Permission denied" in error


def test_directory_without_calls_is_refused_with_the_reasons(tmp_path):
    (tmp_path / "photo.png").touch()
    with pytest.raises(InputError, match=r"holds no transcript .*photo\.png has no suffix"):
        discover_inputs([tmp_path])


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid", ".parquet"])
def test_result_without_cache_entry_is_skipped(tmp_path, monkeypatch, suffix):
    (tmp_path / "call.txt").write_text("Ann: Hello.\n")
    writers.save([[build_prediction(build_meeting(2))]], result := tmp_path / f"out{suffix}")
    monkeypatch.setenv("EMOCUE_CACHE", str(tmp_path / "absent"))
    assert discover_inputs([tmp_path]).skipped == {result: IS_RESULT}
