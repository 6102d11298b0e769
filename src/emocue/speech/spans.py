"""Time spans of a recording, and the slicer that cuts their samples from a stream of blocks."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from emocue.speech.samples import SAMPLE_RATE, Samples

_MAX_TIME_SECONDS = 1e9
"""Times are clamped to this before they become indices, because infinity cannot be rounded."""


@dataclass(frozen=True, slots=True)
class Span:
    """An interval in seconds from the start of a recording."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def to_indices(self, rate: float) -> tuple[int, int]:
        """Return the half-open range of samples or frames at `rate` per second, never negative."""
        first, end = (min(max(0.0, t), _MAX_TIME_SECONDS) * rate for t in (self.start, self.end))
        return round(first), round(max(first, end))

    def overlap(self, other: Span) -> float:
        """Return the seconds shared with `other` or, if the two are disjoint, minus their gap."""
        return min(self.end, other.end) - max(self.start, other.start)


@dataclass(frozen=True, slots=True)
class Word(Span):
    text: str
    """Empty for speech in which no word was recognized."""


class SampleBuffer:
    """The most recent samples of a stream, addressed by time from the stream's start."""

    def __init__(self) -> None:
        self._samples: Samples = np.zeros(0, np.float32)
        self._offset = 0

    @property
    def sample_count(self) -> int:
        """The length of the stream so far, discarded samples included."""
        return self._offset + len(self._samples)

    def append_block(self, block: Samples) -> None:
        """Add [samples] or [samples, channels] at the end."""
        self._samples = np.concatenate([self._samples, block]) if len(self._samples) else block

    def discard_before(self, seconds: float) -> None:
        first = Span(seconds, seconds).to_indices(SAMPLE_RATE)[0]
        count = min(max(0, first - self._offset), len(self._samples))
        self._samples, self._offset = self._samples[count:], self._offset + count

    def copy_span(self, span: Span) -> Samples:
        """Return the part of `span` that the buffer holds."""
        first, end = (max(0, index - self._offset) for index in span.to_indices(SAMPLE_RATE))
        return self._samples[first:end].copy()


def slice_spans(blocks: Iterable[Samples], spans: Iterable[Span]) -> Iterator[tuple[Span, Samples]]:
    """Yield each span with its samples. Memory is bounded by the longest span.

    Args:
        blocks: Consecutive blocks of [samples] or [samples, channels].
        spans: Sorted by start. They may overlap; the part after the stream's end is omitted.
    """
    blocks, buffer = iter(blocks), SampleBuffer()
    for span in spans:
        end = span.to_indices(SAMPLE_RATE)[1]
        while buffer.sample_count < end and (block := next(blocks, None)) is not None:
            buffer.append_block(block)
            buffer.discard_before(span.start)
        yield span, buffer.copy_span(span)


def fill_end_times(
    times: Sequence[tuple[float, float | None]], duration: float = math.inf
) -> list[Span]:
    """Return a span for each (start, end), in which a missing end is the next later start.

    Args:
        times: The times in one recording, in any order.
        duration: The end of the spans that have no later start.
    """
    starts = [*sorted(start for start, _ in times), duration]

    def find_next_start(start: float) -> float:
        return max(start, starts[bisect_right(starts, start, hi=len(times))])

    return [Span(start, find_next_start(start) if end is None else end) for start, end in times]


def normalise_level(samples: Samples, decibels: float) -> Samples:
    """Scale `samples` to a root mean square of `decibels` dBFS."""
    power = float(np.mean(np.square(samples, dtype=np.float64))) if len(samples) else 0.0
    return np.asarray(samples * np.float32(10 ** (decibels / 20) / max(power, 1e-12) ** 0.5))
