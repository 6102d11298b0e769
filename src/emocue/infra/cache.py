"""The on-disk cache of results that can be recomputed."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from emocue.core.errors import OutputError
from emocue.infra.atomic import write_atomically
from emocue.infra.fingerprints import hash_chunks

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAX_BYTES = 2 << 30
"""The size limit of each cache directory. The least recently used entries are evicted."""


def get_directory(name: str) -> Path:
    """Return the directory `name` under EMOCUE_CACHE (~/.cache/emocue). It may not exist yet."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("EMOCUE_CACHE") or caches / "emocue").expanduser() / name


def get_or_compute(
    name: str, inputs: Iterable[bytes], compute: Callable[[], NDArray[np.float32]]
) -> NDArray[np.float32]:
    """Return a cached array, computing and storing it on a miss.

    Args:
        name: The cache directory.
        inputs: Everything that determines the result. Their digest is the key.
        compute: Computes the array.
    """
    import numpy as np

    path = get_directory(name) / f"{hash_chunks(inputs)}.npy"
    with suppress(OSError, ValueError, EOFError):
        values = np.asarray(np.load(path), dtype=np.float32)
        mark_used(path)
        return values
    values = compute()
    with suppress(OutputError), write_atomically(path) as temporary:  # The cache may be full.
        np.save(temporary, values)
    evict_entries(path)
    return values


def mark_used(entry: Path) -> None:
    """Move `entry` to the back of the eviction order."""
    with suppress(OSError):  # A cache may be read-only.
        os.utime(entry)


def evict_entries(newest: Path) -> None:
    """Delete the least recently used siblings of `newest` until all fit in MAX_BYTES."""
    with suppress(OSError):  # Another run may be doing the same.
        others = [p for p in newest.parent.iterdir() if p != newest and not p.name.startswith(".")]
        free_bytes = MAX_BYTES - _measure_size(newest)
        for entry in sorted(others, key=os.path.getmtime, reverse=True):
            if (free_bytes := free_bytes - _measure_size(entry)) < 0:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)


def _measure_size(entry: Path) -> int:
    return sum(map(os.path.getsize, entry.iterdir() if entry.is_dir() else [entry]))
