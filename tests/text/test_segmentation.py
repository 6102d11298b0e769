import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.text.segmentation import MAX_WORDS, Fragment, segment_fragments

WORDS = st.sampled_from(
    ["so", "Well,", "no.", "Dr.", "what?", "...", "U.S.", '"Go!"', "好。", "\n"]
)
CUES = st.tuples(
    st.lists(WORDS, max_size=80) | st.integers(0, 150).map(lambda count: ["on"] * count),
    st.sampled_from(["A", "B", None]),
    st.floats(0, 4),
    st.floats(0, 9),
)


@given(st.lists(CUES, max_size=8))
def test_every_word_is_kept_once_with_speaker_and_times_run_forwards(cues):
    pieces, now = [], 0.0
    for words, speaker, pause, length in cues:
        start = round(now + pause, 3)
        pieces.append(Fragment(" ".join(words), start, now := round(start + length, 3), speaker))
    actual = segment_fragments(pieces)

    def list_words(parts):
        return [(part.speaker, word) for part in parts for word in part.text.split()]

    assert list_words(actual) == list_words(pieces)
    assert all(0 < len(u.text.split()) <= MAX_WORDS for u in actual)
    times = [time for u in actual for time in (u.start, u.end)]
    assert times == sorted(times)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ask Dr. Lee.", "He said “no.”", "Why?"],
        ["J. K. left the U.S. in May.", "So did I.", "Well... maybe."],
    ],
)
def test_words_are_joined_up_to_sentence_end(sentences):
    assert [
        u.text for u in segment_fragments(map(Fragment, " ".join(sentences).split()))
    ] == sentences


def test_sentence_across_cues_is_separated_from_neighbors():
    actual = segment_fragments([Fragment("Yes. I waited", 0, 2), Fragment("all day. Why?", 2, 4)])
    assert [u.text for u in actual] == ["Yes.", "I waited all day.", "Why?"]
    assert 0 < actual[1].start < 2 < actual[1].end < 4


def test_pause_ends_utterance():
    actual = segment_fragments(
        [Fragment("so", 0, 1), Fragment("then", 1.5, 2), Fragment("well", 4, 5)]
    )
    assert [(u.text, u.start, u.end) for u in actual] == [("so then", 0, 2), ("well", 4, 5)]


def test_unpunctuated_speech_is_split_at_longest_pause():
    starts = [i + (0.8 if i >= 17 else 0) for i in range(40)]
    actual = segment_fragments(Fragment("on", start, start + 1) for start in starts)
    assert [len(u.text.split()) for u in actual] == [17, 23]
