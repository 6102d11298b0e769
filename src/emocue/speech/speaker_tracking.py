"""Online speaker assignment for a stream, in bounded memory."""

import logging
from collections import deque
from itertools import chain

import numpy as np

from emocue.speech.clustering import (
    MAX_SPEAKER_COUNT,
    MIN_SEGMENT_SECONDS,
    Array,
    find_centroids,
    normalize_rows,
)
from emocue.speech.samples import Samples
from emocue.speech.speaker_embedding import SpeakerEmbedding, SpeakerEncoder

logger = logging.getLogger(__name__)

HISTORY_SIZE = 40
"""How many of each speaker's latest phrases are kept, as embeddings."""
SECOND_SPEAKER_MEAN_COSINE = 0.27
"""A phrase with a lower mean cosine to the only speaker's phrases starts a second speaker."""


class SpeakerTracker:
    """Gives each phrase of a stream a speaker index that stays the same throughout.

    A phrase goes to the nearest speaker. A speaker is added when `find_centroids` finds one more in
    the history. That takes two phrases, so the second speaker can also start from one.

    Args:
        max_speakers: The most speakers that it distinguishes, or None for `MAX_SPEAKER_COUNT`.
        encoder: The speaker encoder. The default is the bundled one.
    """

    def __init__(
        self, max_speakers: int | None = None, encoder: SpeakerEncoder | None = None
    ) -> None:
        self._max_speakers = max_speakers or MAX_SPEAKER_COUNT
        self._encoder = encoder or SpeakerEncoder()
        self._histories: list[deque[SpeakerEmbedding]] = []
        self._speaker = 0

    def assign(self, samples: Samples) -> int:
        """Return the speaker's index, counted from 0 in order of appearance.

        Args:
            samples: One phrase, at `SAMPLE_RATE`. Phrases arrive in time order.
        """
        return self.assign_embedding(self._encoder.embed(samples))

    def assign_embedding(self, embedding: SpeakerEmbedding | None) -> int:
        """Like `assign`, given the phrase's `embedding`. None keeps the previous speaker."""
        if embedding is None:
            return self._speaker
        is_reliable = embedding.seconds >= MIN_SEGMENT_SECONDS
        if not self._histories or (is_reliable and self._is_second_speaker(embedding)):
            self._speaker = len(self._histories)
            self._histories.append(deque([embedding], HISTORY_SIZE))
            return self._speaker
        if is_reliable:
            self._histories[self._find_nearest(embedding)].append(embedding)
            self._recluster()
        self._speaker = self._find_nearest(embedding)
        return self._speaker

    def _compute_means(self) -> Array:
        return np.array(
            [
                np.average([each.vector for each in own], 0, [each.seconds for each in own])
                for own in self._histories
            ]
        )

    def _find_nearest(self, embedding: SpeakerEmbedding) -> int:
        return int((normalize_rows(self._compute_means()) @ embedding.vector).argmax())

    def _is_second_speaker(self, embedding: SpeakerEmbedding) -> bool:
        return (
            len(self._histories) == 1 < self._max_speakers
            and max(each.seconds for each in self._histories[0]) >= MIN_SEGMENT_SECONDS
            and float(self._compute_means()[0] @ embedding.vector) < SECOND_SPEAKER_MEAN_COSINE
        )

    def _recluster(self) -> None:
        """Redistribute the history. Each speaker keeps the cluster that is most like them."""
        from scipy.optimize import linear_sum_assignment

        history = list(chain(*self._histories))
        centroids = find_centroids(history)
        if len(centroids) > self._max_speakers:
            centroids = find_centroids(history, self._max_speakers)
        labels = (np.stack([each.vector for each in history]) @ centroids.T).argmax(axis=1)
        if len(set(labels)) < max(len(centroids), len(self._histories)):
            return
        similarities = normalize_rows(self._compute_means()) @ centroids.T
        order = linear_sum_assignment(similarities, maximize=True)[1].tolist()
        if added := [label for label in range(len(centroids)) if label not in order]:
            logger.info("The stream now has %d speakers.", len(centroids))
        self._histories = [
            deque((history[row] for row in np.flatnonzero(labels == label)), HISTORY_SIZE)
            for label in order + added
        ]
