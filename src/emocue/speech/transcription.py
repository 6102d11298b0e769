"""Segments of speech to timed words: packing, batching, language selection and retries."""

import logging
import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import batched, groupby, islice
from threading import Event

import numpy as np

from emocue.core.conversation import Utterance
from emocue.core.errors import warn
from emocue.speech.alignment import align_words
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.spans import Span, Word
from emocue.speech.whisper import (
    FULL_CONTEXT,
    Context,
    Hypothesis,
    Whisper,
    load_whisper,
)
from emocue.text.segmentation import Fragment, segment_fragments

logger = logging.getLogger(__name__)

_BATCH_SECONDS = 180.0
"""The padded audio that one worker decodes at once, which bounds the attention cache."""
_ENGLISH_WEIGHT = 2.0
"""Whisper confuses accented English with the accent's language, so English counts this much."""
_ENGLISH_PRIOR_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class DecodingOptions:
    """The thresholds that accept a window's hypothesis and its language."""

    min_log_probability: float = -1.0
    """The lowest mean over the tokens."""
    max_compression_ratio: float = 2.4
    """Text that zlib compresses more than this is a loop."""
    min_bytes_per_second: float = 4.0
    """With less text than this, the decoder has stopped before the speech."""
    min_checked_seconds: float = 5.0
    """A shorter window may be all laughter, so it is never considered incomplete."""
    min_skipped_seconds: float = 1.5
    """If this much of a window got no words, those intervals are decoded again by themselves."""
    min_wordless_seconds: float = 1.0
    """A shorter interval without words is a breath or a click, and is omitted."""
    no_speech_probability: float = 0.6
    """Above this, a hypothesis under `min_log_probability` is a hallucination."""
    certain_no_speech_probability: float = 0.9
    """Above this, so is one of at most `max_hallucinated_tokens`, such as "Thank you."."""
    max_hallucinated_tokens: int = 5
    min_split_seconds: float = 8.0
    """A longer window that loops or skips speech in the full context is retried in halves."""
    min_language_probability: float = 0.8
    """From this, a window of `min_language_seconds` is decoded in its own language."""
    min_language_seconds: float = 5.0


@dataclass(frozen=True, slots=True)
class Segment(Span):
    """A span of speech with its samples."""

    samples: Samples = field(compare=False)
    channel: int | None = None

    @classmethod
    def from_samples(cls, span: Span, samples: Samples, channel: int | None) -> Segment:
        """Return `span` with its `samples`, shortened if its padding passes their end."""
        return cls(span.start, span.start + len(samples) / SAMPLE_RATE, samples, channel)

    def slice_span(self, span: Span) -> Segment:
        """Return the part of this segment that lies in `span`."""
        first, end = Span(span.start - self.start, span.end - self.start).to_indices(SAMPLE_RATE)
        part = Span(self.start + first / SAMPLE_RATE, span.end)
        return Segment.from_samples(part, self.samples[first:end], self.channel)


class Defect(Enum):
    """A fault of a transcript, from the mildest to the worst. The value is its warning."""

    LOW_CONFIDENCE = "was transcribed with low confidence, so its words may be wrong"
    INCOMPLETE = "gave few or no words"
    LOOP = "made Whisper repeat itself, and is listed without words"


@dataclass(frozen=True, slots=True)
class Transcript:
    """The result for one window, which is the concatenated `spans` of one channel."""

    channel: int | None
    spans: list[Span]
    words: list[Word]
    language: str
    mean_log_probability: float
    defect: Defect | None


type _Window = list[Segment]


