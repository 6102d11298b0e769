"""A result as a pandas or Polars DataFrame."""

import importlib.util
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from emocue.core.errors import EmocueError
from emocue.core.prediction import Prediction
from emocue.pipeline.options import PredictOptions
from emocue.readers.tables.frames import Frame, wrap_frame
from emocue.readers.tables.results import is_result_header
from emocue.writers import rows

_INPUT_FIELDS = frozenset(["conversation", "speaker", "start", "end", "text", "split", "media"])
"""The result columns that repeat a column of the input."""
_SENTENCE_FIELDS = frozenset(["start", "end", "text"])
_BOOLEAN_COLUMNS = ("shift", "speaker_shift")


def import_library(library: str) -> Any:
    """Import the DataFrame `library`, or raise an error with its install command."""
    if importlib.util.find_spec(library) is None:
        raise EmocueError(f"to_{library} needs {library}. Install it with: pip install {library}")
    return importlib.import_module(library)


def build_dataframe(
    library: Literal["pandas", "polars"],
    predictions: Sequence[Prediction],
    frame: Frame | None,
    options: PredictOptions,
) -> Any:
    """Return the rows of one input with the columns of the CSV format.

    Args:
        library: The library of the DataFrame to return.
        predictions: The input's predictions.
        frame: The input, if it was a DataFrame. Its index and its columns, with their names and
            types, then come first. A column that has a result column's name gets the prefix
            `input_` (`previous_` in an earlier result), unless the result only repeats it.
        options: The options of the prediction.
    """
    if frame is None:
        return _create_frame(library, _collect_columns(predictions))

    original = wrap_frame(frame)
    positions = [turn.utterance.row for _, turn in rows.iterate_in_row_order(predictions)]
    columns = _collect_columns([_strip_input_columns(prediction) for prediction in predictions])
    # Rows that are no turns, such as a total, are kept without labels.
    order = sorted(
        [
            *((position, index) for index, position in enumerate(positions)),
            *((position, None) for position in set(range(len(original))) - set(positions)),
        ],
        key=lambda pair: pair[0] or 0,
    )
    columns = {
        name: [None if index is None else values[index] for _, index in order]
        for name, values in columns.items()
    }
    # An earlier model's labels must not pass for a person's when the result is evaluated.
    prefix = "previous_" if is_result_header(list(map(str, original.columns))) else "input_"
    renames: dict[str, str] = {}
    for name in filter(columns.__contains__, original.columns):
        if _repeats_input_column(name, options):
            del columns[name]
        else:
            renames[name] = prefix + name
            while renames[name] in (*original.columns, *columns):
                renames[name] = prefix + renames[name]
    original = original[[position for position, _ in order], :].rename(renames)
    added = _create_frame(library, columns)
    if library == "polars":
        return original.to_polars().hstack(added)
    return original.to_pandas().assign(**{name: added[name].array for name in columns})


def _repeats_input_column(name: str, options: PredictOptions) -> bool:
    is_replaced = options.sentences and name in _SENTENCE_FIELDS
    is_remapped = (options.columns or {}).get(name, name) != name
    return name in _INPUT_FIELDS and not is_replaced and not is_remapped


def _strip_input_columns(prediction: Prediction) -> Prediction:
    turns = (
        replace(turn, utterance=replace(turn.utterance, emotion=None, sentiment=None, extra={}))
        for turn in prediction.turns
    )
    return replace(prediction, turns=tuple(turns))


def _collect_columns(predictions: Sequence[Prediction]) -> dict[str, list[Any]]:
    with rows.open_flat_table([predictions], None) as (header, body):
        table = list(body)
    return {name: [row[index] for row in table] for index, name in enumerate(header)}


def _create_frame(library: str, columns: dict[str, list[Any]]) -> Any:
    module = import_library(library)
    booleans = [name for name in _BOOLEAN_COLUMNS if name in columns]
    if library == "pandas":
        return module.DataFrame(columns).astype(dict.fromkeys(booleans, "boolean"))
    overrides = dict.fromkeys(booleans, module.Boolean)
    return module.DataFrame(columns, schema_overrides=overrides, strict=False)
