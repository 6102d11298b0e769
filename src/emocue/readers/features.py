"""Precomputed features, from a NumPy array or a table, joined to their utterances."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emocue.core.conversation import MODALITIES, Conversation, Features
from emocue.core.errors import InputError, SettingsError
from emocue.readers import limits
from emocue.readers.document import convert_os_error, quote_text
from emocue.readers.numbers import MISSING_VALUES, detect_decimal_separator, parse_number
from emocue.readers.table_files import read_table
from emocue.readers.tables import feature_join
from emocue.readers.tables.grid import Table


def attach_features(
    conversations: Sequence[Conversation], files: Mapping[str, Path]
) -> list[Conversation]:
    """Return the conversations with precomputed features.

    Args:
        conversations: The data whose utterances the features describe.
        files: A .npy array or a table for each modality.
    """
    for modality in files:
        if modality not in MODALITIES:
            raise SettingsError(
                f"`features`: there is no modality {quote_text(modality)}. "
                f"Use one of {', '.join(MODALITIES)}."
            )
    loaded = {
        modality: _load_features(Path(path), conversations) for modality, path in files.items()
    }
    attached, first = [], 0
    for conversation in conversations:
        own = slice(first, first := first + len(conversation))
        added = {m: Features(f.values[own], f.present[own], f.columns) for m, f in loaded.items()}
        attached.append(replace(conversation, features={**conversation.features, **added}))
    return attached


def _load_features(path: Path, conversations: Sequence[Conversation]) -> Features:
    """Return one row for each utterance, in the order of the conversations."""
    names = None
    with limits.guard_memory(str(path)), np.errstate(over="ignore"):
        if path.suffix.lower() in (".npy", ".npz"):
            values = _read_array(path, conversations)
        else:
            values, names = _join_table(read_table(path), conversations)
        return build_features(values, names)


def build_features(values: NDArray[np.float32], names: tuple[str, ...] | None = None) -> Features:
    """Wrap an array, modifying it in place. A row without a finite value is absent.

    Args:
        values: [utterances, width]. Non-finite values become NaN, to be imputed.
        names: The column names, if known.
    """
    known = np.isfinite(values)
    values[~known] = np.nan
    present = np.asarray(known.any(axis=1))
    values[~present] = 0
    return Features(values, present, names)


def _read_array(path: Path, conversations: Sequence[Conversation]) -> NDArray[np.float32]:
    try:
        # Memory mapping reads only the header, and never unpickles.
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise convert_os_error(path, error) from error
    except Exception as error:  # A damaged header can raise any of the tokenizer's errors.
        raise InputError(
            f"{path} is not a whole .npy array of numbers. Write it with numpy.save, from one "
            "float array of shape [utterances, width]."
        ) from error
    count = sum(map(len, conversations))
    if array.dtype.kind not in "fiub":
        raise InputError(f"{path} holds {array.dtype} values, not numbers. Save a float array.")
    if array.ndim != 2 or len(array) != count or not array.shape[1]:
        raise InputError(
            f"{path} has the shape {list(array.shape)}, but the data has {count} utterances. Save "
            f"an array of shape [{count}, width], one row for each utterance in the input's order."
        )
    limits.check_columns(array.shape[1], str(path))
    return np.asarray(array[_compute_input_order(conversations)], dtype=np.float32)


def _compute_input_order(conversations: Sequence[Conversation]) -> NDArray[np.intp]:
    """Return each utterance's index in the input, where conversations may be interleaved."""
    files: dict[Path | None, list[tuple[int | None, int]]] = defaultdict(list)
    flat = ((c.source, u.row) for c in conversations for u in c.utterances)
    for index, (source, row) in enumerate(flat):
        files[source].append((row, index))
    order: list[int] = []
    for members in files.values():
        is_numbered = len({row for row, _ in members} - {None}) == len(members)
        order += [index for _, index in (sorted(members) if is_numbered else members)]
    return np.argsort(np.array(order, dtype=np.intp))


def _join_table(
    table: Table, conversations: Sequence[Conversation]
) -> tuple[NDArray[np.float32], tuple[str, ...]]:
    matches = np.array(feature_join.match_rows(table, conversations), dtype=np.intp)
    feature_columns = [
        i for i, name in enumerate(table.header) if not feature_join.is_metadata_column(name)
    ]
    if not feature_columns:
        raise InputError(f"{table.name} has id columns only. Add a column for each feature.")
    values = np.stack([_parse_column(table, i) for i in feature_columns], axis=1)[matches]
    values[matches == feature_join.MISSING] = np.nan
    return values, tuple(table.header[i] for i in feature_columns)


def _parse_column(table: Table, column: int) -> NDArray[np.float32]:
    cells = table.get_column(column)
    try:
        return np.array([float(cell or "nan") for cell in cells], dtype=np.float32)
    except ValueError:
        separator = detect_decimal_separator(cells) or ","
    values = np.full(len(cells), np.nan, dtype=np.float32)
    for row, cell in enumerate(cells):
        # Praat writes --undefined-- for a measure that it cannot take.
        if cell.lower() not in MISSING_VALUES and cell != "--undefined--":
            try:
                values[row] = parse_number(cell, separator)
            except ValueError:
                raise InputError(
                    f"{table.format_location(row)}: {quote_text(cell)} in the column "
                    f"{quote_text(table.header[column])} is not a number. Empty the "
                    "cell, or remove "
                    "the column if it is not a feature."
                ) from None
    return values