class Transcriber:
    """Transcribes one recording or stream, and accumulates the evidence for its language.

    Args:
        whisper: A size, directory or hub id. It is loaded at the first speech, so that silence
            costs no download.
        worker_count: The number of batches that are decoded in parallel.
        options: The thresholds.
    """

    def __init__(
        self, whisper: str, worker_count: int = 1, options: DecodingOptions | None = None
    ) -> None:
        self._name, self._worker_count = whisper, worker_count
        self._options = options or DecodingOptions()
        self._whisper: Whisper | None = None
        self._language_seconds: dict[str, float] = {}

    def load_model(self) -> Whisper:
        """Return the Whisper model, which the first call loads."""
        self._whisper = self._whisper or load_whisper(self._name, self._worker_count)
        return self._whisper

    @property
    def language(self) -> str | None:
        """The language of most of the speech so far. None if there is none, or it is unknown."""
        seconds, code = self._language_seconds, _select_language(self._language_seconds)
        return code if seconds.get(code, 0) > sum(seconds.values()) / 2 else None

    def transcribe_segments(
        self, segments: Iterable[Segment], is_draft: bool = False
    ) -> Iterator[Transcript]:
        """Yield a transcript for each window. Each channel's transcripts are in time order.

        Args:
            segments: Each channel's in time order, and none longer than the short context. They
                are read while earlier ones are decoded.
            is_draft: For speech that continues: encourage punctuation, and retry nothing.
        """
        is_cancelled = Event()
        jobs = (
            (batch, self._language_seconds, is_draft, is_cancelled)
            for batch in self._batch_windows(segments)
        )
        pool = ThreadPoolExecutor(self._worker_count, "whisper")
        try:
            for transcripts, evidence in pool.map(
                lambda job: self._transcribe_batch(*job), jobs, buffersize=self._worker_count + 1
            ):
                self._language_seconds = _sum_evidence([self._language_seconds, evidence])
                yield from transcripts
        finally:
            is_cancelled.set()  # Otherwise an interrupted run would wait for whole batches.
            pool.shutdown(wait=False, cancel_futures=True)

    def _batch_windows(self, segments: Iterable[Segment]) -> Iterator[Sequence[_Window]]:
        """Yield batches in rounds of one per worker, so that the last round is balanced too."""
        windows = self._pack_windows(segments)
        for first in windows:
            batch_size = round(_BATCH_SECONDS / self.load_model().context.seconds)
            group = [first, *islice(windows, batch_size * self._worker_count - 1)]
            yield from batched(group, math.ceil(len(group) / self._worker_count), strict=False)

    def _pack_windows(self, segments: Iterable[Segment]) -> Iterator[_Window]:
        """Concatenate each channel's segments, because padding costs as much as speech."""
        windows: defaultdict[int | None, _Window] = defaultdict(list)
        for segment in segments:
            seconds = _sum_seconds(windows[segment.channel]) + segment.seconds
            if seconds > self.load_model().context.max_speech_seconds and windows[segment.channel]:
                yield windows.pop(segment.channel)
            windows[segment.channel].append(segment)
        yield from windows.values()

    def _transcribe_batch(
        self,
        windows: Sequence[_Window],
        prior: Mapping[str, float],
        is_draft: bool,
        is_cancelled: Event,
    ) -> tuple[list[Transcript], dict[str, float]]:
        """Return the transcripts, and the seconds of speech attributed to each language."""
        whisper, options = self.load_model(), self._options
        encodings = []
        for window in windows:
            encodings.append(whisper.encode_window(_join_samples(window), whisper.context))
            if is_cancelled.is_set():
                raise CancelledError
        detections = [whisper.detect_language(encoding) for encoding in encodings]
        evidence = _sum_evidence(
            {code: probability * encoding.seconds for code, probability in detection.items()}
            for encoding, detection in zip(encodings, detections, strict=True)
        )
        main_language = _select_language(_sum_evidence([prior, evidence]))

        # Prompted with the wrong language, Whisper translates or hallucinates.
        indices_by_language = defaultdict(list)
        for index, detection in enumerate(detections):
            is_long = encodings[index].seconds >= options.min_language_seconds
            certain = (c for c, p in detection.items() if p >= options.min_language_probability)
            language = next(certain, main_language) if is_long else main_language
            indices_by_language[language].append(index)

        results = {}
        for language, indices in indices_by_language.items():
            hypotheses = whisper.decode_batch(
                [encodings[index] for index in indices], language, is_draft
            )
            for index, hypothesis in zip(indices, hypotheses, strict=True):
                transcript = self._build_transcript(windows[index], hypothesis, language)
                results[index] = [transcript]
                if not is_draft:
                    transcript = self._decode_gaps(windows[index], transcript)
                    results[index] = self._retry_window(windows[index], transcript, whisper.context)
        transcripts = [each for index in sorted(results) for each in results[index]]
        return [self._drop_short_gaps(transcript) for transcript in transcripts], evidence

    def _decode_gaps(self, window: _Window, transcript: Transcript) -> Transcript:
        """Recover skipped speech. Whisper may stop at a farewell or at a change of speaker."""
        gaps = [word for word in transcript.words if not word.text]
        words = [word for word in transcript.words if word.text]
        if not words or _sum_seconds(gaps) < self._options.min_skipped_seconds:
            return transcript
        logger.info("Decoding %.1f s again from %.1f s.", _sum_seconds(gaps), gaps[0].start)
        remainder = [max(window, key=gap.overlap).slice_span(gap) for gap in gaps]
        context = self.load_model().context
        recovered = self._transcribe_window(remainder, transcript.language, context)
        if recovered.defect in (Defect.LOW_CONFIDENCE, Defect.LOOP):
            return transcript
        if _sum_seconds(remainder) < _sum_seconds(window) - self._options.min_wordless_seconds:
            recovered = self._decode_gaps(remainder, recovered)
        words = sorted([*words, *recovered.words], key=lambda word: word.start)
        is_complete = transcript.defect is Defect.INCOMPLETE and recovered.defect is None
        return replace(transcript, words=words, defect=None if is_complete else transcript.defect)

    def _drop_short_gaps(self, transcript: Transcript) -> Transcript:
        min_seconds = self._options.min_wordless_seconds
        words = [word for word in transcript.words if word.text or word.seconds >= min_seconds]
        return replace(transcript, words=words)

    def _retry_window(
        self, window: _Window, transcript: Transcript, context: Context
    ) -> list[Transcript]:
        """Decode a defective window again in the full context, and then in halves."""
        if transcript.defect is None:
            return [transcript]
        logger.info("Decoding again from %.1f s: %s.", window[0].start, transcript.defect.name)
        language = transcript.language
        if context != FULL_CONTEXT:
            retried = self._transcribe_window(window, language, FULL_CONTEXT)
            transcript = max(retried, transcript, key=_rank_transcript)
            if transcript.defect in (None, Defect.LOW_CONFIDENCE):
                return [transcript]
        if _sum_seconds(window) <= self._options.min_split_seconds:
            return [transcript]
        results = []
        for half in _split_window(window):
            result = self._transcribe_window(half, language, FULL_CONTEXT)
            is_loop = result.defect is Defect.LOOP
            results += self._retry_window(half, result, FULL_CONTEXT) if is_loop else [result]
        return results

    def _transcribe_window(self, window: _Window, language: str, context: Context) -> Transcript:
        encoding = self.load_model().encode_window(_join_samples(window), context)
        [hypothesis] = self.load_model().decode_batch([encoding], language)
        return self._build_transcript(window, hypothesis, language)

    def _build_transcript(
        self, window: _Window, hypothesis: Hypothesis, language: str
    ) -> Transcript:
        options, seconds = self._options, _sum_seconds(window)
        spans = [Span(segment.start, segment.end) for segment in window]
        words = align_words(hypothesis.tokens, hypothesis.token_times, spans, language)
        text = " ".join(word.text for word in words).encode()
        is_improbable = hypothesis.mean_log_probability < options.min_log_probability
        is_hallucination = (
            hypothesis.no_speech_probability > options.no_speech_probability and is_improbable
        ) or (
            hypothesis.no_speech_probability > options.certain_no_speech_probability
            and len(hypothesis.tokens) <= options.max_hallucinated_tokens
        )
        defect = Defect.LOW_CONFIDENCE if is_improbable else None
        if is_hallucination:
            defect = Defect.INCOMPLETE if seconds > options.min_checked_seconds else None
        elif hypothesis.is_truncated or len(text) > options.max_compression_ratio * len(
            zlib.compress(text)
        ):
            defect = Defect.LOOP
        elif options.min_checked_seconds < seconds > len(text) / options.min_bytes_per_second:
            defect = Defect.INCOMPLETE
        if is_hallucination or defect is Defect.LOOP:
            words = align_words([], [0.0], spans, language)
        channel, log_probability = window[0].channel, hypothesis.mean_log_probability
        return Transcript(channel, spans, words, language, log_probability, defect)


