"""Writing files and directories whole or not at all."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from emocue.core.errors import OutputError

_STAGING_PREFIX = ".emocue-"
_LOCK_FILE = "lock"
_LOCKED_MARKER = "locked"


@contextmanager
def write_atomically(target: Path, mode: int | None = None) -> Iterator[Path]:
    """Yield a temporary path at which to build a file or directory, then move it to `target`.

    If the block raises, `target` is unchanged. If the process is killed, a hidden staging directory
    stays beside `target` until `target` is next written.

    Args:
        target: The destination. A symbolic link is followed, and a replaced file's permissions
            are kept.
        mode: The widest permission bits of the result, such as the `st_mode` of a private input.
            The group and others lose the bits that it lacks; no bit is added.

    Raises:
        OutputError: If writing fails with an OSError.
    """
    with _resolve_target(target) as resolved, _create_staging_directory(resolved) as staging:
        temporary, backup = staging / f"new{target.suffix}", staging / "old"
        try:
            yield temporary
            with suppress(OSError):  # There may be no file to replace, or no permissions to set.
                shutil.copymode(resolved, temporary)
            if mode is not None:
                with suppress(OSError):
                    search_bits = (mode & 0o044) >> 2 if temporary.is_dir() else 0
                    temporary.chmod(temporary.stat().st_mode & (mode | search_bits | 0o7700))
            if temporary.is_dir() and resolved.is_dir():
                resolved.rename(backup)
            temporary.replace(resolved)
        finally:
            if backup.exists() and not resolved.exists():
                backup.rename(resolved)


def check_writable(target: Path) -> None:
    """Raise OutputError if `write_atomically(target)` would fail. It leaves no file behind."""
    with _resolve_target(target) as resolved:
        with suppress(FileNotFoundError):
            resolved.stat()
        ancestor = next(filter(Path.exists, resolved.parents), resolved)
        Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=ancestor)).rmdir()


@contextmanager
def _resolve_target(target: Path) -> Iterator[Path]:
    try:
        yield Path(os.path.realpath(target))  # `resolve` raises no OSError for a loop of links.
    except OSError as error:
        raise OutputError(f"{target}: cannot be written: {error.strerror or error}.") from error


@contextmanager
def _create_staging_directory(target: Path) -> Iterator[Path]:
    """Yield a private directory beside `target`, locked for as long as this process uses it."""
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{_STAGING_PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}-"
    staging = Path(tempfile.mkdtemp(prefix=prefix, dir=target.parent))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        with suppress(OSError):  # Other processes ignore the directory until it has the marker.
            stack.enter_context(FileLock(staging / _LOCK_FILE, blocking=False))
            (staging / _LOCKED_MARKER).touch()
        yield staging
    # Only after success: a killed process's directory can hold the only copy of what it replaced.
    for marker in target.parent.glob(f"{prefix}*/{_LOCKED_MARKER}"):
        with suppress(OSError):  # filelock's Timeout is one.
            with FileLock(marker.with_name(_LOCK_FILE), blocking=False):
                pass
            shutil.rmtree(marker.parent)
