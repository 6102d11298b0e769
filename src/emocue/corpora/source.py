"""The input of every corpus loader."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from emocue.core.errors import InputError


@dataclass(frozen=True, slots=True)
class Source:
    """A file or directory, with the caller's options for reading it."""

    path: Path
    columns: Mapping[str, str] | None = None
    layout: str | None = None
    depth: int = 3
    """The maximum depth of its files, since archives unpack into subdirectories."""

    def find(self, pattern: str) -> list[Path]:
        """Return the shallowest matches of a glob `pattern`, without macOS's `._` stubs."""
        for depth in range(self.depth + 1):
            matches = self.path.glob("*/" * depth + pattern)
            if found := sorted(path for path in matches if not self._is_hidden(path)):
                return found
        return []

    def find_one(self, pattern: str) -> Path | None:
        """Return the first result of `find` for `pattern`, or None."""
        return next(iter(self.find(pattern)), None)

    def head(self) -> bytes:
        """Return the first bytes of the file; none for a directory."""
        if not self.path.is_file():
            return b""
        with self.path.open("rb") as file:
            return file.read(1024)

    def has_columns(self, *names: str) -> bool:
        """Return whether the file's first line contains all `names`."""
        header = self.head().partition(b"\n")[0]
        return all(name.encode() in header for name in names)

    def _is_hidden(self, path: Path) -> bool:
        return any(part.startswith((".", "__MACOSX")) for part in path.relative_to(self.path).parts)


def build_damage_error(path: Path | str, location: str, problem: str) -> InputError:
    """Return the error for a `problem` at a `location` in the corpus file at `path`."""
    return InputError(f"{path}, {location}: {problem}. Restore the file from the corpus's archive.")
