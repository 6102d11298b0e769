"""Input size limits. Each check takes a count, and the input's `name` for its error message."""

from collections.abc import Iterator
from contextlib import contextmanager

from emocue.core.errors import InputError

MAX_BYTES = 10**9
MAX_UTTERANCES = 1_000_000
MAX_LINES = 30_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 30_000_000
"""Per table, including empty cells: a small file can declare a large cell range."""
_MAX_FRAGMENTS_PER_UTTERANCE = 5


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} is larger than the limit of {MAX_BYTES / 1e9:g} GB a transcript. "
            "Split it into smaller files."
        )


def check_utterances(count: int, name: str) -> None:
    if count > MAX_UTTERANCES:
        raise InputError(
            f"{name} has a conversation of more than {MAX_UTTERANCES:,} utterances, which is the "
            "limit. Split it, or give a table a 'conversation' column."
        )


def check_fragments(count: int, name: str) -> None:
    """Fail early on a `count` of lines or cues that would exceed the utterance limit."""
    check_utterances(count // _MAX_FRAGMENTS_PER_UTTERANCE, name)


def check_lines(text: str, name: str) -> None:
    if len(text) > MAX_LINES and max(map(text.count, "\r\n")) > MAX_LINES:
        raise InputError(
            f"{name} has more than {MAX_LINES:,} lines, blank ones included, which is the limit. "
            "Split it into smaller files."
        )


def check_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit. Check that each "
            "utterance has a row of its own."
        )


def check_cells(count: int, name: str) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{name} has more than {MAX_CELLS:,} cells, empty ones included, which is the limit. "
            "Remove the rows and columns that are not needed, or split the file."
        )


@contextmanager
def guard_memory(name: str) -> Iterator[None]:
    """Convert a MemoryError to an InputError: input within the limits can still exhaust memory."""
    try:
        yield
    except MemoryError:
        raise InputError(
            f"{name} does not fit in the memory that is available. Split it into smaller files."
        ) from None
