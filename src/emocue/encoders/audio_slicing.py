"""Reading the audio of many clips in one pass over a recording."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from emocue.core.conversation import Clip
from emocue.core.errors import InputError
from emocue.encoders.chunks import ClipChunk, check_overrun, get_clip_span
from emocue.media.audio import read_channel_blocks
from emocue.media.video import list_track_modalities
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.spans import Span, slice_spans

MAX_CHUNK_SECONDS = 30
"""The longest input of Whisper's encoder."""
SPLIT_SECONDS = 20
"""A longer clip is split into chunks of this length, which leaves no short remainder."""
MIN_CLIP_SECONDS = 0.07
"""Praat's intensity window is 0.064 s."""
SILENCE_AMPLITUDE = 1e-4
"""-80 dB, which the dither of a muted track stays under."""


def slice_clips(path: Path, clips: Sequence[Clip]) -> Iterator[ClipChunk]:
    """Yield the samples of `clips` in the recording at `path`. Each clip gets one last chunk."""
    channels = list(dict.fromkeys(clip.channel for clip in clips))
    try:
        yield from _slice_blocks(read_channel_blocks(path, channels), clips, channels)
    except InputError:
        if list_track_modalities(path) != ("visual",):
            raise
        yield from (ClipChunk(clip, fault="no sound track") for clip in clips)


def split_samples(samples: Samples) -> list[Samples]:
    """Return the audible chunks that `slice_clips` would yield for a clip of these `samples`."""
    chunks = _slice_blocks([samples[:, None]], [Clip(Path())], [None])
    return [chunk.data for chunk in chunks if chunk.data is not None]


def _slice_blocks(
    blocks: Iterable[Samples], clips: Sequence[Clip], channels: Sequence[int | None]
) -> Iterator[ClipChunk]:
    # The start of each clip's next chunk, and the clip's index. A sorted list is a heap.
    queue = sorted((get_clip_span(clip)[0], index) for index, clip in enumerate(clips))
    audible_indices: set[int] = set()
    duration = math.inf  # It is known once the blocks are exhausted.

    def count_blocks() -> Iterator[Samples]:
        nonlocal duration
        sample_count = 0
        for block in blocks:
            sample_count += len(block)
            yield block
        duration = sample_count / SAMPLE_RATE

    def iterate_spans() -> Iterator[Span]:
        while queue:
            start, index = queue[0]
            yield Span(start, min(get_clip_span(clips[index])[1], start + MAX_CHUNK_SECONDS + 1))

    for _, block in slice_spans(count_blocks(), iterate_spans()):
        start, index = heapq.heappop(queue)
        clip = clips[index]
        samples = block[:, channels.index(clip.channel)] if len(block) else block
        if not (is_last := len(samples) <= MAX_CHUNK_SECONDS * SAMPLE_RATE):
            samples = samples[: SPLIT_SECONDS * SAMPLE_RATE]
            heapq.heappush(queue, (start + SPLIT_SECONDS, index))
        fault = check_overrun(clip, duration) if is_last else None
        if len(samples) < round(MIN_CLIP_SECONDS * SAMPLE_RATE):
            yield ClipChunk(clip, fault=fault or "too short to measure")
        elif np.ptp(samples) >= 2 * SILENCE_AMPLITUDE:
            audible_indices.add(index)
            yield ClipChunk(clip, np.ascontiguousarray(samples), is_last, fault)
        elif is_last:
            yield ClipChunk(clip, fault=fault or (None if index in audible_indices else "silent"))
