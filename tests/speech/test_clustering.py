import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.speech.clustering import find_centroids, normalize_rows
from emocue.speech.speaker_embedding import SpeakerEmbedding


def generate_embeddings(sizes, seed=0, seconds=2.5):
    """Return orthogonal speaker vectors, and `sizes` noisy embeddings of each."""
    rng = np.random.default_rng(seed)
    speakers = np.linalg.qr(rng.normal(size=(128, len(sizes))))[0].T
    vectors = speakers.repeat(sizes, axis=0) + rng.normal(0, 0.07, (sum(sizes), 128))
    return speakers, [
        SpeakerEmbedding(row, seconds) for row in rng.permutation(normalize_rows(vectors))
    ]


@given(st.lists(st.integers(3, 25), min_size=1, max_size=8), st.integers(0, 1000), st.booleans())
def test_find_centroids_recovers_speakers(sizes, seed, is_count_given):
    speakers, embeddings = generate_embeddings(sizes, seed)
    centroids = find_centroids(embeddings, len(sizes) if is_count_given else None)
    assert len(centroids) == len(sizes)
    assert (speakers @ centroids.T).max(axis=1).min() > 0.8


def test_find_centroids_subsamples_long_recording():
    assert len(find_centroids(generate_embeddings([6000, 3000, 1000])[1])) == 3


@pytest.mark.parametrize("count", [None, 2])
def test_single_outlier_is_not_a_speaker(count):
    speakers, embeddings = generate_embeddings([12, 12, 1], seconds=1.5)
    centroids = find_centroids(embeddings, count)
    assert len(centroids) == 2
    assert (speakers[:2] @ centroids.T).max(axis=1).min() > 0.9


@pytest.mark.parametrize(
    ("size", "count", "expected"), [(1, None, 1), (1, 3, 1), (2, 3, 2), (9, 3, 3)]
)
def test_find_centroids_with_few_short_segments(size, count, expected):
    assert len(find_centroids(generate_embeddings([size], seconds=0.3)[1], count)) == expected
