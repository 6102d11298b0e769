from itertools import pairwise

import numpy as np
import pytest

from emocue.core.conversation import Clip
from emocue.core.errors import EmocueWarning
from emocue.media.recording import transcribe
from emocue.speech.samples import SAMPLE_RATE
from tests.media.scoring import compute_word_recall, read_stm_text, score_diarization
from tests.media.signals import (
    cut_seconds,
    make_music,
    make_silence,
    read_audio,
    run_ffmpeg,
    split_speakers,
    write_audio,
)


def find_utterances(conversation, word):
    return [utterance for utterance in conversation.utterances if word in utterance.text]


def test_transcribe_finds_words_language_and_speakers(calls, turns):
    path, reports = calls / "sample.flac", []
    conversation = transcribe(path, whisper="base", progress=lambda *args: reports.append(args))
    utterances = conversation.utterances
    assert conversation.language == "en"
    assert compute_word_recall(read_stm_text(calls / "sample.stm"), utterances) >= 0.75
    assert utterances[-1].media == Clip(path, utterances[-1].start, utterances[-1].end)
    assert all(first.start <= first.end <= second.start for first, second in pairwise(utterances))
    assert ("Transcribing", 30, 30) in reports
    assert {each.speaker for each in utterances} == {"Speaker 1", "Speaker 2"}
    assert score_diarization(turns, utterances)["right"] >= 0.8


def test_transcribe_names_speakers_from_rttm(calls, turns):
    conversation = transcribe(calls / "sample.flac", whisper="tiny", rttm=calls / "sample.rttm")
    assert {utterance.speaker for utterance in conversation.utterances} == set(turns)
    assert score_diarization(turns, conversation.utterances)["right"] >= 0.9


@pytest.mark.parametrize("crosstalk", [0.05, 0.316])
def test_transcribe_separates_channels(tmp_path, call_samples, turns, crosstalk):
    both = split_speakers(call_samples, turns)
    path = write_audio(tmp_path / "call.wav", both + crosstalk * both[:, ::-1])
    conversation = transcribe(path, whisper="tiny")
    utterances = conversation.utterances
    pairs = {(each.speaker, each.media.channel) for each in utterances}
    assert len(pairs) == len({speaker for speaker, _ in pairs}) == len({c for _, c in pairs}) == 2
    assert [each.media.channel for each in find_utterances(conversation, "Texas")] == [1]
    assert {each.media.channel for each in find_utterances(conversation, "Jersey")} == {0}
    assert [each.start for each in utterances] == sorted(each.start for each in utterances)
    assert score_diarization(turns, utterances)["wrong"] <= 0.05


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("inverted.wav", ["-af", "pan=stereo|c0=c0|c1=-1*c0"]),
        ("tracks.mka", ["-map", 0, "-map", 0, "-filter:a:0", "volume=0"]),
        ("call.ts", ["-output_ts_offset", 90_000]),
        ("call.ulaw", ["-ar", 8_000, "-f", "mulaw"]),
    ],
)
def test_transcribe_reads_unusual_file(tmp_path, calls, name, options):
    path = run_ffmpeg(
        "-ss", 12.5, "-t", 5.4, "-i", calls / "sample.flac", *options, tmp_path / name
    )
    [utterance] = find_utterances(transcribe(path, whisper="tiny", speakers=1), "Chicago")
    assert utterance.end == pytest.approx(5.3, abs=0.3)


def test_transcribe_keeps_times_across_music_and_gain_change(tmp_path, call_samples):
    speech = cut_seconds(call_samples, 12.5, 22)
    path = write_audio(tmp_path / "a.flac", np.r_[speech, make_music(40), 0.1 * speech])
    conversation = transcribe(path, whisper="tiny", speakers=1)
    first, second = find_utterances(conversation, "Texas")
    assert first.start <= 2.3 <= first.end <= 9.8
    assert 49.2 <= second.start <= 51.8 <= second.end
    assert conversation.utterances[-1].end == pytest.approx(58.7, abs=0.4)
    assert not [each for each in conversation.utterances if each.end > 10.5 and each.start < 49]


@pytest.mark.parametrize(
    "samples",
    [
        make_silence(20),
        np.random.default_rng(0).normal(0, 0.01, 20 * SAMPLE_RATE),
        make_music(20),
        make_silence(0.01),
    ],
    ids=["silence", "noise", "music", "short"],
)
def test_transcribe_loads_no_model_without_speech(tmp_path, samples):
    with pytest.warns(EmocueWarning, match="no speech"):
        conversation = transcribe(write_audio(tmp_path / "a.wav", samples), whisper=str(tmp_path))
    assert not conversation.utterances


def test_transcribe_detects_german(tmp_path, shared):
    clips = [read_audio(shared / f"data/emodb/03a0{name}.opus") for name in ("1Nc", "2Nc", "4Nc")]
    path = write_audio(tmp_path / "a.wav", np.concatenate(clips))
    conversation = transcribe(path, whisper="tiny", speakers=1)
    assert conversation.language == "de"
    assert compute_word_recall("Das will sie am Mittwoch abgeben", conversation.utterances) >= 0.5
