from dataclasses import replace

import numpy as np
import pytest

from emocue.core.errors import EmocueWarning
from emocue.speech.spans import Span
from emocue.speech.transcription import (
    DecodingOptions,
    Defect,
    Segment,
    Transcriber,
    build_utterances,
    warn_about_transcripts,
)
from emocue.speech.whisper import Whisper
from tests.media.signals import cut_seconds, read_audio


@pytest.fixture(scope="module")
def segments(shared):
    samples = read_audio(shared / "data/calls/sample.flac")
    times = [(12.5, 14.25), (14.3, 17.8)]
    return [Segment.from_samples(Span(*pair), cut_seconds(samples, *pair), None) for pair in times]


def corrupt_hypotheses(monkeypatch, corrupt, call_count):
    """Apply `corrupt` to the decoder's first `call_count` batches. Return the list of batches."""
    decode_batch, calls = Whisper.decode_batch, []

    def decode_and_corrupt(self, encodings, *args):
        calls.append(encodings)
        hypotheses = decode_batch(self, encodings, *args)
        return list(map(corrupt, hypotheses)) if len(calls) <= call_count else hypotheses

    monkeypatch.setattr(Whisper, "decode_batch", decode_and_corrupt)
    return calls


def repeat_tokens(hypothesis):
    return replace(hypothesis, tokens=["Ġthe"] * 40, token_times=list(np.linspace(0, 5, 41)))


def lower_probability(hypothesis):
    return replace(hypothesis, mean_log_probability=-1.2)


def stop_after_first_sentence(hypothesis):
    count = hypothesis.tokens.index("ĠJersey") + 1
    tokens, times = hypothesis.tokens[:count], hypothesis.token_times[: count + 1]
    return replace(hypothesis, tokens=tokens, token_times=times)


def join_words(transcripts):
    return " ".join(word.text for transcript in transcripts for word in transcript.words)


@pytest.mark.parametrize("corrupt", [repeat_tokens, lower_probability, stop_after_first_sentence])
def test_transcriber_retries_defective_window(monkeypatch, segments, corrupt):
    calls = corrupt_hypotheses(monkeypatch, corrupt, 1)
    [transcript] = Transcriber("tiny").transcribe_segments(segments)
    assert len(calls) == 2
    assert transcript.defect is None
    assert (
        join_words([transcript]).count("Jersey") == join_words([transcript]).count("Chicago") == 1
    )


def test_transcriber_lists_persistent_loop_as_wordless_utterances(monkeypatch, segments):
    corrupt_hypotheses(monkeypatch, repeat_tokens, 9)
    [transcript] = Transcriber("tiny").transcribe_segments(segments)
    utterances = build_utterances(transcript.words, ["Ann", "Bo"])
    assert [(u.text, u.start, u.end) for u in utterances] == [("", 12.5, 14.25), ("", 14.3, 17.8)]
    with pytest.warns(EmocueWarning, match="a.wav: 5 s of speech, from 12 s, made Whisper repeat"):
        warn_about_transcripts([transcript], "a.wav")


def test_transcriber_keeps_improbable_words_with_warning(segments):
    transcriber = Transcriber("tiny", options=DecodingOptions(min_log_probability=-0.001))
    [transcript] = transcriber.transcribe_segments(segments)
    assert transcript.defect is Defect.LOW_CONFIDENCE
    assert "Chicago" in join_words([transcript])
    with pytest.warns(EmocueWarning, match="low confidence"):
        warn_about_transcripts([transcript], "a.wav")


def test_transcriber_drops_hallucination(monkeypatch, segments):
    def hallucinate(hypothesis):
        return replace(hypothesis, tokens=["Ġyou"], token_times=[0, 1], no_speech_probability=0.95)

    corrupt_hypotheses(monkeypatch, hallucinate, 9)
    assert join_words(Transcriber("tiny").transcribe_segments(segments[:1])) == ""


def test_transcriber_decodes_foreign_window_in_its_language(shared):
    names = ["03a01Nc", "03a02Nc", "03a04Nc", "03a05Nd"]
    german = np.concatenate([read_audio(shared / f"data/emodb/{name}.opus") for name in names])
    english = read_audio(shared / "data/calls/sample.flac")[200_000:400_000]
    mixed = [
        Segment.from_samples(Span(start, start), samples, None)
        for start, samples in [(0, english), (30, german)]
    ]
    transcriber = Transcriber("tiny", worker_count=2)
    transcripts = list(transcriber.transcribe_segments(mixed))
    assert [transcript.language for transcript in transcripts] == ["en", "de"]
    assert "Mittwoch" in join_words(transcripts)
    assert transcriber.language == "en"
    with pytest.warns(EmocueWarning, match="from 30 s, is in language 'de'"):
        warn_about_transcripts(transcripts, "a.wav")
