from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.conversation import Conversation, Corpus, Utterance
from emocue.core.errors import InputError
from emocue.evaluation.metrics import _compute_scores, _Row, pool_scores
from emocue.studies.folds import build_folds


def build_corpus(*speaker_lists, splits=(None,)):
    """Each turn's text is unique."""
    return Corpus(
        "chats",
        tuple(
            Conversation(
                str(index // len(splits)),
                tuple(Utterance(f"{index}.{i}", s, emotion="joy") for i, s in enumerate(speakers)),
                splits[index % len(splits)],
            )
            for index, speakers in enumerate(speaker_lists)
        ),
    )


def list_labelled(conversations):
    return [u for c in conversations for u in c.utterances if u.emotion]


@pytest.mark.parametrize("unit", ["conversation", "speaker"])
@given(st.lists(st.text("abcdef", min_size=1, max_size=4), max_size=8), st.integers(2, 3))
def test_folds_score_each_turn_once_without_leakage(unit, speaker_lists, count):
    # Three long monologues give every fold something to train on.
    corpus = build_corpus(*speaker_lists, *(s * 40 for s in "xyz"), splits=("train", "dev", "test"))
    scored = Counter()
    for fold in build_folds(corpus, count, unit):
        split = fold.assign_splits(corpus)
        train, test = list_labelled(split.train), list_labelled(split.test)
        scored.update(u.text for u in test)
        assert train
        assert test
        assert len({c.id for c in split.conversations}) == len(corpus.conversations)
        assert not {u.text for u in train} & {u.text for c in split.test for u in c.utterances}
        if unit == "speaker":
            assert not {u.speaker for u in train} & {u.speaker for u in test}
    assert scored == Counter(u.text for u in list_labelled(corpus.conversations))


def test_speaker_folds_keep_connected_speakers_together():
    corpus = build_corpus("ab", "bc", "de", "ed")
    assert sorted(map(sorted, (f.speakers for f in build_folds(corpus, 2, "speaker")))) == [
        list("abc"),
        list("de"),
    ]


def test_exclude_test_omits_test_split_from_all_folds():
    corpus = build_corpus(*"abcdef", splits=("train", "test"))
    for fold in build_folds(corpus, 3, "conversation", exclude_test=True):
        turns = list_labelled(fold.assign_splits(corpus).conversations)
        assert {u.speaker for u in turns} == set("ace")


@pytest.mark.parametrize(
    ("speaker_lists", "unit", "message"),
    [
        (["ab"], "conversation", "there are 1"),
        (["ab", "ba", "ab"], "speaker", "no conversation to train on"),
        (["a", "b", [None]], "speaker", "have no speaker"),
    ],
)
def test_build_folds_reports_impossible_partition(speaker_lists, unit, message):
    with pytest.raises(InputError, match=message):
        build_folds(build_corpus(*speaker_lists), 2, unit)


ROWS = st.builds(_Row, st.just(0), st.sampled_from("abc"), st.sampled_from([*"abcd", None]))


@given(st.lists(st.lists(ROWS, min_size=1), min_size=2, max_size=4))
def test_pool_scores_matches_scoring_all_rows(parts):
    pooled = pool_scores([_compute_scores(rows, ()) for rows in parts])
    assert pooled == _compute_scores([row for rows in parts for row in rows], list(pooled.classes))
