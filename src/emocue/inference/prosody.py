"""Normalizing Praat's measures, so that neither gain nor vocal register decides an emotion."""

import numpy as np
from numpy.typing import NDArray

PROSODY_COLUMNS = (
    "duration",
    "avg_intensity",
    "intensity_variation",
    "avg_pitch",
    "pitch_std",
    "pitch_range",
    "articulation_rate",
    "mean_hnr",
)


def normalise_prosody(
    measures: NDArray[np.float32], speakers: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Return `[turns, 7]` relative measures. NaN stays NaN.

    Loudness, pitch and harmonicity are taken against the speaker's own median, since each speaker
    may have a microphone or a line of their own. The articulation rate is left out: it rests on
    syllable counts, which differ too much between implementations.

    Args:
        measures: `[turns, 8]` values of `PROSODY_COLUMNS` for one conversation.
        speakers: `[turns]` speaker indices.
    """
    duration, loudness, variation, pitch, deviation, spread, _, harmonicity = measures.T
    pitch = np.where(pitch > 0, pitch, np.nan)
    levels = np.stack([loudness, 12 * np.log2(pitch), harmonicity])
    for speaker in np.unique(speakers):
        for level in levels:
            turns = (speakers == speaker) & ~np.isnan(level)
            if turns.any():
                level[turns] -= np.median(level[turns])
    length = np.log(duration.clip(0.1, 30))
    columns = [*levels, length, variation, deviation / pitch, spread / pitch]
    return np.stack(columns, axis=1).astype(np.float32)
