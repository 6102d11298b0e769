"""The evaluation sets of the bundled text models, laid out as docs/models.md describes."""

import csv
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import emocue
from emocue.inference.runtime import Runtime
from emocue.infra.cache import get_or_compute
from emocue.text.windows import Window

UPSET_LABELS = ["anger", "disappointment", "frustration"]
CALM_LABELS = ["happiness", "neutral"]


class DiskCachingRuntime:
    """Caches text features on disk, so that calibrating and scoring encode each text once."""

    def __init__(self, model: emocue.Model) -> None:
        self._runtime: Runtime = model.runtime
        self.windower, self.reach = self._runtime.windower, self._runtime.reach
        self.batch_rows, self.run_network = self._runtime.batch_rows, self._runtime.run_network
        weights = sorted(model.checkpoint.weights.items())
        self._key = [values.tobytes() for name, values in weights if name.startswith("text.")]

    def encode_text(self, windows: Sequence[Window], rows: int) -> NDArray[np.float32]:
        key = [
            *self._key,
            str(rows).encode(),
            *(w.ids.tobytes() + w.rows.tobytes() for w in windows),
        ]
        return get_or_compute("text", key, lambda: self._runtime.encode_text(windows, rows))


def load_model(name: str) -> emocue.Model:
    model = emocue.load(name)
    return emocue.Model(model.checkpoint, DiskCachingRuntime(model))


def load_meld() -> emocue.Corpus:
    features = {name: f"data/meld/features/{name}.csv" for name in ("audio", "visual")}
    return emocue.load_corpus("data/meld", features=features)


def read_table(path: str) -> dict[str, NDArray[np.str_]]:
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {column: np.array([row[column] for row in rows]) for column in rows[0]}


def build_conversations(
    table: dict[str, NDArray[np.str_]], column: str = "text"
) -> list[emocue.Conversation]:
    """Group a table's consecutive rows into conversations, with the text of `column`."""
    rows = zip(*(table[name].tolist() for name in ("conversation", column, "speaker")), strict=True)
    return [
        emocue.Conversation(name, tuple(emocue.Utterance(*row[1:]) for row in group))
        for name, group in groupby(rows, lambda row: row[0])
    ]


def predict_turns(
    model: emocue.Model, conversations: Sequence[emocue.Conversation], *modalities: str
) -> list[emocue.Turn]:
    predictions = model.predict_conversations(conversations, modalities or None)
    return [turn for prediction in predictions for turn in prediction.turns]


def compute_f1(expected: NDArray[np.bool_], predicted: NDArray[np.floating | np.bool_]) -> float:
    """Return F1 in percent. `predicted` may hold probabilities, for a smooth F1."""
    return float(200 * (expected * predicted).sum() / max(expected.sum() + predicted.sum(), 1))


def select_customer_rows(maia: dict[str, NDArray[np.str_]]) -> NDArray[np.bool_]:
    """Select the customers' sentences that are upset, calm or glad."""
    return (maia["speaker"] == "customer") & np.isin(maia["label"], UPSET_LABELS + CALM_LABELS)
