import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.conversation import Conversation, Utterance
from emocue.core.labels import Labels
from emocue.text.augmentation import STYLES, apply_style


def build_utterances(emotion, **counts):
    return [Utterance(emotion=emotion, sentiment=s) for s, n in counts.items() for _ in range(n)]


def test_emotion_has_frequent_sentiments_of_data():
    data = build_utterances("surprise", positive=6, negative=4) + build_utterances(
        "joy", positive=50, negative=1
    )
    assert Labels.from_utterances(data, {}).polarities == {
        "joy": ("positive",),
        "surprise": ("negative", "positive"),
    }


def test_sentiment_map_overrides_default():
    labels = Labels.from_utterances([Utterance(emotion="surprise")], {"surprise": "neutral"})
    assert labels.get_sentiment(Utterance(emotion="surprise")) == "neutral"


def test_surprise_has_no_default_sentiment():
    labels = Labels.from_utterances([Utterance(emotion="surprise")], {})
    assert labels.get_sentiment(Utterance(emotion="surprise")) is None


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("no-exclamations", "What? No. It’s mine."),
        ("exclamations-deleted", "What? No It’s mine."),
        ("bare", "what no it’s mine"),
    ],
)
def test_styles(style, expected):
    conversation = Conversation("c", (Utterance("What?! No!! It’s mine."),))
    assert apply_style(conversation, style).utterances[0].text == expected


@given(st.text(), st.sampled_from(list(STYLES)))
def test_no_style_empties_turn(text, style):
    assert bool(STYLES[style](text).strip()) == bool(text.strip())
