from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.speech.phrases import MAX_PHRASE_SECONDS, find_best_path, split_phrases
from emocue.speech.spans import Word


@given(st.integers(1, 5), st.integers(1, 3), st.integers(0, 10_000))
def test_find_best_path_matches_exhaustive_search(row_count, column_count, seed):
    rng = np.random.default_rng(seed)
    scores, costs = rng.normal(size=(row_count, column_count)), rng.uniform(0, 2, row_count - 1)

    def score_path(path):
        return scores[range(row_count), path].sum() - costs[np.diff(path) != 0].sum()

    expected = max(score_path(list(p)) for p in product(range(column_count), repeat=row_count))
    assert score_path(find_best_path(scores, costs.tolist())) == pytest.approx(expected)


@given(st.lists(st.tuples(st.floats(0, 2), st.floats(0, 1), st.sampled_from(["a", "a,", "a."]))))
def test_split_phrases_keeps_every_word_and_splits_at_sentence_ends(parts):
    words, time = [], 0.0
    for seconds, pause, text in parts:
        words.append(Word(time, time + seconds, text))
        time += seconds + pause
    phrases = list(split_phrases(words))
    assert [word for phrase in phrases for word in phrase] == words
    assert all(phrase[-1].end - phrase[0].start <= MAX_PHRASE_SECONDS for phrase in phrases)
    assert all(word.text != "a." for phrase in phrases for word in phrase[:-1])
