"""Eight Praat measures of how an utterance was spoken."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import require_extra
from emocue.encoders.base import Encoder, Row
from emocue.inference.prosody import PROSODY_COLUMNS
from emocue.speech.samples import SAMPLE_RATE, Samples

Contour = NDArray[np.float64]

INTENSITY_RANGE_DB = 50
"""The intensity contour is clipped this far under its peak: digital silence ignores the gain."""
_UNVOICED_HARMONICITY = -200

# The thresholds of De Jong and Wempe's (2009) syllable nuclei.
SOUNDING_RANGE_DB = 25
MIN_DIP_DB = 2
MIN_PAUSE_SECONDS = 0.3


@dataclass(frozen=True, slots=True)
class _ContourStatistics:
    """The sufficient statistics for pooling a contour with others."""

    count: int
    mean: float
    squared_error: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class _ChunkSummary:
    duration: float
    energy: _ContourStatistics | None
    intensity: _ContourStatistics | None
    pitch: _ContourStatistics | None
    harmonicity: _ContourStatistics | None
    syllables: int
    phonation_seconds: float


def measure_prosody(samples: Samples) -> _ChunkSummary:
    """Measure mono 16 kHz `samples` with Praat's default settings."""
    require_extra("prosody", "parselmouth")
    import parselmouth

    sound = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE)
    intensity = sound.to_intensity(minimum_pitch=100).values[0]
    intensity = np.maximum(intensity, intensity.max() - INTENSITY_RANGE_DB)
    pitch = sound.to_pitch(pitch_floor=75, pitch_ceiling=600)
    frequencies = pitch.selected_array["frequency"]
    # Harmonicity costs five times what pitch does, and a hundred frames are enough for its mean.
    step = float(np.clip(sound.duration / 100, 0.01, 0.03))
    harmonicity = sound.to_harmonicity_cc(time_step=step).values[0]
    return _ChunkSummary(
        sound.duration,
        _summarize_contour(10 ** (intensity / 10)),
        _summarize_contour(intensity),
        _summarize_contour(frequencies[frequencies > 0]),
        _summarize_contour(harmonicity[harmonicity != _UNVOICED_HARMONICITY]),
        *_count_syllables(sound, pitch),
    )


def _count_syllables(sound: Any, pitch: Any) -> tuple[int, float]:
    """Count the voiced peaks of intensity, and the seconds that are not pauses."""
    if sound.duration < 0.15:  # Shorter than the window below.
        return 0, 0.0
    intensity = sound.to_intensity(minimum_pitch=50)
    level = intensity.values[0]
    threshold = np.quantile(level, 0.99) - SOUNDING_RANGE_DB
    inner = level[1:-1]
    peaks = np.flatnonzero((inner > level[:-2]) & (inner >= level[2:]) & (inner > threshold)) + 1
    dips = level[peaks] - np.minimum.reduceat(level, peaks)
    nuclei = [pitch.get_value_at_time(time) for time in intensity.xs()[peaks[dips > MIN_DIP_DB]]]
    gaps = np.diff([0, *intensity.xs()[level > threshold], sound.duration])
    return int(np.isfinite(nuclei).sum()), sound.duration - float(
        gaps[gaps > MIN_PAUSE_SECONDS].sum()
    )


def _summarize_contour(contour: Contour) -> _ContourStatistics | None:
    if not len(contour):
        return None
    squared_error = contour.var() * len(contour)
    return _ContourStatistics(
        len(contour), contour.mean(), squared_error, contour.min(), contour.max()
    )


def _pool_statistics(statistics: Sequence[_ContourStatistics | None]) -> tuple[float, float, float]:
    """Return the mean, standard deviation and range of the concatenated contours."""
    parts = [part for part in statistics if part is not None]
    count = sum(part.count for part in parts)
    if not count:
        return np.nan, np.nan, np.nan
    mean = sum(part.mean * part.count for part in parts) / count
    squared_error = sum(part.squared_error + part.count * (part.mean - mean) ** 2 for part in parts)
    deviation = (squared_error / (count - 1)) ** 0.5 if count > 1 else np.nan
    return mean, deviation, max(part.high for part in parts) - min(part.low for part in parts)


class ProsodyEncoder(Encoder):
    """The measures of `PROSODY_COLUMNS`."""

    modality, input_type, columns = "audio", "samples", PROSODY_COLUMNS
    preprocess = staticmethod(measure_prosody)

    def encode(self, chunk: _ChunkSummary) -> _ChunkSummary:
        return chunk

    def combine(self, summaries: Sequence[_ChunkSummary]) -> Row:
        phonation_seconds = sum(s.phonation_seconds for s in summaries)
        measures = [
            sum(s.duration for s in summaries),
            10 * np.log10(_pool_statistics([s.energy for s in summaries])[0]),
            _pool_statistics([s.intensity for s in summaries])[1],
            *_pool_statistics([s.pitch for s in summaries]),
            sum(s.syllables for s in summaries) / phonation_seconds
            if phonation_seconds > 0
            else np.nan,
            _pool_statistics([s.harmonicity for s in summaries])[0],
        ]
        return np.array(measures, np.float32)
