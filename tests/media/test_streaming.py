import statistics
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import resample_poly

from emocue.core.errors import EmocueWarning, InputError, SettingsError
from emocue.media import streaming
from emocue.media.streaming import StreamTranscriber
from emocue.speech.samples import SAMPLE_RATE
from tests.media.scoring import compute_word_recall, read_stm_text, score_diarization
from tests.media.signals import cut_seconds, make_music, split_speakers


@pytest.fixture(autouse=True)
def _freeze_clock(monkeypatch):
    """With no processing time, results do not depend on the machine's load."""
    monkeypatch.setattr(streaming, "monotonic", lambda: 0.0)


def stream_chunks(transcriber, data, chunk_size):
    """Return each result with the number of items of `data` that had been pushed."""
    results = [
        (result, first + chunk_size)
        for first in range(0, len(data), chunk_size)
        for result in transcriber.push_audio(data[first : first + chunk_size])
    ]
    return results + [(result, len(data)) for result in transcriber.finish_audio()]


def test_push_audio_returns_sentences_during_continuous_speech(calls, call_samples):
    results = stream_chunks(StreamTranscriber(whisper="tiny", speakers=1), call_samples, 1600)
    utterances = [result.utterance for result, _ in results]
    delays = [position / SAMPLE_RATE - result.utterance.end for result, position in results]
    assert compute_word_recall(read_stm_text(calls / "sample.stm"), utterances) >= 0.6
    assert statistics.median(delays) <= 2.5
    assert all(first.start <= first.end <= second.start for first, second in pairwise(utterances))
    for result, _ in results:
        expected = cut_seconds(call_samples, result.utterance.start, result.utterance.end)
        assert np.array_equal(result.samples, expected)
    assert (results[-1][0].channel, results[-1][0].language) == (None, "en")


@pytest.mark.parametrize(("crosstalk", "rate"), [(0, 8_000), (0.316, 44_100)])
def test_push_audio_names_speakers_by_channel(call_samples, turns, crosstalk, rate):
    both = split_speakers(call_samples, turns)
    samples = resample_poly(both + crosstalk * both[:, ::-1], rate, SAMPLE_RATE)
    data = (samples * 32767).astype("<i2").tobytes()
    results = stream_chunks(StreamTranscriber(rate, 2, whisper="tiny"), data, 40 * rate + 1)
    utterances = [result.utterance for result, _ in results]
    pairs = {(result.channel, result.utterance.speaker) for result, _ in results}
    assert pairs == {(0, "Speaker 1"), (1, "Speaker 2")}
    assert [result.channel for result, _ in results if "Texas" in result.utterance.text] == [1]
    assert score_diarization(turns, utterances)["right"] >= 0.85


@pytest.mark.parametrize("gain", [1, -1, 0.1, 10])
def test_push_audio_transcribes_copied_channel_once(call_samples, gain):
    speech = cut_seconds(call_samples, 14.3, 17.8)
    transcriber = StreamTranscriber(channels=2, whisper="tiny")
    results = stream_chunks(transcriber, np.c_[speech, gain * speech], len(speech))
    assert " ".join(result.utterance.text for result, _ in results).count("Chicago") == 1


def test_push_audio_warns_when_behind_and_keeps_all_speech(call_samples):
    speech = np.r_[cut_seconds(call_samples, 14.3, 17.8), np.zeros(SAMPLE_RATE)]
    transcriber = StreamTranscriber(whisper="tiny", speakers=1)
    transcriber.lag_seconds = 60
    with pytest.warns(EmocueWarning, match="behind the audio") as caught:
        results = stream_chunks(transcriber, np.tile(speech, 2), 1600)
    assert len(caught) == 1
    assert " ".join(result.utterance.text for result, _ in results).count("Chicago") == 2
    assert {position for _, position in results} == {2 * len(speech)}


def test_push_audio_keeps_memory_flat(call_samples):
    cycle = np.r_[cut_seconds(call_samples, 12.5, 14.2), make_music(28)].astype(np.float32)
    transcriber, sizes = StreamTranscriber(whisper="tiny", speakers=1), []
    tracemalloc.start()
    try:
        for _ in range(4):
            assert transcriber.push_audio(cycle)
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[1] < cycle.nbytes / 2


@pytest.mark.parametrize("chunk", [np.zeros((4, 2)), np.zeros(4, np.uint8), "text", [1, 2]])
def test_push_audio_rejects_invalid_chunk(chunk):
    with pytest.raises(InputError, match="The audio chunk has type"):
        StreamTranscriber(whisper="tiny").push_audio(chunk)


def test_push_audio_rejects_finished_stream():
    transcriber = StreamTranscriber(whisper="tiny")
    assert transcriber.push_audio(b"") == transcriber.finish_audio() == []
    with pytest.raises(InputError, match="is finished"):
        transcriber.push_audio(bytes(2))


@pytest.mark.parametrize(("name", "value"), [("sample_rate", 5), ("channels", 3), ("speakers", 0)])
def test_stream_transcriber_rejects_invalid_parameter(name, value):
    with pytest.raises(SettingsError, match=f"`{name}` is {value}"):
        StreamTranscriber(**{name: value})
