"""Incremental transcription: blocks of 16 kHz samples in, finished utterances out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from operator import attrgetter

import numpy as np

from emocue.core.conversation import Utterance
from emocue.speech.crosstalk import MIN_DOMINANCE_DB, ActivityMeter, LeakTracker
from emocue.speech.phrases import split_phrases
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.spans import SampleBuffer, Span, Word
from emocue.speech.speaker_tracking import SpeakerTracker
from emocue.speech.transcription import (
    Segment,
    Transcriber,
    build_utterances,
    warn_about_transcripts,
)
from emocue.speech.vad import FRAME_SAMPLES, FrameSplitter, SpeechSegmenter, VadOptions
from emocue.text.segmentation import is_sentence_end

_HOP_FRAMES = 8
"""The frames, of 32 ms, for which the channel that carries the speaker is decided at once."""
_CUT_SEARCH_SECONDS, _CUT_FRAME_SAMPLES = (-0.22, 0.06), 320
"""Continuous speech is cut at the quietest 20 ms in this range around a sentence's start."""
_MIN_REMAINDER_SECONDS = 0.25
"""Less than this after a cut is the span's padding."""


@dataclass(frozen=True, slots=True)
class StreamOptions:
    """The thresholds that trade delay against accuracy and CPU time."""

    min_silence_seconds: float = 0.5
    """The pause that ends an utterance."""
    decode_interval_seconds: float = 1.0
    """Speech without such a pause is decoded this often, to find the sentences that have ended."""
    min_open_seconds: float = 3.0
    """It is not decoded until it is this long."""
    min_lookahead_seconds: float = 0.8
    """A sentence has ended only if this much speech follows, because Whisper punctuates a cut."""
    max_deferred_seconds: float = 10.0
    """While decoding is deferred, at most this much finished speech waits."""


@dataclass(frozen=True, slots=True, eq=False)
class StreamUtterance:
    """A finished utterance. Its times are seconds from the start of the stream."""

    utterance: Utterance
    samples: Samples
    """Mono, at `SAMPLE_RATE`, from the speaker's channel."""
    channel: int | None
    """None in a mono stream."""
    language: str | None
    """The stream's language so far, or None if it is unclear."""


@dataclass(slots=True)
class _Channel:
    segmenter: SpeechSegmenter
    finished_spans: list[Span] = field(default_factory=list)
    """Speech that has ended and has not been decoded."""
    committed_until: float = 0.0
    decoded_until: float = 0.0

    @property
    def open_start(self) -> float:
        return max(self.segmenter.earliest_start, self.committed_until)

    def add_spans(self, spans: Sequence[Span]) -> None:
        remainders = (Span(max(span.start, self.committed_until), span.end) for span in spans)
        self.finished_spans += [
            span for span in remainders if span.seconds > _MIN_REMAINDER_SECONDS
        ]


