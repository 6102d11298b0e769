"""The interface of a media encoder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from emocue.core.conversation import Features
from emocue.core.encoder_spec import EncoderSpec
from emocue.infra.fingerprints import fingerprint_path

Row = NDArray[np.float32]


class Encoder(ABC):
    """Turns the chunks of a clip into one feature row. It decodes no media.

    Each chunk goes through `preprocess` and `encode`, and `combine` joins the results of a clip.
    """

    modality: ClassVar[str]
    input_type: ClassVar[Literal["samples", "frames", "action_units"]]
    """A chunk is up to 30 s of mono 16 kHz samples, a list of `FramePair`, or an OpenFace row."""
    version: ClassVar[int] = 1
    """Part of the feature store's key. Increase it whenever a change alters the rows."""
    columns: ClassVar[tuple[str, ...] | None] = None
    preprocess: Callable[[Any], Any] | None = None
    """A plain function that holds the GIL, and so runs in worker processes."""

    def __init__(self, spec: EncoderSpec, export_directory: Path | None = None) -> None:
        """Weights are loaded for the first chunk, from `export_directory` if that has a copy."""
        self.spec, self.export_directory = spec, export_directory

    def compute_revision(self) -> str | None:
        """Return a key that changes with the weights: a hub commit or a directory fingerprint."""
        is_local = Path(self.spec.name).is_absolute()
        return fingerprint_path(self.spec.name) if is_local else self.spec.revision

    @abstractmethod
    def encode(self, chunk: Any) -> Any:
        """Return the summary of one `chunk`, or None if it holds nothing to encode."""

    def combine(self, summaries: Sequence[Any]) -> Row:
        """Return the row of a clip. By default, `summaries` are (weight, row) pairs to average."""
        weights, rows = zip(*summaries, strict=True)
        return np.asarray(np.average(rows, axis=0, weights=weights), np.float32)


def stack_features(
    rows: Iterable[Row | None],
    lengths: Iterable[int],
    width: int,
    columns: tuple[str, ...] | None,
    encoder: str | None = None,
) -> Iterator[Features]:
    """Yield the features of consecutive conversations.

    Args:
        rows: One row for each utterance, or None where it lacks the modality.
        lengths: The number of utterances in each conversation.
        width: The length of a row.
        columns: The names of a row's values.
        encoder: The name of the encoder that made the rows.
    """
    rows, zeros = iter(rows), np.zeros(width, np.float32)
    for length in lengths:
        batch = list(islice(rows, length))
        values = np.array([zeros if row is None else row for row in batch], np.float32)
        present = np.array([row is not None for row in batch], np.bool_)
        yield Features(values.reshape(length, width), present, columns, encoder)
