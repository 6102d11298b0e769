import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.speech.mel import compute_kaldi_fbank, compute_log_mel, remove_silence
from emocue.speech.samples import SAMPLE_RATE

NOISE = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)


@given(st.floats(-80, 20))
def test_compute_log_mel_ignores_gain(decibels):
    scaled = NOISE * np.float32(10 ** (decibels / 20))
    np.testing.assert_allclose(compute_log_mel(scaled), compute_log_mel(NOISE), atol=1e-4)


def test_compute_kaldi_fbank_matches_transformers():
    from transformers import audio_utils

    filters = audio_utils.mel_filter_bank(257, 80, 20, 8000, SAMPLE_RATE, None, "kaldi", True)
    expected = audio_utils.spectrogram(
        NOISE * 32768,
        np.hamming(400),
        frame_length=400,
        hop_length=160,
        fft_length=512,
        power=2,
        center=False,
        preemphasis=0.97,
        mel_filters=filters,
        log_mel="log",
        remove_dc_offset=True,
    ).T
    np.testing.assert_allclose(compute_kaldi_fbank(NOISE), expected - expected.mean(0), atol=1e-3)


def test_remove_silence_keeps_sound_and_its_margins():
    silence = np.zeros(2 * SAMPLE_RATE, np.float32)
    kept = remove_silence(np.concatenate([silence, NOISE, silence, NOISE, silence]))
    assert len(kept) / SAMPLE_RATE == pytest.approx(2 + 4 * 0.15)
    assert np.count_nonzero(kept) == 2 * len(NOISE)


@pytest.mark.parametrize("samples", [NOISE[:0], NOISE[:1000], NOISE * 0, NOISE * 0 + 0.3])
def test_remove_silence_returns_nothing_for_short_or_constant_clip(samples):
    assert len(remove_silence(samples)) == 0
