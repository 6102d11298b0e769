"""The interface of an inference backend, and scoring conversations with one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from emocue.inference.batching import (
    CollatedBatch,
    Example,
    Floats,
    collate_examples,
    group_by_size,
)
from emocue.inference.checkpoint import Weights
from emocue.inference.inputs import standardise_features
from emocue.text.windows import Window, Windower

CHUNK_ROWS = 512
"""A longer conversation is scored in overlapping chunks, which bounds memory use."""


class Scores(NamedTuple):
    """`networks.batch.Output` as arrays."""

    emotion: Floats
    sentiment: Floats
    shift: Floats
    without: Floats
    """[N, modalities left out, emotions]"""


class Runtime(Protocol):
    """Implemented with onnxruntime and with PyTorch."""

    windower: Windower | None
    reach: int
    """See `Network.reach`."""
    batch_rows: int
    """Conversations share a call until they have this many utterances."""

    def encode_text(self, windows: Sequence[Window], rows: int) -> Floats:
        """Return the [rows, width] features of the utterances that `windows` refer to."""

    def run_network(self, packed: CollatedBatch) -> tuple[Floats, Floats, Floats]:
        """Return the emotion, sentiment and shift probabilities of each row of `packed`."""


class CachingRuntime:
    """A runtime that caches text features, for scores that differ only in their modalities."""

    def __init__(self, runtime: Runtime) -> None:
        self.windower, self.reach = runtime.windower, runtime.reach
        self.batch_rows = runtime.batch_rows
        self._runtime = runtime
        self._features: dict[tuple[object, ...], Floats] = {}

    def encode_text(self, windows: Sequence[Window], rows: int) -> Floats:
        key = (rows, *(w.ids.tobytes() + w.rows.tobytes() + w.shares.tobytes() for w in windows))
        if key not in self._features:
            self._features[key] = self._runtime.encode_text(windows, rows)
        return self._features[key]

    def run_network(self, packed: CollatedBatch) -> tuple[Floats, Floats, Floats]:
        return self._runtime.run_network(packed)


def collate_with_text(
    runtime: Runtime, examples: Sequence[Example], weights: Weights
) -> CollatedBatch:
    """Collate examples, and run the text encoder if they have no text features.

    Args:
        runtime: Provides the text encoder.
        examples: The conversations of one batch.
        weights: The checkpoint's, for the scaling of text features.
    """
    packed = collate_examples(examples, runtime.windower)
    if runtime.windower and "text" not in packed.features:
        text = standardise_features(
            runtime.encode_text(packed.windows, len(packed)), "text", weights
        )
        packed.features["text"] = text * packed.present["text"][:, None]
    return packed


def score_examples(
    runtime: Runtime,
    examples: Sequence[Example],
    weights: Weights,
    without: Sequence[str] = (),
    advance: Callable[[int], None] = lambda rows: None,
) -> list[Scores]:
    """Return each example's scores.

    Args:
        runtime: The backend.
        examples: None may be empty.
        weights: The checkpoint's, for the scaling of text features.
        without: Modalities, each of which is masked in turn to fill `Scores.without`.
        advance: Called with the number of rows in each finished batch.
    """
    all_chunks = (
        (index, *_slice_chunk(example, start, runtime.reach + 1))
        for index, example in enumerate(examples)
        for start in range(0, len(example), CHUNK_ROWS)
    )
    chunk_scores: list[list[Scores]] = [[] for _ in examples]
    for group in group_by_size(all_chunks, lambda chunk: len(chunk[1]), runtime.batch_rows):
        packed = collate_with_text(runtime, [chunk for _, chunk, _ in group], weights)
        emotion, sentiment, shift = runtime.run_network(packed)
        ablated = [runtime.run_network(_mask_modality(packed, name))[0] for name in without]
        scores = (emotion, sentiment, shift, np.stack([emotion, *ablated], axis=1)[:, 1:])
        offset = 0
        for index, chunk, target in group:
            chunk_scores[index].append(
                Scores(*(s[offset : offset + len(chunk)][target] for s in scores))
            )
            offset += len(chunk)
        advance(sum(len(chunk.rows[target]) for _, chunk, target in group))
    return [Scores(*map(np.concatenate, zip(*chunks, strict=True))) for chunks in chunk_scores]


def _mask_modality(packed: CollatedBatch, name: str) -> CollatedBatch:
    return replace(
        packed,
        features={**packed.features, name: np.zeros_like(packed.features[name])},
        present={**packed.present, name: np.zeros_like(packed.present[name])},
    )


def _slice_chunk(example: Example, start: int, margin: int) -> tuple[Example, slice]:
    """Return the chunk at `start` with `margin` rows of context, and the slice of its own rows."""
    if len(example) <= CHUNK_ROWS:
        return example, slice(None)
    first = max(start - margin, 0)
    return example[first : start + CHUNK_ROWS + margin], slice(
        start - first, start - first + CHUNK_ROWS
    )
