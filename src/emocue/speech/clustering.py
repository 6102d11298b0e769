"""Agglomerative clustering of speaker embeddings, which estimates the speaker count."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emocue.speech.speaker_embedding import SpeakerEmbedding

type Array = NDArray[np.floating]

MAX_SPEAKER_COUNT = 10
"""The highest estimate. A given count may exceed it."""
SECOND_SPEAKER_COSINE, FURTHER_SPEAKER_COSINE = 0.78, 0.68
"""Clusters are different speakers if no two centroids have a higher cosine. The first threshold is
more lenient, because few conversations have one speaker."""
MIN_SEGMENT_SECONDS = 0.7
"""Shorter segments are assigned to speakers, but do not define them."""
MAX_WEIGHT_SECONDS = 3.0
"""A segment's weight is its duration, up to this."""
MIN_SPEAKER_SECONDS, MIN_SPEAKER_SHARE = 2.5, 0.02
"""A cluster with less weight, or with one segment, is not a speaker."""
MAX_SEGMENT_COUNT = 1500
"""More segments are subsampled, because the linkage takes quadratic time and memory."""
KMEANS_ITERATIONS = 2
PRINCIPAL_SPLITS = 3
"""The two-cluster k-means also starts from a split along each of this many principal axes."""


def normalize_rows(rows: Array) -> Array:
    """Scale each of `rows` to unit length."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-12))


def find_centroids(embeddings: Sequence[SpeakerEmbedding], count: int | None = None) -> Array:
    """Cut a Ward dendrogram into speakers, and return their `[speakers, width]` unit centroids.

    Args:
        embeddings: At least one segment.
        count: The number of speakers, or None to estimate it.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    segments = [each for each in embeddings if each.seconds >= MIN_SEGMENT_SECONDS]
    segments = segments if len(segments) >= (count or 1) else list(embeddings)
    sample = np.sort(np.random.default_rng(0).permutation(len(segments))[:MAX_SEGMENT_COUNT])
    vectors = np.stack([segments[index].vector for index in sample])
    weights = np.minimum([segments[index].seconds for index in sample], MAX_WEIGHT_SECONDS)
    best = weights[None]  # [clusters, segments]: each segment's weight, in its cluster's row.
    if len(vectors) == 1 or count == 1:
        return normalize_rows(best @ vectors)
    tree = linkage(vectors, "ward")
    min_weight = max(MIN_SPEAKER_SECONDS, MIN_SPEAKER_SHARE * float(weights.sum()))

    def run_kmeans(labels: NDArray[np.integer]) -> Array:
        for _ in range(KMEANS_ITERATIONS):
            members = (np.unique(labels)[:, None] == labels) * weights
            labels = (vectors @ normalize_rows(members @ vectors).T).argmax(axis=1)
        return np.asarray((np.unique(labels)[:, None] == labels) * weights)

    def cut_tree(size: int) -> Array:
        candidates = [fcluster(tree, size, "maxclust")]
        if size == 2:  # Ward ignores the weights, so its first split can follow short segments.
            centered = vectors - np.average(vectors, 0, weights)
            axes = np.linalg.svd(centered * weights[:, None] ** 0.5, full_matrices=False)[2]
            candidates += [(centered @ axis > 0).astype(int) for axis in axes[:PRINCIPAL_SPLITS]]
        return max(
            map(run_kmeans, candidates),
            key=lambda members: np.linalg.norm(members @ vectors, axis=1).sum(),
        )

    for size in range(count, count + 2) if count else range(2, MAX_SPEAKER_COUNT + 1):
        members = cut_tree(size)
        members = members[(members.sum(axis=1) >= min_weight) & ((members > 0).sum(axis=1) > 1)]
        if len(members) == count:
            return normalize_rows(members @ vectors)
        threshold = SECOND_SPEAKER_COSINE if len(members) == 2 else FURTHER_SPEAKER_COSINE
        if len(members) > len(best) and _compute_max_cosine(members, vectors) < threshold:
            best = members
    return normalize_rows((cut_tree(count) if count else best) @ vectors)


def _compute_max_cosine(members: Array, vectors: Array) -> float:
    """Return the highest cosine between two clusters' true centroids.

    Noise lengthens the mean of a few vectors. Leaving each vector's product with itself out of the
    lengths removes that bias, so that one threshold serves any amount of speech.
    """
    sums, totals, own = members @ vectors, members.sum(axis=1), np.diag((members**2).sum(axis=1))
    products = (sums @ sums.T - own) / (np.outer(totals, totals) - own)
    lengths = np.sqrt(np.maximum(np.diag(products), 1e-9))
    return float(np.triu(products / np.outer(lengths, lengths), 1).max())
