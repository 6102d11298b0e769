"""Selecting the channels to transcribe: one for each speaker, or else a downmix."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emocue.media.audio import AudioInfo, read_blocks, read_channel_blocks
from emocue.speech.crosstalk import ActivityMeter, join_activities, mute_frames, separate_channels
from emocue.speech.spans import Span, slice_spans
from emocue.speech.transcription import Segment
from emocue.speech.vad import FRAME_SECONDS, SPEECH_PROBABILITY, find_speech, merge_speech_frames

logger = logging.getLogger(__name__)

MIN_SPEECH_COVERAGE = 0.85
"""Some channels stand for the recording only if they hold this share of its speech frames."""


@dataclass(frozen=True, slots=True, eq=False)
class ChannelSelection:
    """The channels of one recording that hold its speech."""

    path: Path
    channels: list[int | None]
    """Channel indices: one for each speaker, or a single downmix."""
    probabilities: NDArray[np.float32] | None = None
    """[frames, channels]. The probability of the channel's own speech. None for a downmix."""
    is_muted: NDArray[np.bool_] | None = None
    """[frames, channels]. The frames that hold another channel's speech audibly."""

    @property
    def is_separated(self) -> bool:
        return len(self.channels) > 1

    @property
    def downmix_channel(self) -> int | None:
        """The channel index that holds every speaker."""
        return None if self.is_separated else self.channels[0]

    def read_segments(self) -> Iterator[Segment]:
        """Yield the speech of each channel in turn."""
        for column, channel in enumerate(self.channels):
            if self.probabilities is None:
                spans = find_speech(read_blocks(self.path, channel=channel))
            else:
                spans = merge_speech_frames([self.probabilities[:, column]])
            for span, samples in slice_spans(read_blocks(self.path, channel=channel), spans):
                if self.is_muted is not None:
                    samples = mute_frames(samples, span, self.is_muted[:, column])
                yield Segment.from_samples(span, samples, channel)

    def measure_speech(self, span: Span) -> NDArray[np.float64]:
        """Return the seconds of each separated channel's own speech within `span`."""
        if self.probabilities is None:
            return np.zeros(1)
        frames = self.probabilities[slice(*span.to_indices(1 / FRAME_SECONDS))]
        return np.asarray((frames >= SPEECH_PROBABILITY).sum(axis=0) * FRAME_SECONDS)


def select_channels(path: Path, info: AudioInfo) -> ChannelSelection:
    """Return each channel with speech of its own, or else the downmix that holds all speech.

    Args:
        path: The recording.
        info: Its tracks. A surround track counts as one channel.
    """
    groups = [[t.downmix_channel] if t.is_surround else list(t.channels) for t in info.tracks]
    channels = [channel for group in groups for channel in group]
    if len(channels) == 1:
        return ChannelSelection(path, [None])
    meter = ActivityMeter(len(channels))
    empty = np.zeros((0, len(channels)), np.float32)
    blocks = read_channel_blocks(path, channels)
    activity = join_activities([meter.measure_block(empty), *map(meter.measure_block, blocks)])
    is_speech = activity.is_speech

    def covers_speech(columns: list[int]) -> bool:
        frame_count = is_speech[:, columns].any(axis=1).sum()
        return bool(frame_count >= MIN_SPEECH_COVERAGE * is_speech.any(axis=1).sum())

    if (separation := separate_channels(activity)) and covers_speech(separation.columns):
        selected: list[int | None] = [channels[column] for column in separation.columns]
        logger.info("%s: channels %s each have a speaker.", path, selected)
        is_leak = separation.is_leak[:, separation.columns]
        probabilities = activity.probabilities[:, separation.columns] * ~is_leak
        is_muted = is_leak if separation.is_leak_audible else None
        return ChannelSelection(path, selected, probabilities, is_muted)
    if len(groups) > 1:
        # Copies of one signal in different codecs have different delays, and do not sum cleanly.
        pairs = sorted(zip(info.tracks, groups, strict=True), key=lambda p: not p[0].is_default)
        for track, group in pairs:
            if covers_speech([channels.index(channel) for channel in group]):
                logger.info("%s: stream %d holds all speech.", path, track.stream_index)
                return ChannelSelection(path, [track.downmix_channel])
    logger.info("%s: its %d channels are downmixed.", path, len(channels))
    return ChannelSelection(path, [None])
