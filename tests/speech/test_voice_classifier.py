import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emocue.speech.voice_classifier import EMOTIONS, compute_voice_log_odds
from emocue.speech.voice_encoder import EMBEDDING_WIDTH


@given(st.lists(st.integers(0, 3), max_size=20), st.integers(0, 1000))
def test_log_odds_depend_only_on_same_speakers_turns(speakers, seed):
    rng, speakers = np.random.default_rng(seed), np.array(speakers, int)
    embeddings = rng.normal(size=(len(speakers), EMBEDDING_WIDTH))
    log_odds = compute_voice_log_odds(embeddings, speakers)
    assert log_odds.shape == (len(speakers), len(EMOTIONS))
    assert np.isfinite(log_odds).all()
    for speaker in set(speakers):
        rows = rng.permutation(np.flatnonzero(speakers == speaker))
        expected = compute_voice_log_odds(embeddings[rows], speakers[rows])
        np.testing.assert_allclose(log_odds[rows], expected, atol=1e-4)


def test_other_turns_of_speaker_change_log_odds():
    embeddings = np.random.default_rng(0).normal(size=(8, EMBEDDING_WIDTH))
    alone = compute_voice_log_odds(embeddings, np.arange(8))
    assert np.abs(compute_voice_log_odds(embeddings, np.zeros(8)) - alone).max() > 0.1