def warn_about_transcripts(transcripts: Sequence[Transcript], source: str) -> None:
    """Emit one warning for each kind of defect, and for each language other than the main one.

    Args:
        transcripts: Those of one recording.
        source: The recording's name in the messages.
    """
    language_seconds: defaultdict[str, float] = defaultdict(float)
    for transcript in transcripts:
        language_seconds[transcript.language] += _sum_seconds(transcript.spans)
    main_language = max(language_seconds, key=language_seconds.__getitem__, default=None)
    spans_by_message: defaultdict[str, list[Span]] = defaultdict(list)
    for transcript in transcripts:
        if transcript.defect:
            message = f"{transcript.defect.value}. A larger `whisper` may do better"
            spans_by_message[message] += transcript.spans
        if transcript.language != main_language:
            message = f"is in language '{transcript.language}', and the rest in '{main_language}'"
            spans_by_message[message] += transcript.spans
    for message, spans in spans_by_message.items():
        start = min(span.start for span in spans)
        warn(f"{source}: {_sum_seconds(spans):.0f} s of speech, from {start:.0f} s, {message}.")


def build_utterances(words: Sequence[Word], speakers: Sequence[str]) -> list[Utterance]:
    """Join one channel's words to sentences. Each empty word becomes an utterance of its own.

    Args:
        words: In time order.
        speakers: The speaker of each word.
    """
    fragments = (
        Fragment(word.text, word.start, word.end, speaker)
        for word, speaker in zip(words, speakers, strict=True)
    )
    utterances = []
    for has_text, run in groupby(fragments, key=lambda fragment: bool(fragment.text)):
        if has_text:
            utterances += segment_fragments(run)
        else:
            utterances += [Utterance("", each.speaker, each.start, each.end) for each in run]
    return utterances


def _rank_transcript(transcript: Transcript) -> tuple[int, float]:
    return -[None, *Defect].index(transcript.defect), transcript.mean_log_probability


def _select_language(seconds: Mapping[str, float]) -> str:
    weights = {**seconds, "en": _ENGLISH_WEIGHT * seconds.get("en", 0) + _ENGLISH_PRIOR_SECONDS}
    return max(weights, key=weights.__getitem__)


def _sum_evidence(evidence: Iterable[Mapping[str, float]]) -> dict[str, float]:
    total: defaultdict[str, float] = defaultdict(float)
    for seconds in evidence:
        for code, value in seconds.items():
            total[code] += value
    return dict(total)


def _sum_seconds(spans: Iterable[Span]) -> float:
    return sum(span.seconds for span in spans)


def _join_samples(window: _Window) -> Samples:
    return np.concatenate([segment.samples for segment in window])


def _split_window(window: _Window) -> tuple[_Window, _Window]:
    if len(window) == 1:
        [segment] = window
        middle = (segment.start + segment.end) / 2
        halves = Span(segment.start, middle), Span(middle, segment.end)
        window = [segment.slice_span(half) for half in halves]
    return window[: len(window) // 2], window[len(window) // 2 :]
