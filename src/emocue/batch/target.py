"""Deciding where a run may write, so that it destroys neither an input nor a better result."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from emocue import writers
from emocue.core.errors import SettingsError, warn
from emocue.infra.atomic import check_writable
from emocue.infra.results import would_lose_rows


def check_output(output: Path, format: str | None, inputs: Iterable[Path], overwrite: bool) -> None:
    """Raise an error, before any work, if the result could not be written.

    Args:
        output: The result file.
        format: The requested format, which must match the suffix if it is given.
        inputs: The files that may not be replaced even with `overwrite`.
        overwrite: Accept an existing file that is not an unedited result.
    """
    writers.check_target(output, inputs, overwrite)
    check_writable(output)
    if format and f".{format}".lower() != output.suffix.lower():
        raise SettingsError(f"`format={format!r}` contradicts the suffix of {output}. Omit it.")


def select_partial_output(output: Path, row_counts: Mapping[Path, int]) -> Path:
    """Return where a run with failures writes: `output`, unless that has rows that the run lacks.

    Args:
        output: The requested result file.
        row_counts: The number of labelled rows of each input.
    """
    if not would_lose_rows(output, row_counts):
        return output
    partial_output = output.with_stem(f"{output.stem}.partial")
    warn(
        f"{output} is kept, because it has rows that this run could not label. "
        f"This run's rows are in {partial_output}."
    )
    return partial_output
