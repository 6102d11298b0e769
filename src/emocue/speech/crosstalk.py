"""Deciding, frame by frame, which of several channels carries a speaker and which a leak."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.spans import Span
from emocue.speech.vad import (
    FRAME_SAMPLES,
    FRAME_SECONDS,
    SPEECH_PROBABILITY,
    FrameSplitter,
    VoiceActivityDetector,
)

MIN_SPEECH_FRAMES = round(0.5 / FRAME_SECONDS)
"""A channel with less speech of its own has no speaker."""
MIN_SEPARATION_DB = 10.0
"""The level difference of two channels must move this much between their speakers' turns."""
MIN_DOMINANCE_DB = 3.0
"""Each speaker must be this much louder in their own channel."""
MAX_MASK_MARGIN_DB = 12.0
"""A channel this far under the other is always a leak. With more crosstalk, the margin is less."""
MIN_ONE_SIDED_SHARE = 0.6
"""The share of the loud frames that one of two channels must dominate."""
MAX_AUDIBLE_SEPARATION_DB = 45.0
"""With less separation, Whisper would transcribe the leak, so it is muted."""

# Relative to each channel's loud speech, which is this quantile of its speech frames.
_LOUD_QUANTILE, _LOUD_RANGE_DB, _FLOOR_DB = 0.95, 20.0, -35.0
_SMOOTHING_FRAMES = 7
_MEDIAN_ITERATIONS = 5
_HISTORY_FRAMES = round(180 / FRAME_SECONDS)