class UtteranceStream:
    """Finds and transcribes the utterances of a stream. It holds only undecoded speech.

    Args:
        transcriber: Transcribes the speech, as for a file.
        channel_count: 1 or 2.
        speakers: The number of speakers. With two channels, None or 2 makes each a speaker.
        tracker: Identifies the speakers that share a channel.
        options: The thresholds.
    """

    def __init__(
        self,
        transcriber: Transcriber,
        channel_count: int,
        speakers: int | None,
        tracker: SpeakerTracker,
        options: StreamOptions | None = None,
    ) -> None:
        self._transcriber, self._speakers, self._tracker = transcriber, speakers, tracker
        self._options = options or StreamOptions()
        vad_options = VadOptions(min_silence_seconds=self._options.min_silence_seconds)
        self._channels = [_Channel(SpeechSegmenter(vad_options)) for _ in range(channel_count)]
        self._splitter = FrameSplitter(_HOP_FRAMES * FRAME_SAMPLES)
        self._meter = ActivityMeter(channel_count)
        self._leaks = LeakTracker() if channel_count == 2 else None
        self._buffer, self._muted_buffer = SampleBuffer(), SampleBuffer()
        self._names: dict[int, str] = {}

    def push_block(self, block: Samples, is_behind: bool = False) -> list[StreamUtterance]:
        """Return the utterances that have finished.

        Args:
            block: The next [samples, channels].
            is_behind: Defer decoding until a window is full, which takes less CPU time.
        """
        for hop in self._splitter.split_block(block):
            activity = self._meter.measure_block(hop)
            probabilities, muted = activity.probabilities, hop
            if self._leaks:
                is_leak, is_audible = self._leaks.find_leaks(activity)
                probabilities = probabilities * ~is_leak
                muted = hop * ~(is_leak & is_audible).repeat(FRAME_SAMPLES, axis=0)
            self._buffer.append_block(hop)
            self._muted_buffer.append_block(muted)
            for channel, column in zip(self._channels, probabilities.T, strict=True):
                channel.add_spans(channel.segmenter.push_frames(column.tolist()))
        starts = [span.start for channel in self._channels for span in channel.finished_spans]
        waiting_seconds = self._end - min(starts, default=self._end)
        if is_behind and starts and waiting_seconds < self._options.max_deferred_seconds:
            return []
        return self._decode_speech(includes_open=not is_behind)

    def finish_stream(self) -> list[StreamUtterance]:
        """Return the remaining utterances, including one that the end of the stream cuts off."""
        end = self._end + self._splitter.remainder_count / SAMPLE_RATE
        padding = np.zeros((_HOP_FRAMES * FRAME_SAMPLES - 1, len(self._channels)), np.float32)
        results = self.push_block(padding, is_behind=True)
        for channel in self._channels:
            spans = channel.segmenter.flush_span()
            channel.add_spans([Span(span.start, min(span.end, end)) for span in spans])
        return results + self._decode_speech(includes_open=False)

    @property
    def _end(self) -> float:
        return self._buffer.sample_count / SAMPLE_RATE

    def _decode_speech(self, includes_open: bool) -> list[StreamUtterance]:
        results: list[StreamUtterance] = []
        for index, channel in enumerate(self._channels):
            if channel.finished_spans:
                results += self._build_results(self._decode_finished(index), index)
            elif includes_open and self._is_due(channel):
                results += self._build_results(self._decode_open(index), index)
        for buffer in (self._buffer, self._muted_buffer):
            buffer.discard_before(min(channel.open_start for channel in self._channels))
        return sorted(results, key=lambda result: result.utterance.start or 0)

    def _is_due(self, channel: _Channel) -> bool:
        return (
            channel.segmenter.is_in_speech
            and self._end - channel.open_start >= self._options.min_open_seconds
            and self._end - channel.decoded_until >= self._options.decode_interval_seconds
        )

    def _decode_open(self, index: int) -> list[Word]:
        """Return the words of the sentences that have ended within a channel's open span."""
        channel = self._channels[index]
        channel.decoded_until = self._end
        speech = self._copy_segment(Span(channel.open_start, self._end), index)
        [draft] = self._transcriber.transcribe_segments([speech], is_draft=True)
        # Skipped or doubtful speech waits for the end of the span, and the retries.
        words = [] if draft.defect else list(takewhile(attrgetter("text"), draft.words))
        earliest = speech.start - _CUT_SEARCH_SECONDS[0]
        latest = speech.end - self._options.min_lookahead_seconds
        boundaries = [
            position
            for position, (word, following) in enumerate(pairwise(words), 1)
            if is_sentence_end(word.text, following.text) and earliest < following.start <= latest
        ]
        if not boundaries:
            return []
        *committed, following = words[: boundaries[-1] + 1]
        channel.committed_until = cut = round(_find_quietest_time(speech, following.start), 3)
        return [replace(w, start=min(w.start, cut), end=min(w.end, cut)) for w in committed]

    def _decode_finished(self, index: int) -> list[Word]:
        channel = self._channels[index]
        spans, channel.finished_spans = channel.finished_spans, []
        segments = [self._copy_segment(span, index) for span in spans]
        transcripts = list(self._transcriber.transcribe_segments(segments))
        warn_about_transcripts(transcripts, "The audio stream")
        return [word for transcript in transcripts for word in transcript.words]

    def _copy_segment(self, span: Span, index: int) -> Segment:
        return Segment.from_samples(span, self._muted_buffer.copy_span(span)[:, index], index)

    def _build_results(self, words: Sequence[Word], index: int) -> Iterator[StreamUtterance]:
        names = []
        for phrase in split_phrases(words):
            samples = self._buffer.copy_span(Span(phrase[0].start, phrase[-1].end))
            speaker = self._identify_speaker(samples, index)
            name = self._names.setdefault(speaker, f"Speaker {len(self._names) + 1}")
            names += [name] * len(phrase)
        channel = index if self._leaks else None
        for utterance in build_utterances(words, names):
            samples = self._buffer.copy_span(Span(utterance.start or 0, utterance.end or 0))
            yield StreamUtterance(
                utterance, samples[:, index].copy(), channel, self._transcriber.language
            )

    def _identify_speaker(self, samples: Samples, index: int) -> int:
        if self._speakers == 1:
            return 0
        if self._leaks and self._speakers in (None, 2):
            powers = np.square(samples).sum(axis=0)
            is_mono = powers.max() < powers.min() * 10 ** (MIN_DOMINANCE_DB / 10)
            if not is_mono or self._leaks.has_separated:
                return index
        return self._tracker.assign(samples[:, index])


def _find_quietest_time(speech: Segment, time: float) -> float:
    region = speech.slice_span(Span(*(time + offset for offset in _CUT_SEARCH_SECONDS)))
    frames = FrameSplitter(_CUT_FRAME_SAMPLES).split_block(region.samples)
    return (
        region.start + (int(frames.var(axis=1).argmin()) + 0.5) * _CUT_FRAME_SAMPLES / SAMPLE_RATE
    )
