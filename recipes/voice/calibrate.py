"""Calibrate a trained variant on dev speakers, bundle it, and score it on test speakers."""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from conversations import select_split
from corpora import CLASSES, read_rows
from safetensors.numpy import load_file, save_file
from scipy.optimize import minimize
from scipy.special import log_softmax

from emocue.speech.voice_classifier import VoiceClassifier
from emocue.speech.voice_weights import CLASSIFIER_WEIGHTS, ENCODER_WEIGHTS

INITIAL = {
    "alone.scale": [0.6],
    "alone.bias": [0.0] * 5,
    "context.scale": [0.3, 0.5],
    "context.bias": [0.0] * 5,
    "context.half_support": [0.5],
    "context.log_prior": [0.0],
}
CORPUS_WEIGHTS = {
    "ased": 0.45,
    "crema": 0.3,
    "meld": 0.1,
    "harper_valley": 0.1,
    "speechocean": 0.05,
}
MIXES = [(4, 2), (1, 0)] * 3 + [(8, 3), (2, 1), (1, 1), (2, 0), (6, 0), (0, 1), (0, 4)]
"""The numbers of calm and of emotional turns in one speaker's part of a conversation.

Emotion is about as frequent at each length, so that the biases do not learn a prior from it.
"""
BIAS_PENALTY = 0.02
SCORING_LOG_PRIOR = -1.0
"""The scores below give each emotion these log-odds against neutral before hearing the voice."""


def read_held_out(variant: Path) -> pd.DataFrame:
    """Return a row for each of a trained variant's `embeddings`."""
    table = pd.DataFrame(json.loads(variant.with_suffix(".json").read_text()))
    speakers = table.groupby("corpus")["speaker"]
    dev = [name for _, names in speakers for name in select_split(names, "dev")]
    return table.assign(target=table["label"].map(CLASSES.index), is_dev=table["speaker"].isin(dev))


def sample_turns(table: pd.DataFrame, mixes: list[tuple[int, int]], size: int) -> pd.DataFrame:
    """Sample `size` one-speaker groups of each corpus. `group` numbers them."""
    rng, groups = np.random.default_rng(0), []
    for _, clips in table.groupby("corpus"):
        sessions = [
            (rows.index[rows["target"] == 0], rows.index[rows["target"] > 0])
            for _, rows in clips.groupby("session")
        ]
        for index in range(size):
            parts = zip(sessions[index % len(sessions)], rng.choice(mixes), strict=True)
            groups.append(np.concatenate([rng.permutation(rows)[:count] for rows, count in parts]))
    numbers = np.repeat(range(len(groups)), [len(group) for group in groups])
    return table.loc[np.concatenate(groups)].assign(group=numbers)


def fit_calibration(heads: dict, embeddings: np.ndarray, turns: pd.DataFrame) -> VoiceClassifier:
    """Minimise the class-balanced log loss, so that the log-odds are likelihood ratios."""
    weights = turns["corpus"].map(CORPUS_WEIGHTS) / turns.groupby("corpus")["group"].transform(
        "size"
    )
    weights = (weights / weights.groupby(turns["target"]).transform("sum")).to_numpy() / len(
        CLASSES
    )
    boundaries = np.cumsum([len(values) for values in INITIAL.values()])[:-1]
    inputs, targets = (embeddings[turns.index], turns["group"]), turns["target"].to_numpy()

    def build_classifier(vector: np.ndarray) -> VoiceClassifier:
        return VoiceClassifier(
            heads | dict(zip(INITIAL, np.split(vector, boundaries), strict=True))
        )

    def compute_loss(vector: np.ndarray) -> float:
        classifier = build_classifier(vector)
        logits = np.pad(classifier.compute_log_odds(*inputs), ((0, 0), (1, 0)))
        loss = -log_softmax(logits, axis=1)[np.arange(len(targets)), targets] @ weights
        biases = (classifier.weights[f"{name}.bias"] for name in ("alone", "context"))
        return loss + BIAS_PENALTY * sum(5 * bias.var() for bias in biases)

    bounds = [(0.05 if value > 0 else -1.5, 4) for values in INITIAL.values() for value in values]
    start = np.concatenate(list(INITIAL.values()))
    result = minimize(compute_loss, start, bounds=bounds, options={"maxiter": 12})
    print(f"dev log loss {result.fun:.3f}")
    return build_classifier(result.x)


def score_turns(turns: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return the percent recall of each class, by the values of `column`."""
    recalls = 100 * turns.pivot_table("is_correct", column, "label", observed=True)
    recalls["emotions"] = recalls.drop(columns="neutral", errors="ignore").mean(axis=1)
    return recalls.round().assign(speakers=turns.groupby(column)["speaker"].nunique())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", type=Path, help="a .safetensors file from train_emotion.py")
    parser.add_argument("demographics", type=Path, help="CREMA-D's VideoDemographics.csv")
    arguments = parser.parse_args()
    trained = {name: array.astype(float) for name, array in load_file(arguments.variant).items()}
    heads = {key: trained[key] for key in trained if key.startswith(("absolute.", "relative."))}
    table, embeddings = read_held_out(arguments.variant), trained["embeddings"]
    classifier = fit_calibration(
        heads, embeddings, sample_turns(table[table["is_dev"]], MIXES, 200)
    )
    print({name: classifier.weights[name].round(2).tolist() for name in INITIAL})
    save_file(
        {key: np.float32(array) for key, array in classifier.weights.items()}, CLASSIFIER_WEIGHTS
    )
    save_file(
        {key: np.float32(trained[key]) for key in ("output.weight", "output.bias")}, ENCODER_WEIGHTS
    )

    def classify_turns(turns: pd.DataFrame) -> pd.DataFrame:
        log_odds = classifier.compute_log_odds(embeddings[turns.index], turns["group"])
        predicted = np.pad(log_odds + SCORING_LOG_PRIOR, ((0, 0), (1, 0))).argmax(axis=1)
        return turns.assign(is_correct=predicted == turns["target"]).reset_index(drop=True)

    for mixes in ([(4, 2)], [(1, 0), (0, 1)], [(0, 6)]):
        turns = classify_turns(sample_turns(table[~table["is_dev"]], mixes, 400))
        print(f"\nTest speakers, (calm, emotional) turns {mixes}\n{score_turns(turns, 'corpus')}")
    actors = pd.DataFrame(read_rows(arguments.demographics))
    actors["speaker"] = "crema/" + actors["ActorID"]
    actors["Age"] = pd.cut(actors["Age"].astype(int), [19, 29, 44, 99])
    turns = classify_turns(sample_turns(table[table["corpus"] == "crema"], [(4, 2)], 1500))
    for column in ("Sex", "Age", "Race", "Ethnicity"):
        print(f"\n{score_turns(turns.merge(actors, on='speaker'), column).to_string()}")


if __name__ == "__main__":
    main()