@dataclass(frozen=True, slots=True, eq=False)
class Activity:
    """The speech probability and the power of each frame, as [frames, channels]."""

    probabilities: NDArray[np.float32]
    powers: NDArray[np.float32]

    @property
    def is_speech(self) -> NDArray[np.bool_]:
        return self.probabilities >= SPEECH_PROBABILITY

    def compute_levels(self) -> NDArray[np.float64]:
        """Return the smoothed power in dB."""
        padded = np.pad(self.powers, [(_SMOOTHING_FRAMES // 2,) * 2, (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING_FRAMES, axis=0)
        return np.asarray(10 * np.log10(windows.sum(axis=2, dtype=np.float64) + 1e-12))


@dataclass(frozen=True, slots=True, eq=False)
class Separation:
    """The channels that have a speaker of their own."""

    columns: list[int]
    """Their columns in the `Activity`."""
    is_leak: NDArray[np.bool_]
    """[frames, all columns]. Whether another of `columns` dominates the frame."""
    is_leak_audible: bool


class ActivityMeter:
    """Measures the `Activity` of consecutive blocks of [samples, `channel_count`]."""

    def __init__(self, channel_count: int) -> None:
        self._splitter = FrameSplitter()
        self._detectors = [VoiceActivityDetector() for _ in range(channel_count)]

    def measure_block(self, block: Samples) -> Activity:
        frames = self._splitter.split_block(block)
        scores: list[NDArray[np.float32]] = []
        for index, detector in enumerate(self._detectors):
            is_copy = index > 0 and np.array_equal(frames[..., index], frames[..., index - 1])
            scores.append(scores[-1] if is_copy else detector.score_frames(frames[..., index]))
        return Activity(np.stack(scores, axis=1), np.einsum("fsc,fsc->fc", frames, frames))


class LeakTracker:
    """Applies `separate_channels` to the recent speech of a two-channel stream.

    Attributes:
        has_separated: Whether both channels have had speech of their own.
    """

    def __init__(self) -> None:
        self.has_separated = False
        self._history = Activity(np.zeros((0, 2), np.float32), np.zeros((0, 2), np.float32))
        self._louder_channel = 0

    def find_leaks(self, activity: Activity) -> tuple[NDArray[np.bool_], bool]:
        """Return `Separation.is_leak` and `is_leak_audible` for the next frames' `activity`."""
        is_leak = np.zeros_like(activity.is_speech)
        if not activity.is_speech.any():
            return is_leak, False
        self._history = join_activities([self._history, activity], _HISTORY_FRAMES)
        if separation := separate_channels(self._history):
            self.has_separated = True
            return separation.is_leak[-len(is_leak) :], separation.is_leak_audible
        # Only one side has spoken, or the channels are copies. The first is preferred, with
        # hysteresis, so that one speaker's words are not divided between the two.
        left, right = self._history.compute_levels()[-len(is_leak) :].mean(axis=0)
        self._louder_channel = int(right - left > MIN_DOMINANCE_DB * (2 - self._louder_channel))
        is_leak[:, 1 - self._louder_channel] = activity.is_speech[:, self._louder_channel].any()
        return is_leak, True


def join_activities(activities: Iterable[Activity], max_frames: int = 0) -> Activity:
    """Concatenate one or more `activities`. If `max_frames` is given, keep only the last ones."""
    probabilities, powers = zip(*((a.probabilities, a.powers) for a in activities), strict=True)
    return Activity(np.vstack(probabilities)[-max_frames:], np.vstack(powers)[-max_frames:])


def separate_channels(activity: Activity) -> Separation | None:
    """Return the channels of `activity` with speech of their own, or None if under two have any.

    The level difference between two speakers' channels has two modes, one for each speaker's
    turns, whatever the gains and the crosstalk. That between two copies of one signal has one.
    """
    is_speech = activity.is_speech
    frame_counts = is_speech.sum(axis=0)
    # A mix of other channels has the most speech, so it is considered last, and rejected.
    active = [
        int(c) for c in frame_counts.argsort(kind="stable") if frame_counts[c] >= MIN_SPEECH_FRAMES
    ]
    if len(active) < 2:
        return None
    levels = activity.compute_levels()
    gains = np.full(levels.shape[1], np.inf)
    gains[active] = [np.quantile(levels[is_speech[:, c], c], _LOUD_QUANTILE) for c in active]
    levels = np.maximum(levels - gains, _FLOOR_DB)
    min_levels = np.maximum(levels.max(axis=1, keepdims=True) - MIN_DOMINANCE_DB, -_LOUD_RANGE_DB)
    is_loudest = is_speech & (levels >= min_levels)

    modes = {}
    for pair in combinations(active, 2):
        differences = (levels[:, pair[0]] - levels[:, pair[1]])[is_loudest[:, pair].any(axis=1)]
        modes[pair] = _find_modes(differences, gains[pair[0]] - gains[pair[1]])
    columns: list[int] = []
    for column in active:
        if all(modes[selected, column] for selected in columns):
            columns.append(column)
    if len(columns) < 2:
        return None

    is_leak, separations = np.zeros_like(is_speech), []
    for first, second in combinations(columns, 2):
        low, high = modes[first, second] or (0, 0)
        offsets = levels[:, first] - levels[:, second] - (low + high) / 2
        margin = min((high - low) / 4, MAX_MASK_MARGIN_DB)
        is_leak[:, first] |= offsets < -margin
        is_leak[:, second] |= offsets > margin
        separations.append(high - low)
    return Separation(sorted(columns), is_leak, min(separations) < MAX_AUDIBLE_SEPARATION_DB)


def mute_frames(samples: Samples, span: Span, is_muted: NDArray[np.bool_]) -> Samples:
    """Return the `samples` of `span`, with zeros in the frames where `is_muted` is true."""
    frames = (span.to_indices(SAMPLE_RATE)[0] + np.arange(len(samples))) // FRAME_SAMPLES
    return np.where(is_muted.take(frames, mode="clip"), np.float32(0), samples)


def _find_modes(differences: NDArray[np.float64], gain_db: float) -> tuple[float, float] | None:
    """Return the two medians of the level `differences`, if they indicate two speakers."""
    ordered = np.sort(differences)
    if len(ordered) < 2 * MIN_SPEECH_FRAMES:
        return None
    low, high = ordered[MIN_SPEECH_FRAMES - 1], ordered[-MIN_SPEECH_FRAMES]
    for _ in range(_MEDIAN_ITERATIONS):
        split = int(np.searchsorted(ordered, (low + high) / 2))
        if not MIN_SPEECH_FRAMES <= split <= len(ordered) - MIN_SPEECH_FRAMES:
            return None
        low, high = np.median(ordered[:split]), np.median(ordered[split:])
    one_sided_share = np.mean(
        np.abs(ordered - (low + high) / 2) > min((high - low) / 4, MAX_MASK_MARGIN_DB)
    )
    # Unequal gains shift the raw levels, and speakers of unequal loudness shift the relative ones.
    is_mutual = any(min(-low - shift, high + shift) >= MIN_DOMINANCE_DB for shift in (0, gain_db))
    if is_mutual and high - low >= MIN_SEPARATION_DB and one_sided_share >= MIN_ONE_SIDED_SHARE:
        return float(low), float(high)
    return None
