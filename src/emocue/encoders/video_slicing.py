"""Sampling the frames of many clips in one pass over a video."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from emocue.core.conversation import Clip
from emocue.encoders.chunks import ClipChunk, check_overrun, get_clip_span
from emocue.media.video import Frame, read_frames
from emocue.vision.images import FramePair

SAMPLE_INTERVAL_SECONDS = 0.4
PAIR_INTERVAL_SECONDS = 0.1
"""The time between the two frames of a pair: half a syllable."""
PAIRS_PER_CHUNK = 16
"""The speaker is selected again for each chunk, since shots change."""


def slice_clips(path: Path, clips: Sequence[Clip]) -> Iterator[ClipChunk]:
    """Yield the frame pairs of `clips` in the video at `path`. Each clip gets one last chunk."""
    pending = deque(sorted(clips, key=get_clip_span))
    active: list[_FrameSampler] = []
    duration = None
    for frame in read_frames(path):
        duration = frame.time + PAIR_INTERVAL_SECONDS
        while pending and get_clip_span(pending[0])[0] <= frame.time:
            active.append(_FrameSampler(pending.popleft()))
        for sampler in active:
            yield from sampler.add_frame(frame)
        active = [sampler for sampler in active if frame.time < get_clip_span(sampler.clip)[1]]
        if not active and not pending:
            return
    for sampler in [*active, *map(_FrameSampler, pending)]:
        yield sampler.finish_clip(
            None if duration is None else check_overrun(sampler.clip, duration)
        )


@dataclass(slots=True)
class _FrameSampler:
    """Collects the frame pairs of one clip until they fill a chunk."""

    clip: Clip
    pairs: list[FramePair] = field(default_factory=list)
    unpaired_frame: Frame | None = None
    next_sample_time: float = 0.0

    def add_frame(self, frame: Frame) -> Iterator[ClipChunk]:
        first = self.unpaired_frame
        if first is not None and frame.time >= first.time + PAIR_INTERVAL_SECONDS:
            self._append_pair(first, frame)
        if frame.time >= get_clip_span(self.clip)[1]:
            yield self.finish_clip()
        elif frame.time >= self.next_sample_time:
            if len(self.pairs) == PAIRS_PER_CHUNK:
                yield ClipChunk(self.clip, self.pairs, last=False)
                self.pairs = []
            self.unpaired_frame = frame
            # Without the tolerance, rounding would skip a frame at rates that divide the interval.
            self.next_sample_time = frame.time + SAMPLE_INTERVAL_SECONDS - 1e-3

    def finish_clip(self, fault: str | None = None) -> ClipChunk:
        if self.unpaired_frame is not None:
            self._append_pair(self.unpaired_frame, self.unpaired_frame)
        return ClipChunk(self.clip, self.pairs or None, fault=fault)

    def _append_pair(self, first: Frame, second: Frame) -> None:
        self.pairs.append(FramePair(first.to_image(), second.to_image(grayscale=True)))
        self.unpaired_frame = None
