"""Cache keys for files and values."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


def fingerprint_path(path: str | Path, *, include_ctime: bool = False) -> str | None:
    """Return a key that changes when a file, or any file under a directory, is modified.

    It covers relative names, sizes and modification times, so no content is read and a moved file
    keeps its key.

    Args:
        path: A file or a directory.
        include_ctime: Also cover the inode's change time. This detects a file that was replaced
            by another of the same size and modification time, but a move changes the key too.

    Returns:
        A hexadecimal digest, or None if `path` does not exist or cannot be read.
    """
    root = Path(path)
    try:
        files = sorted(filter(Path.is_file, root.rglob("*"))) if root.is_dir() else [root]
        return hash_chunks(
            os.fsencode(file.relative_to(root)) + _encode_stat(file.stat(), include_ctime)
            for file in files
        )
    except OSError, ValueError:
        return None


def hash_file(path: str | Path) -> str | None:
    """Return the hexadecimal SHA-256 of the content, or None if `path` is no readable file."""
    try:
        if not Path(path).is_file():  # Opening a named pipe would block.
            return None
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def hash_chunks(chunks: Iterable[bytes]) -> str:
    """Return a hexadecimal SHA-256 that covers the content and the boundaries of `chunks`."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(len(chunk).to_bytes(8))
        digest.update(chunk)
    return digest.hexdigest()


def _encode_stat(stat: os.stat_result, include_ctime: bool) -> bytes:
    return repr((stat.st_size, stat.st_mtime_ns, include_ctime and stat.st_ctime_ns)).encode()
