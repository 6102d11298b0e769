"""Fit a model's class biases on the dev mix, and its temperature on MELD dev.

    python recipes/calibrate.py MODEL_DIRECTORY [MAIA_TEXT_COLUMN]

The mix is 0.6 of weighted F1 on MELD dev, 0.2 of the F1 of upset customers on MAIA dev, and 0.2 of
micro-F1 without neutral on DailyDialog dev. The model's config.json is rewritten.
"""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
from eval_data import (
    UPSET_LABELS,
    build_conversations,
    compute_f1,
    load_meld,
    load_model,
    predict_turns,
    read_table,
    select_customer_rows,
)

from emocue.inference.decoding import compute_log, softmax

MIX_WEIGHTS = (0.6, 0.2, 0.2)
BIAS_GROUPS = (["anger", "sadness"], ["disgust", "fear"], ["joy"], ["surprise"])
"""The emotions of a group share one bias, since dev has too few rows to fit each."""
BIAS_GRID = np.arange(-5, 11) / 5
SMOOTHING_TEMPERATURE = 0.1
"""A near tie counts for both emotions, so that a few rows cannot decide a bias."""

directory, column = Path(sys.argv[1]), [*sys.argv, "text"][2]
model, meld = load_model(str(directory)), load_meld()
emotions, calibration = np.array(model.labels.emotions), model.checkpoint.config.calibration
maia, daily = read_table("data/maia/dev.csv"), read_table("data/dailydialog/dev.csv")
customers = select_customer_rows(maia)


def compute_logits(conversations, *modalities):
    """Undo the model's present calibration."""
    turns = predict_turns(model, conversations, *modalities)
    probabilities = np.array([[t.probabilities.get(e, 1) for e in emotions] for t in turns])
    bias = [calibration.bias.get(emotion, 0) for emotion in emotions]
    return compute_log(probabilities) * calibration.temperature - bias


def encode_labels(conversations):
    return np.array([[u.emotion] for c in conversations for u in c.utterances]) == emotions


meld_logits = np.concatenate([compute_logits(meld.dev), compute_logits(meld.dev, "text")])
meld_labels = np.tile(encode_labels(meld.dev), (2, 1))
# Dev is small, so its rows are weighted to give each emotion its share of the train split.
meld_weights = meld_labels @ (encode_labels(meld.train).mean(0) / meld_labels.sum(0))
maia_logits = compute_logits(build_conversations(maia, column))[customers]
daily_logits = compute_logits(build_conversations(daily))
is_upset = np.isin(maia["label"][customers], UPSET_LABELS)
is_negative = np.isin(emotions, ["anger", "disgust", "fear", "sadness"])
is_emotional = emotions != "neutral"
daily_labels = (daily["emotion"][:, None] == emotions)[:, is_emotional]


def compute_scores(bias, temperature=SMOOTHING_TEMPERATURE):
    on_meld, on_maia, on_daily = (
        softmax((logits + bias) / temperature)
        for logits in (meld_logits, maia_logits, daily_logits)
    )
    support = meld_weights @ meld_labels
    class_f1 = 200 * (meld_weights @ (on_meld * meld_labels)) / (support + meld_weights @ on_meld)
    return np.array(
        [
            class_f1 @ support,
            compute_f1(is_upset, on_maia @ is_negative),
            compute_f1(daily_labels, on_daily[:, is_emotional]),
        ]
    )


def compute_confidence_loss(logits):
    confidence = softmax(logits).max(1)
    is_correct = logits.argmax(1) == meld_labels.argmax(1)
    return -meld_weights @ compute_log(np.where(is_correct, confidence, 1 - confidence))


best = np.zeros(len(emotions))
for _, group in product(range(3), BIAS_GROUPS):  # Coordinate ascent.
    candidates = [np.where(np.isin(emotions, group), value, best) for value in BIAS_GRID]
    best = max(candidates, key=lambda bias: compute_scores(bias) @ MIX_WEIGHTS)
temperature = min(
    np.arange(50, 200) / 100, key=lambda t: compute_confidence_loss((meld_logits + best) / t)
)
for title, bias in (("Without biases", 0), (f"With {best}", best)):
    print(f"{title}: MELD, MAIA, DailyDialog {compute_scores(bias, 1e-6).round(1)}")

path = directory / "config.json"
config = json.loads(path.read_bytes())
biases = {str(emotion): float(bias) for emotion, bias in zip(emotions, best, strict=True) if bias}
config["calibration"] |= {"temperature": float(temperature), "bias": biases}
path.write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
