"""The gain-invariant spectrograms that the voice and speaker encoders read."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from emocue.speech.samples import SAMPLE_RATE, Samples

MEL_BIN_COUNT = 80
FRAME_SAMPLES = 400
HOP_SAMPLES = 160
LOG_POWER_FLOOR = -4.0
"""The lowest log10 power, relative to the clip's mean. It masks quantisation noise."""
LOG_POWER_OFFSET, LOG_POWER_SCALE = 2.7, 4.0
"""Map relative log10 power to the range that Whisper sees for speech near -23 dBFS."""
SILENCE_DB = 35.0
"""A 10 ms frame this far below the clip's loudest frame is silence."""
SILENCE_MARGIN_FRAMES = 15
"""The silence that is kept on each side of sound."""
MIN_FRAME_COUNT = 10
KALDI_FFT_SIZE, KALDI_MIN_HERTZ, KALDI_PREEMPHASIS = 512, 20, 0.97


def remove_silence(samples: Samples) -> Samples:
    """Trim a clip and shorten its pauses. Return no samples if it is constant or under 0.1 s.

    Args:
        samples: Mono audio at `SAMPLE_RATE`.
    """
    frames = samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    if len(frames) < MIN_FRAME_COUNT or not np.ptp(frames, axis=1).max() > 0:
        return samples[:0]
    power = frames.var(axis=1)
    is_sound = np.pad(power >= power.max() * 10 ** (-SILENCE_DB / 10), SILENCE_MARGIN_FRAMES)
    return frames[sliding_window_view(is_sound, 2 * SILENCE_MARGIN_FRAMES + 1).any(axis=1)].ravel()


@cache
def build_mel_filters() -> NDArray[np.float32]:
    """Return Whisper's triangular filters on Slaney's mel scale, as `[FFT bins, mel bins]`."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, MEL_BIN_COUNT + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    frequencies = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE)
    filters = [
        np.interp(frequencies, edges[index : index + 3], [0, 2 / (edges[index + 2] - low), 0])
        for index, low in enumerate(edges[:-2])
    ]
    return np.stack(filters, axis=1).astype(np.float32)


def compute_log_mel(samples: Samples) -> NDArray[np.float32]:
    """Return a `[mel bins, frames]` spectrogram that does not depend on the clip's gain.

    Args:
        samples: Mono audio of at least `FRAME_SAMPLES` samples.
    """
    padded = np.pad(samples - samples.mean(), FRAME_SAMPLES // 2, "reflect")
    frames = sliding_window_view(padded, FRAME_SAMPLES)[:-1:HOP_SAMPLES]
    spectrum = np.fft.rfft(frames * np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32))
    power = (spectrum.real**2 + spectrum.imag**2) @ build_mel_filters()
    relative_power = np.maximum(power / max(power.mean(), 1e-30), 10**LOG_POWER_FLOOR)
    log_mel = (np.log10(relative_power) + LOG_POWER_OFFSET) / LOG_POWER_SCALE
    return np.ascontiguousarray(log_mel.T, dtype=np.float32)


@cache
def _build_kaldi_filters() -> NDArray[np.float32]:
    mels = np.log1p(np.fft.rfftfreq(KALDI_FFT_SIZE, 1 / SAMPLE_RATE) / 700)
    edges = np.linspace(np.log1p(KALDI_MIN_HERTZ / 700), mels[-1], MEL_BIN_COUNT + 2)
    filters = [np.interp(mels, corners, [0, 1, 0]) for corners in sliding_window_view(edges, 3)]
    return np.stack(filters, axis=1).astype(np.float32)


def compute_kaldi_fbank(samples: Samples) -> NDArray[np.float32]:
    """Return `[frames, mel bins]` Kaldi filterbank features less their mean, as WeSpeaker does.

    Args:
        samples: Mono audio of at least `FRAME_SAMPLES` samples.
    """
    frames = sliding_window_view(samples * 32768.0, FRAME_SAMPLES)[::HOP_SAMPLES]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - KALDI_PREEMPHASIS * np.c_[frames[:, 0], frames[:, :-1]]
    power = np.abs(np.fft.rfft(frames * np.hamming(FRAME_SAMPLES), KALDI_FFT_SIZE)) ** 2
    log_mel = np.log(np.maximum(power @ _build_kaldi_filters(), np.finfo(np.float32).eps))
    return np.asarray(log_mel - log_mel.mean(axis=0), np.float32)
