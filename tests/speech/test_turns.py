from emocue.speech.spans import Span, Word
from emocue.speech.turns import assign_spans_by_turns, assign_words_by_turns

TURNS = {"Ann": [Span(0, 10)], "Bob": [Span(4, 5), Span(12, 20)]}


def test_assign_spans_by_turns_handles_overlap_and_gaps():
    spans = [Span(1, 3), Span(4, 5), Span(10.1, 10.3), Span(11.5, 11.9), Span(30, 31)]
    assert assign_spans_by_turns(spans, TURNS) == ["Ann", "Bob", "Ann", "Bob", "Bob"]


def test_assign_words_by_turns_ignores_brief_change_within_sentence():
    turns = {"Ann": [Span(0, 1), Span(1.2, 2)], "Bob": [Span(1, 1.2), Span(2, 3)]}
    words = [Word(0, 1, "so"), Word(1, 1.2, "I"), Word(1.2, 2, "left."), Word(2, 2.2, "Oh.")]
    assert assign_words_by_turns(words, turns) == ["Ann", "Ann", "Ann", "Bob"]
    assert assign_words_by_turns([], turns) == []
