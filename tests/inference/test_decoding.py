import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.conversation import Conversation, Utterance
from emocue.core.settings import Settings
from emocue.inference.config import ModelConfig
from emocue.inference.decoding import TurnScores, decode_prediction

LABELS = {"anger": ("negative",), "joy": ("positive",), "surprise": ("negative", "positive")}


@given(st.integers(0, 10**6), st.integers(0, 12), st.sampled_from(["emotion", "sentiment"]))
def test_decode_prediction_gives_consistent_emotion_sentiment_and_shift(seed, count, task):
    rng = np.random.default_rng(seed)
    emotion, sentiment = rng.dirichlet([0.3] * 3, (2, count))
    present = rng.random(count) < 0.7
    scores = TurnScores({"text": present}, emotion, sentiment, rng.random(count), {})
    config = ModelConfig(labels=LABELS, modalities={}, settings=Settings(task=task))

    turns = decode_prediction(Conversation("c", (Utterance(),) * count), scores, config).turns

    labelled = [turn for turn in turns if turn.emotion]
    assert [turn.index for turn in labelled] == list(np.flatnonzero(present))
    for previous, turn in zip([None, *labelled], labelled, strict=False):
        assert turn.sentiment in LABELS[turn.emotion]
        assert turn.confidence == turn.probabilities[turn.emotion]
        assert turn.shift == (previous and previous.sentiment != turn.sentiment)
