"""The chunks in which clips are read from their files."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from emocue.core.conversation import Clip
from emocue.speech.spans import fill_end_times

MAX_OVERRUN_SECONDS = 1.0
"""A clip may end this long after its recording, since the times of cues are rounded."""


@dataclass(frozen=True, slots=True)
class ClipChunk:
    """A part of a clip that is short enough to hold in memory."""

    clip: Clip
    data: Any = None
    """None where there is nothing to encode."""
    last: bool = True
    fault: str | None = None


def get_clip_span(clip: Clip) -> tuple[float, float]:
    """Return the start and end of `clip` in seconds. An open end is infinite."""
    return max(clip.start or 0.0, 0.0), math.inf if clip.end is None else clip.end


def check_overrun(clip: Clip, duration: float) -> str | None:
    """Return the fault of a `clip` that lies past the end of a recording of `duration` seconds."""
    start, end = get_clip_span(clip)
    overruns = start >= duration or duration + MAX_OVERRUN_SECONDS < end < math.inf
    return "times past the end" if overruns else None


def fill_clip_ends(clips: Sequence[Clip | None]) -> list[Clip | None]:
    """End each of `clips` that has only a start where the next one in its recording starts."""
    times: dict[Path, dict[Clip, tuple[float, float | None]]] = defaultdict(dict)
    for clip in clips:
        if clip is not None and clip.start is not None:
            times[clip.path][clip] = clip.start, clip.end
    filled = {
        clip: replace(clip, end=span.end)
        for recording in times.values()
        for clip, span in zip(recording, fill_end_times(list(recording.values())), strict=True)
        if clip.end is None and span.end < math.inf
    }
    return [filled.get(clip, clip) if clip else None for clip in clips]
