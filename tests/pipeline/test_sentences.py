from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.conversation import Clip, Conversation, Features, Utterance
from emocue.pipeline.sentences import split_turns
from emocue.text.sentences import split_sentences

TWO = "One two. Six ten."


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee paid $3.50, e.g. by card.", "Really?!", '"Yes."', "Well... maybe."],
        ["I love it! 😀 :)", "Thanks."],
        ["太好了！", "他说：「不行。」", "真的吗？"],
        ["no punctuation at all"],
    ],
)
def test_split_sentences_finds_boundaries(sentences):
    separator = " " if sentences[0][0].isascii() else ""
    assert split_sentences(separator.join(sentences)) == sentences


@given(st.text("aB .!?。」\n'…", max_size=40))
def test_split_sentences_drops_only_white_space(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("times", "next_start", "expected"),
    [
        ((10, 14), 99, [(10, 12), (12, 14)]),
        ((10, None), 12, [(10, 11), (11, None)]),
        ((10, None), 3600, [(10, 10.533), (10.533, None)]),
        ((None, None), None, [(None, None)] * 2),
    ],
)
def test_split_turns_estimates_times(times, next_start, expected):
    turns = Utterance(TWO, "Ann", *times), Utterance("", "Bo", next_start)
    conversation, turn_indexes = split_turns(Conversation("c", turns))
    assert [(u.start, u.end) for u in conversation.utterances[:2]] == expected
    assert turn_indexes == [0, 0, 1]


def test_split_turns_divides_clips_and_repeats_features():
    path = Path("call.wav")
    turns = (
        Utterance(TWO, start=10, end=14, media=Clip(path, 10, 14, channel=1)),
        Utterance(TWO, start=20, end=24, media=Clip(path)),
    )
    features = {"audio": Features(np.array([[1], [2]], np.float32), np.array([True, False]))}
    conversation, _ = split_turns(Conversation("c", turns, features=features))
    expected = [Clip(path, 10, 12, 1), Clip(path, 12, 14, 1), Clip(path), Clip(path)]
    assert [utterance.media for utterance in conversation.utterances] == expected
    assert conversation.features["audio"].values[:, 0].tolist() == [1, 1, 2, 2]
    assert conversation.features["audio"].present.tolist() == [True, True, False, False]


def test_long_answer_gets_a_label_for_each_sentence(base):
    answer = "The wedding was wonderful, I was so happy! Then my father died, and I miss him."
    result = base.predict([("Q", "How was that year?"), ("A", answer)], sentences=True)
    assert [(turn.index, turn.turn, turn.emotion) for turn in result[1:]] == [
        (1, 1, "joy"),
        (2, 1, "sadness"),
    ]
    assert [turn.speaker_shift for turn in result] == [None, None, True]
