import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from emocue.core.conversation import Utterance
from emocue.core.errors import InputError
from emocue.evaluation.metrics import compute_weighted_f1, score
from tests.writers.samples import (
    EMOTIONS,
    LABELS,
    build_conversation,
    build_prediction,
    build_scored_prediction,
)

PAIRS = st.lists(
    st.tuples(st.sampled_from([*EMOTIONS, "awe"]), st.sampled_from(EMOTIONS)), min_size=1
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(PAIRS)
def test_metrics_match_scikit_learn(pairs):
    truth, predicted = zip(*pairs, strict=True)
    scores = score([build_scored_prediction(truth, predicted)], LABELS).emotion
    names = list(scores.classes)

    def compute_f1(average, **options):
        value = reference.f1_score(truth, predicted, average=average, zero_division=0, **options)
        return pytest.approx(100 * value)

    assert scores.accuracy == pytest.approx(100 * reference.accuracy_score(truth, predicted))
    assert scores.weighted_f1 == compute_weighted_f1(truth, predicted) == compute_f1("weighted")
    assert scores.macro_f1 == compute_f1("macro")
    emotional = [name for name in (*EMOTIONS, "awe") if name != "neutral"]
    assert scores.micro_f1_without_neutral == compute_f1("micro", labels=emotional)
    assert np.array_equal(
        scores.confusion, reference.confusion_matrix(truth, predicted, labels=names)
    )
    expected = reference.precision_recall_fscore_support(
        truth, predicted, labels=names, zero_division=0
    )
    actual = [
        (c.precision / 100, c.recall / 100, c.f1 / 100, c.support) for c in scores.classes.values()
    ]
    assert np.allclose(actual, np.transpose(expected))


def test_score_ignores_unlabelled_rows():
    scores = score(
        [build_scored_prediction(["joy", None, "fear"], ["joy", "anger", "fear"])], LABELS
    ).emotion
    assert (scores.count, scores.accuracy, list(scores.classes)) == (2, 100, ["fear", "joy"])


def test_true_sentiment_falls_back_to_unambiguous_emotion():
    rows = build_conversation(
        Utterance("a", emotion="surprise", sentiment="negative"),
        Utterance("b", emotion="surprise"),
        Utterance("c", emotion="fear"),
    )
    scores = score([build_prediction(rows, ["joy", "joy", "anger"])], LABELS).sentiment
    assert (scores.count, scores.accuracy, scores.classes["negative"].support) == (2, 50, 2)


def test_shift_f1_uses_labelled_neighbours_within_conversation():
    first = build_scored_prediction(
        ["joy", "anger", "fear", "neutral", None, "joy"],
        ["joy", "anger", "joy", "joy", "anger", "neutral"],  # TP, FP and FN
    )
    second = build_scored_prediction(["anger", "joy"], ["anger", "joy"])  # TP
    assert score([first, second], LABELS).shift_f1 == pytest.approx(100 * 4 / 6)


def test_shift_f1_skips_turn_without_prediction():
    assert (
        score(
            [build_scored_prediction(["joy", None, "fear"], ["joy", None, "fear"])], LABELS
        ).shift_f1
        == 100
    )


def test_calibration_error_weights_bins_by_row_count():
    predicted = [("joy", 1.0), ("joy", 0.9), ("fear", 0.95), ("joy", 0.45)]
    evaluation = score([build_scored_prediction(["joy"] * 4, predicted)], LABELS)
    assert [(b.low, b.count) for b in evaluation.calibration.bins] == [(0.4, 1), (0.9, 3)]
    assert evaluation.calibration.error == pytest.approx((0.55 + 3 * (0.95 - 2 / 3)) / 4)
    assert evaluation.shift_calibration.error == pytest.approx((0.2 + 0.95 + 0.45) / 3)


def test_interval_resamples_conversations_deterministically():
    generator = random.Random(0)
    accuracies = [generator.choice([0.2, 0.95]) for _ in range(30)]
    truths = [generator.choices(EMOTIONS, k=20) for _ in accuracies]
    predicted = [
        [t if generator.random() < accuracy else "neutral" for t in truth]
        for truth, accuracy in zip(truths, accuracies, strict=True)
    ]
    predictions = list(map(build_scored_prediction, truths, predicted, strict=True))
    interval = score(predictions, LABELS).emotion.interval

    draws = [generator.choices(range(30), k=30) for _ in range(600)]
    plain = [
        compute_weighted_f1(
            [t for c in draw for t in truths[c]], [a for c in draw for a in predicted[c]]
        )
        for draw in draws
    ]
    assert interval == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=2)
    assert interval == score(predictions, LABELS).emotion.interval
    assert score(predictions[:1], LABELS).emotion.interval is None


def test_mistakes_are_sorted_by_confidence_with_previous_turn():
    predicted = [("joy", 0.99), ("fear", 0.6), ("anger", 0.9)]
    mistakes = score([build_scored_prediction(["joy"] * 3, predicted)], LABELS).mistakes
    assert [(m.predicted, m.text, m.previous) for m in mistakes] == [
        ("anger", "line 2", "line 1"),
        ("fear", "line 1", "line 0"),
    ]


def test_notes_report_unknown_and_unpredicted_labels():
    prediction = build_scored_prediction(["joy", "fear", "awe", "joy"], ["joy", "joy", "joy", None])
    evaluation = score([prediction], LABELS, notes=["Seen in training."])
    notes = "\n".join(evaluation.notes)
    assert evaluation.emotion.accuracy == 25
    assert evaluation.notes[0] == "Seen in training."
    assert "never predicts the emotion 'fear' (1 row)." in notes
    assert "does not know the emotion 'awe' (1 row)" in notes
    assert "1 of 4 labelled rows got no prediction" in notes
    assert score([build_scored_prediction(["joy"], ["joy"])], LABELS).notes == ()


@pytest.mark.parametrize("predictions", [[], [build_scored_prediction([None], ["joy"])]])
def test_score_rejects_unlabelled_data(predictions):
    with pytest.raises(InputError, match="no row has a label"):
        score(predictions, LABELS)


@pytest.mark.parametrize(
    ("row", "absent"),
    [
        (Utterance("a", sentiment="positive"), "emotion"),
        (Utterance("a", emotion="awe"), "sentiment"),
    ],
)
def test_to_dict_is_strict_json_for_missing_task(row, absent):
    values = score([build_prediction(build_conversation(row), ["joy"])], LABELS).to_dict()
    assert json.loads(json.dumps(values, allow_nan=False)) == values
    assert values[absent] is None


def test_score_rejects_column_with_too_many_unknown_values():
    truths = [f"0.{n:03}" for n in range(101)]
    assert score([build_scored_prediction(truths[1:], ["joy"] * 100)], LABELS).emotion.accuracy == 0
    with pytest.raises(InputError, match=r"101 values .* '0\.000'.*`columns="):
        score([build_scored_prediction(truths, ["joy"] * 101)], LABELS)
