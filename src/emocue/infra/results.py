"""Writing result files without replacing a user's file or exposing a private input.

The cache has an entry for each result that emocue wrote, named by the SHA-256 of its content. A
file is replaceable only if it has an entry, so the rule is the same for every format, and any
edit protects the file. Without the cache, every existing file is protected.
"""

import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from emocue.core.errors import OutputError
from emocue.infra import cache
from emocue.infra.atomic import write_atomically
from emocue.infra.fingerprints import hash_chunks, hash_file


@contextmanager
def write_result(
    path: Path, *, overwrite: bool = False, sources: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a temporary path to write, then move that file to `path` and record it as a result.

    Args:
        path: The result file.
        overwrite: Also replace a file that is not an unedited result.
        sources: The input files, iterated after the block. The result gives its group or others
            no access if one of these denies them read access.
    """
    check_replaceable(path, overwrite)
    with write_atomically(path) as draft:
        yield draft
        check_replaceable(path, overwrite)  # The file may have been edited during the block.
        _restrict_permissions([draft, path], sources)  # The draft inherits the mode of `path`.
        _write_entry(draft, {})


def check_replaceable(path: Path, overwrite: bool = False) -> None:
    """Raise OutputError if writing `path` would destroy anything but an unedited result.

    Args:
        path: The result file, which need not exist.
        overwrite: Accept any file.
    """
    try:
        status = path.stat()
    except OSError:
        return
    is_empty = stat.S_ISREG(status.st_mode) and not status.st_size
    if not (overwrite or is_empty or is_unedited_result(path)):
        raise OutputError(
            f"{path} exists, and is not an unedited result that emocue wrote on this machine. "
            "Choose another name, or pass `overwrite=True` to replace it."
        )


def is_unedited_result(path: Path) -> bool:
    """Return whether `write_result` wrote a file with the content of `path`."""
    entry = _locate_entry(path)
    return entry is not None and os.path.exists(entry)  # noqa: PTH110


def record_row_counts(path: Path, row_counts: Mapping[Path, int]) -> None:
    """Record how many rows each input contributed to a result, for `would_lose_rows`.

    Args:
        path: The result file.
        row_counts: The number of rows for each input file.
    """
    _write_entry(path, _key_by_digest(row_counts))


def would_lose_rows(path: Path, row_counts: Mapping[Path, int]) -> bool:
    """Return whether an existing result has rows that its replacement would lack.

    Args:
        path: The result file. False is returned unless it is an unedited result.
        row_counts: The replacement's number of rows for each input file.
    """
    try:
        entry = _locate_entry(path)
        previous: dict[str, int] = json.loads(entry.read_bytes()) if entry else {}
    except OSError, ValueError:
        return False
    current = _key_by_digest(row_counts)
    # A result that was saved without row counts is assumed to be complete.
    return bool(entry) and (
        not previous or any(current.get(key, 0) < count for key, count in previous.items())
    )


def _locate_entry(path: Path) -> Path | None:
    digest = hash_file(path)
    return cache.get_directory("results") / digest if digest else None


def _write_entry(path: Path, row_counts: Mapping[str, int]) -> None:
    if entry := _locate_entry(path):
        with suppress(OSError):  # With a read-only cache, the result is merely protected.
            entry.parent.mkdir(parents=True, exist_ok=True)
            entry.write_text(json.dumps(row_counts))


def _key_by_digest(row_counts: Mapping[Path, int]) -> dict[str, int]:
    """Replace paths with digests, since a file name may identify a person."""
    return {
        hash_chunks([os.fsencode(path.absolute())])[:16]: count
        for path, count in row_counts.items()
    }


def _restrict_permissions(paths: Iterable[Path], sources: Iterable[Path]) -> None:
    denied_bits = 0
    for source in sources:
        with suppress(OSError):
            if stat.S_ISREG(mode := source.stat().st_mode):
                denied_bits |= 0 if mode & stat.S_IRGRP else stat.S_IRWXG
                denied_bits |= 0 if mode & stat.S_IROTH else stat.S_IRWXO
    for path in paths if denied_bits else ():
        with suppress(OSError):  # The path may not exist, or its file system may have no modes.
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~denied_bits)
