"""Validating and opening an output file, for every kind of result."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from emocue.core.errors import OutputError
from emocue.infra.results import check_replaceable, write_result


class FormatLimitError(OutputError):
    """The format cannot hold the result."""


@contextmanager
def name_output_in_errors(path: Path) -> Iterator[None]:
    """Prefix the message of a FormatLimitError with `path`, which a writer does not know."""
    try:
        yield
    except FormatLimitError as error:
        raise OutputError(f"{path}: {error}") from error


@contextmanager
def open_output(
    path: Path, encoding: str | None, overwrite: bool, sources: Iterable[Path]
) -> Iterator[IO[Any]]:
    """Yield a stream whose content replaces `path` if the block succeeds.

    Args:
        path: The output file.
        encoding: The text encoding, or None for a binary stream.
        overwrite: Also replace a file that is not an unedited result.
        sources: The input files, which limit the output's permissions. Iterated after the block.
    """
    with write_result(path, overwrite=overwrite, sources=sources) as temporary:
        # A file name or a JSON string can contain a lone surrogate, which no encoding accepts.
        stream = (
            temporary.open("w", encoding=encoding, errors="backslashreplace", newline="")
            if encoding
            else temporary.open("wb")
        )
        with stream, name_output_in_errors(path):
            yield stream


def check_output_path(
    path: Path, inputs: Iterable[Path], overwrite: bool, suffixes: Sequence[str]
) -> None:
    """Raise OutputError for a path that must not be written.

    Args:
        path: The output file.
        inputs: The files that the run reads.
        overwrite: Accept an existing file that is not an unedited result.
        suffixes: The valid suffixes.
    """
    # Unlike pathlib's, these predicates return False for a name that is too long or inaccessible.
    if os.path.isdir(path):  # noqa: PTH112
        raise OutputError(f"{path}: is a directory. Name a file, such as {path / 'out.html'}.")
    ancestor = next(filter(os.path.exists, path.parents), None)
    if ancestor and not ancestor.is_dir():
        raise OutputError(f"{path}: cannot be written, because {ancestor} is not a directory.")
    check_not_input(path, inputs)
    check_suffix(path, suffixes)
    check_replaceable(path, overwrite)


def check_not_input(path: Path, inputs: Iterable[Path]) -> None:
    """Raise OutputError if `path` is one of `inputs`, under any name or link."""
    for source in inputs if os.path.exists(path) else ():  # noqa: PTH110
        if os.path.exists(source) and path.samefile(source):  # noqa: PTH110
            raise OutputError(
                f"{path}: writing there would destroy the input {source}. Choose another name."
            )


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    """Raise OutputError unless `path` has one of `suffixes`, in any letter case."""
    if path.suffix.lower() not in map(str.lower, suffixes):
        raise OutputError(
            f"{path}: the suffix selects the format, and must be one of {', '.join(suffixes)}."
        )
