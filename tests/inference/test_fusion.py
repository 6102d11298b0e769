import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.settings import Settings
from emocue.inference.config import ClassifierFusion, Fusion, ModelConfig
from emocue.inference.fusion import Evidence, derive_sentiments, fuse_emotions

LABELS = {
    "anger": ("negative",),
    "joy": ("positive",),
    "neutral": ("neutral",),
    "surprise": ("negative", "positive"),
}
IS_LEARNT = np.array([True, True, True, False])
BOUNDED = {"min_log_odds": -0.7, "max_log_odds": 5, "smoothing": 0.05, "neutral_smoothing": 0.1}


def build_config(**parameters):
    fusion = Fusion(classifiers={"audio": ClassifierFusion(encoder="voice", **parameters)})
    return ModelConfig(labels=LABELS, modalities={}, settings=Settings(), fusion=fusion)


def fuse_turn(probabilities, log_odds, **parameters):
    evidence = {"audio": Evidence(np.array([True]), IS_LEARNT, np.array([log_odds], float))}
    return fuse_emotions(np.array([probabilities]), evidence, build_config(**parameters))[0]


def test_fuse_emotions_applies_bayes_rule_by_default():
    fused = fuse_turn([0.1, 0.1, 0.6, 0.2], np.log([9, 1, 1]))
    assert fused == pytest.approx([0.45, 0.05, 0.3, 0.2])


@given(st.integers(0, 10**6))
def test_fuse_emotions_keeps_unlearnt_emotions_and_rows_without_evidence(seed):
    rng = np.random.default_rng(seed)
    probabilities, present = rng.dirichlet([0.2] * 4, 9), rng.random(9) < 0.6
    evidence = {"audio": Evidence(present, IS_LEARNT, rng.normal(0, 30, (present.sum(), 3)))}
    fused = fuse_emotions(probabilities, evidence, build_config(**BOUNDED))
    assert fused.sum(1) == pytest.approx(1)
    assert np.array_equal(fused[:, 3], probabilities[:, 3])
    assert np.array_equal(fused[~present], probabilities[~present])


def test_smoothing_lets_evidence_override_confident_neutral_words():
    arguments = [0.001, 0.001, 0.997, 0.001], [4, -3, 0]
    assert fuse_turn(*arguments).argmax() == 2
    assert fuse_turn(*arguments, **BOUNDED).argmax() == 0


def test_min_log_odds_keeps_emotional_words_in_calm_voice():
    arguments = [0.8, 0.05, 0.1, 0.05], [-8, -8, 0]
    assert fuse_turn(*arguments).argmax() == 2
    assert fuse_turn(*arguments, **BOUNDED).argmax() == 0


def test_max_log_odds_keeps_order_of_strong_emotions():
    anger, joy, neutral, _ = fuse_turn([0.25] * 4, [20, 18, 0], max_log_odds=3)
    assert np.log([anger / neutral, joy / neutral]) == pytest.approx([3, 1])


def test_derive_sentiments_divides_surprise_by_network_sentiment():
    emotion, sentiment = np.array([[0.5, 0, 0.1, 0.4]]), np.array([[0.01, 0.96, 0.03]])
    assert derive_sentiments(emotion, sentiment, build_config())[0] == pytest.approx(
        [0.6, 0.1, 0.3]
    )
