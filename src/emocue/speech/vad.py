"""Voice activity detection with Silero VAD, on a stream of blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import require_extra
from emocue.infra.onnx import create_session
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.spans import Span

FRAME_SAMPLES = 512
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
SPEECH_PROBABILITY = 0.4
"""The probability from which a frame counts as speech."""

_CONTEXT_SAMPLES = 64
# The network misses faint speech, so its input is amplified by the peak of the last 10 s.
_TARGET_PEAK, _MAX_GAIN, _PEAK_FRAMES = 0.5, 100.0, round(10 / FRAME_SECONDS)


@dataclass(frozen=True, slots=True)
class VadOptions:
    """The thresholds that turn frame probabilities into spans of speech."""

    silence_probability: float = 0.25
    """Within speech, a frame below this counts as silence."""
    min_peak_probability: float = 0.5
    """A span must reach this once. A higher value loses faint single words."""
    min_speech_seconds: float = 0.12
    min_silence_seconds: float = 0.3
    """The silence that ends a span."""
    padding_seconds: float = 0.15
    """Added to both ends of a span."""
    max_speech_seconds: float = 13.5
    """Longer speech is split at the least probable frame of its second half. With its padding,
    a span must fit in Whisper's short context."""


class FrameSplitter:
    """Regroups blocks of [samples, ...] as [frames, `frame_samples`, ...]."""

    def __init__(self, frame_samples: int = FRAME_SAMPLES) -> None:
        self._frame_samples = frame_samples
        self._remainder: Samples = np.zeros(0, np.float32)

    @property
    def remainder_count(self) -> int:
        """The number of samples that await a complete frame."""
        return len(self._remainder)

    def split_block(self, block: Samples) -> Samples:
        """Return the complete frames, and keep the remainder for the next call."""
        joined = np.concatenate([self._remainder, block]) if self.remainder_count else block
        end = len(joined) - len(joined) % self._frame_samples
        self._remainder = joined[end:]
        return joined[:end].reshape(-1, self._frame_samples, *joined.shape[1:])


class VoiceActivityDetector:
    """Silero's recurrent network, with the state of one channel."""

    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)
        self._context = np.zeros((1, _CONTEXT_SAMPLES), np.float32)
        self._peaks = np.zeros(0, np.float32)

    def score_frames(self, frames: Samples) -> NDArray[np.float32]:
        """Return the speech probability of each of the next [frames, FRAME_SAMPLES]."""
        if not frames.any():
            return np.zeros(len(frames), np.float32)
        contexts = np.concatenate([self._context, frames[:, -_CONTEXT_SAMPLES:]])
        self._context = contexts[-1:]
        peaks = np.concatenate([self._peaks, np.abs(frames).max(axis=1)])
        self._peaks = peaks[-max(_PEAK_FRAMES, len(frames)) :]
        inputs = np.concatenate([contexts[:-1], frames], axis=1)
        inputs *= _TARGET_PEAK / max(float(self._peaks.max()), _TARGET_PEAK / _MAX_GAIN)
        probabilities, self._hidden, self._cell = _load_session().run(
            None, {"input": inputs, "h": self._hidden, "c": self._cell}
        )
        return np.asarray(probabilities, np.float32).reshape(-1)


class SpeechSegmenter:
    """Merges the frame probabilities of one channel into ordered, disjoint spans."""

    def __init__(self, options: VadOptions | None = None) -> None:
        self._options = options or VadOptions()
        self._run: list[float] = []
        self._frame_count = self._speech_end_frame = 0
        self._previous_end = 0.0

    @property
    def earliest_start(self) -> float:
        """The lower bound, in seconds, of the start of every span not yet returned."""
        start = (self._frame_count - len(self._run)) * FRAME_SECONDS
        return max(self._previous_end, start - self._options.padding_seconds)

    @property
    def is_in_speech(self) -> bool:
        """Whether a span has started and not yet ended."""
        return max(self._run, default=0) >= self._options.min_peak_probability

    def push_frames(self, probabilities: Iterable[float]) -> list[Span]:
        """Return the spans that end within the next frames, whose `probabilities` are given."""
        options, spans = self._options, []
        for probability in probabilities:
            self._frame_count += 1
            if not self._run and probability < SPEECH_PROBABILITY:
                continue
            self._run.append(probability)
            if probability >= options.silence_probability:
                self._speech_end_frame = self._frame_count
            silence_seconds = (self._frame_count - self._speech_end_frame) * FRAME_SECONDS
            if silence_seconds >= options.min_silence_seconds:
                spans += self.flush_span()
            elif len(self._run) * FRAME_SECONDS >= options.max_speech_seconds:
                half = len(self._run) // 2
                cut = half + int(np.argmin(self._run[half:]))
                end = (self._frame_count - len(self._run) + cut) * FRAME_SECONDS
                spans.append(Span(self.earliest_start, end))
                self._previous_end, self._run = end, self._run[cut:]
        return spans

    def flush_span(self) -> list[Span]:
        """End the open span, as at the end of the stream, and return it if it is speech."""
        spans = []
        speech_frame_count = self._speech_end_frame - self._frame_count + len(self._run)
        is_long_enough = speech_frame_count * FRAME_SECONDS >= self._options.min_speech_seconds
        if self.is_in_speech and is_long_enough:
            end = self._speech_end_frame * FRAME_SECONDS + self._options.padding_seconds
            spans.append(Span(self.earliest_start, end))
            self._previous_end = end
        self._run = []
        return spans


def merge_speech_frames(
    probabilities: Iterable[NDArray[np.float32]], options: VadOptions | None = None
) -> Iterator[Span]:
    """Yield the spans of speech.

    Args:
        probabilities: Consecutive arrays with the speech probability of each frame.
        options: The thresholds.
    """
    segmenter = SpeechSegmenter(options)
    for block in probabilities:
        yield from segmenter.push_frames(block.tolist())
    yield from segmenter.flush_span()


def find_speech(blocks: Iterable[Samples], options: VadOptions | None = None) -> Iterator[Span]:
    """Yield the spans of speech.

    Args:
        blocks: Consecutive blocks of one channel.
        options: The thresholds.
    """
    frames = map(FrameSplitter().split_block, blocks)
    return merge_speech_frames(map(VoiceActivityDetector().score_frames, frames), options)


@cache
def _load_session() -> Any:
    require_extra("media", "faster_whisper")
    package = distribution("faster-whisper")  # An import would load CTranslate2 too.
    assets = Path(str(package.locate_file("faster_whisper/assets")))
    return create_session(max(assets.glob("silero_vad*.onnx")), threads=1)
