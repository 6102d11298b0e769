import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.core.errors import EmocueWarning, InputError, SettingsError
from emocue.media.recording import pair
from tests.media.scoring import score_diarization
from tests.media.signals import (
    make_music,
    make_silence,
    make_tone,
    read_audio,
    split_speakers,
    write_audio,
)


@pytest.fixture
def call(tmp_path):
    return write_audio(tmp_path / "call.wav", make_tone(10))


def build_conversation(*times, speaker=None):
    return Conversation("c", tuple(Utterance("Hi", speaker, *pair) for pair in times))


def remove_speakers(conversation):
    utterances = (replace(each, speaker=None) for each in conversation.utterances)
    return replace(conversation, utterances=tuple(utterances))


def list_speakers(conversation):
    return [each.speaker for each in conversation.utterances]


def write_rttm(tmp_path, *turns, encoding="utf-8"):
    lines = ("SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\r\n".format(*turn) for turn in turns)
    (tmp_path / "who.rttm").write_text(";; turns\n" + "".join(lines), encoding)
    return tmp_path / "who.rttm"


def test_pair_fills_missing_end_times(call):
    paired = pair(
        build_conversation((0, 1.5), (2, None), (2, None), (7, None), speaker="Ann"), call
    )
    clips = [Clip(call, *times) for times in [(0, 1.5), (2, 7), (2, 7), (7, 10)]]
    assert [each.media for each in paired.utterances] == clips
    assert paired.utterances[1].end is None


def test_pair_gives_untimed_utterance_no_clip(call):
    with pytest.warns(EmocueWarning, match="1 of its utterances"):
        paired = pair(build_conversation((0, 1), (None, None), speaker="Ann"), call)
    assert [each.media for each in paired.utterances] == [Clip(call, 0, 1), None]


@pytest.mark.parametrize(("times", "cause"), [((None, None), "no times"), ((90, 95), "lasts 10")])
def test_pair_rejects_unusable_times(call, times, cause):
    with pytest.raises(InputError, match=cause):
        pair(build_conversation(times), call)


def test_pair_rejects_zero_speakers(call):
    with pytest.raises(SettingsError, match="1 or more"):
        pair(build_conversation((0, 1)), call, speakers=0)


def test_pair_keeps_transcript_speakers(call):
    with pytest.warns(EmocueWarning, match="names its speakers"):
        assert list_speakers(pair(build_conversation((0, 1), speaker="Ann"), call, speakers=2)) == [
            "Ann"
        ]


def test_pair_imports_no_model_library(tmp_path):
    path = write_audio(tmp_path / "call.wav", np.c_[make_tone(2), make_silence(2)])
    script = (
        "import sys; from emocue import *; from emocue.media.recording import pair;"
        "pair(Conversation('c', (Utterance('Hi', 'Ann', 0, 1),)), sys.argv[1]);"
        "assert not {'torch', 'transformers', 'scipy', 'ctranslate2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pair_selects_recording_in_rttm(tmp_path, call, encoding):
    turns = [
        ("other", 0, 9, "Cy"),
        ("call", 0, 5, "Zoë"),
        ("call", 2, 1, "Bo"),
        ("call", 8, 1, "Bo"),
    ]
    conversation = build_conversation((0, 4), (2.1, 2.9), (5.2, 5.5), (7, 7.5))
    paired = pair(conversation, call, rttm=write_rttm(tmp_path, *turns, encoding=encoding))
    assert list_speakers(paired) == ["Zoë", "Bo", "Zoë", "Bo"]


def test_pair_accepts_any_name_in_single_recording_rttm(tmp_path, call):
    assert list_speakers(
        pair(build_conversation((0, 1)), call, rttm=write_rttm(tmp_path, ("x", 0, 1, "Bo")))
    ) == ["Bo"]


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ([], "no SPEAKER lines"),
        ([("call", "soon", 1, "Bo")], "line 2"),
        ([("call", 1, "nan", "Bo")], "line 2"),
        ([("call", 0, 1, "Speaker 1")], "no space in a name"),
        ([("my call", 0, 1, "Bo")], "no space in a name"),
        ([("a", 0, 1, "Bo"), ("b", 0, 1, "Bo")], r"\(a, b\) is 'call'"),
    ],
)
def test_pair_rejects_invalid_rttm(tmp_path, call, turns, cause):
    with pytest.raises(InputError, match=cause):
        pair(build_conversation((0, 1)), call, rttm=write_rttm(tmp_path, *turns))


@pytest.mark.parametrize(
    ("echo", "far_gain"), [(0, 1), (0.08, 1), (0.05, 0.1), (0.316, 1), (0.316, 0.1)]
)
def test_pair_assigns_channel_to_each_speaker(tmp_path, calls, turns, transcript, echo, far_gain):
    both = split_speakers(read_audio(calls / "sample.flac"), turns)
    path = write_audio(tmp_path / "call.wav", (both + echo * both[:, ::-1]) * [1, far_gain])
    found = {(each.speaker, each.media.channel) for each in pair(transcript, path).utterances}
    assert found == {("Diane", 0), ("Sheila", 1)}
    names = {"Diane": "Speaker 1", "Sheila": "Speaker 2"}
    assert list_speakers(pair(remove_speakers(transcript), path)) == [
        names[s] for s in list_speakers(transcript)
    ]


@pytest.mark.parametrize("kind", ["same", "unbalanced", "panned", "dead", "music"])
def test_pair_downmixes_ordinary_stereo(tmp_path, calls, turns, transcript, kind):
    mono = read_audio(calls / "sample.flac")
    both = split_speakers(mono, turns)
    stereo = {
        "same": np.c_[mono, mono],
        "unbalanced": np.c_[mono, 0.05 * np.roll(mono, 20)],
        "panned": both + 0.7 * both[:, ::-1],
        "dead": np.c_[mono, make_silence(30)],
        "music": np.c_[mono, make_music(30)],
    }[kind]
    paired = pair(transcript, write_audio(tmp_path / "call.wav", stereo))
    assert {each.media.channel for each in paired.utterances} == {None}


def test_pair_finds_speakers_by_voice(calls, turns, transcript):
    paired = pair(remove_speakers(transcript), calls / "sample.flac")
    assert set(list_speakers(paired)) == {"Speaker 1", "Speaker 2"}
    assert score_diarization(turns, paired.utterances)["right"] >= 0.8


@pytest.mark.parametrize("count", [1, 3])
def test_pair_uses_given_speaker_count(calls, transcript, count):
    paired = pair(remove_speakers(transcript), calls / "sample.flac", speakers=count)
    assert len(set(list_speakers(paired))) == count


def test_pair_gives_silent_utterances_no_speaker(tmp_path):
    path = write_audio(tmp_path / "call.wav", np.concatenate([make_tone(2), make_silence(2)]))
    paired = pair(build_conversation((0, 1), (2.5, 3), (1, 0.5), (50, 60)), path)
    assert list_speakers(paired) == ["Speaker 1", None, None, None]
