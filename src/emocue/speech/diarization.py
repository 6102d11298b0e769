"""Speakers of words and spans from the voice: embed, cluster, then refine word by word."""

import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from emocue.core.errors import warn
from emocue.core.progress import Progress, ignore_progress
from emocue.speech.clustering import Array, find_centroids
from emocue.speech.phrases import MIN_PAUSE_SECONDS, find_best_path, is_break, split_phrases
from emocue.speech.resegmentation import compute_moments, compute_score_offsets
from emocue.speech.samples import Samples
from emocue.speech.spans import Span, Word
from emocue.speech.speaker_embedding import SpeakerEmbedding, SpeakerEncoder

logger = logging.getLogger(__name__)

type ReadSpans = Callable[[Sequence[Span]], Iterable[Samples]]
"""Returns the mono samples of each span, given spans that are sorted by start."""

MAX_SPAN_SECONDS = 15.0
"""Only the start of a longer span is read."""
WORD_WINDOW_SECONDS = 0.6
"""Consecutive words of a phrase are embedded together until they last this long."""
PHRASE_WEIGHT = 0.5
"""The share of a word window's score that comes from its whole phrase."""
PAUSE_CHANGE_COST, WORD_CHANGE_COST = 0.05, 0.15
"""The cosine-seconds that a speaker change within a sentence must gain, with a pause or without."""


def assign_words_by_voice(
    tracks: Sequence[Sequence[Word]],
    read_spans: ReadSpans,
    count: int | None = None,
    progress: Progress = ignore_progress,
    encoder: SpeakerEncoder | None = None,
) -> list[list[int]]:
    """Return a speaker index for each word of each track, from one set of speakers.

    Args:
        tracks: The words of each channel, in time order.
        read_spans: Reads the recording. It is called at most once.
        count: The number of speakers, or None to estimate it.
        progress: Receives the number of spans embedded.
        encoder: The speaker encoder. The default is the bundled one.
    """
    if count == 1:
        return [[0] * len(words) for words in tracks]
    phrases = [list(split_phrases(words)) for words in tracks]
    windows = [
        [(window, phrase) for phrase in track for window in _split_windows(phrase)]
        for track in phrases
    ]
    spans = [_get_span(words) for track in windows for pair in track for words in pair]
    segments = [_get_span(phrase) for track in phrases for phrase in track]
    span_scores = _score_spans(spans, segments, read_spans, count, progress, encoder)

    def score_window(window: Sequence[Word], phrase: Sequence[Word]) -> Array:
        span = _get_span(window)
        own, context = span_scores[span], span_scores[_get_span(phrase)]
        return span.seconds * (own + PHRASE_WEIGHT * (context - own))

    labels = []
    for track in windows:
        scores = np.array([score_window(*pair) for pair in track])
        costs = [_get_change_cost(left[-1], right[0]) for (left, _), (right, _) in pairwise(track)]
        path = zip(track, find_best_path(scores, costs), strict=True)
        labels.append([label for (window, _), label in path for _ in window])
    return labels


def assign_spans_by_voice(
    spans: Sequence[Span],
    read_spans: ReadSpans,
    count: int | None = None,
    progress: Progress = ignore_progress,
    encoder: SpeakerEncoder | None = None,
) -> list[int | None]:
    """Return a speaker index for each span, or None for a silent one.

    Args:
        spans: The utterances, in any order.
        read_spans: Reads the recording. It is called at most once.
        count: The number of speakers, or None to estimate it.
        progress: Receives the number of spans embedded.
        encoder: The speaker encoder. The default is the bundled one.
    """
    if count == 1:
        return [0] * len(spans)
    scores = _score_spans(spans, spans, read_spans, count, progress, encoder)
    return [int(scores[span].argmax()) if scores[span].any() else None for span in spans]


def name_speakers(labels: Iterable[Hashable]) -> list[str | None]:
    """Map `labels` to "Speaker 1", "Speaker 2", ... in order of appearance. None stays None."""
    names: dict[Hashable, str | None] = {None: None}
    return [names.setdefault(label, f"Speaker {len(names)}") for label in labels]


def _get_span(words: Sequence[Word]) -> Span:
    return Span(words[0].start, words[-1].end)


def _split_windows(phrase: Sequence[Word]) -> Iterator[Sequence[Word]]:
    start = 0
    for index, word in enumerate(phrase[:-1], 1):
        is_full = word.end - phrase[start].start >= WORD_WINDOW_SECONDS
        if is_full and phrase[-1].end - phrase[index].start >= WORD_WINDOW_SECONDS / 2:
            yield phrase[start:index]
            start = index
    yield phrase[start:]


def _get_change_cost(before: Word, after: Word) -> float:
    if is_break(before, after):
        return 0
    return PAUSE_CHANGE_COST if after.start - before.end >= MIN_PAUSE_SECONDS else WORD_CHANGE_COST


def _score_spans(
    spans: Sequence[Span],
    segments: Sequence[Span],
    read_spans: ReadSpans,
    count: int | None,
    progress: Progress,
    encoder: SpeakerEncoder | None,
) -> dict[Span, Array]:
    """Score each span against the speakers that the `segments` among them define. Silence is 0."""
    encoder = encoder or SpeakerEncoder()
    ordered = sorted(set(spans), key=lambda span: (span.start, span.end))
    limited = [Span(span.start, min(span.end, span.start + MAX_SPAN_SECONDS)) for span in ordered]
    embeddings, moments, segment_set = {}, {}, set(segments)
    for span, samples in zip(ordered, read_spans(limited), strict=True):
        embeddings[span] = encoder.embed(samples)
        if embeddings[span] and span in segment_set:
            moments[span] = compute_moments(samples)
        progress("Identifying speakers", len(embeddings), len(ordered))
    centroids = _cluster_embeddings(map(embeddings.get, moments), count)
    scores = {span: _score_embedding(embeddings[span], centroids) for span in ordered}
    if moments:
        cosines = np.stack([scores[span] for span in moments])
        offsets = compute_score_offsets(cosines, np.stack(list(moments.values())))
        scores.update(zip(moments, cosines + offsets, strict=True))
    return scores


def _cluster_embeddings(embeddings: Iterable[SpeakerEmbedding | None], count: int | None) -> Array:
    audible = list(filter(None, embeddings))
    centroids = find_centroids(audible, count) if audible else np.zeros((1, 0))
    logger.info("Found %d speakers in %d segments.", len(centroids), len(audible))
    if audible and count and len(centroids) < count:
        warn(f"`speakers` is {count}, but only {len(centroids)} could be distinguished.")
    return centroids


def _score_embedding(embedding: SpeakerEmbedding | None, centroids: Array) -> Array:
    return centroids @ embedding.vector if embedding else np.zeros(len(centroids))
