"""Listing the transcripts and recordings in a directory tree."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from emocue.readers import formats, recordings

_SUFFIXES = recordings.SUFFIXES | formats.SUFFIXES
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")
"""Dot files, Office's lock files, and the metadata in macOS archives."""


@dataclass(slots=True)
class Listing:
    """Every entry of a directory tree."""

    files: list[Path] = field(default_factory=list)
    """Those with the suffix of a transcript or a recording, sorted."""
    skipped: dict[Path, str] = field(default_factory=dict)
    """The other entries, each with a reason that continues a sentence after its path."""
    errors: list[str] = field(default_factory=list)
    """A message for each directory that cannot be read."""


def list_directory(root: Path) -> Listing:
    """List `root` recursively. Links to directories are reported, and are not followed."""
    listing = Listing()

    def record_error(error: OSError) -> None:
        listing.errors.append(
            f"The directory {error.filename} cannot be read: {error.strerror}. "
            "Check its permissions."
        )

    for parent, directories, names in os.walk(root, onerror=record_error):
        for name in names:
            path = Path(parent, name)
            if name.startswith(_HIDDEN_PREFIXES):
                listing.skipped[path] = "is hidden"
            elif path.suffix.lower() in _SUFFIXES:
                listing.files.append(path)
            else:
                listing.skipped[path] = (
                    "has no suffix of a transcript or a recording; name it as an input to read it"
                )
        for name in directories.copy():
            path = Path(parent, name)
            if name.startswith(_HIDDEN_PREFIXES):
                directories.remove(name)
                if not (name.startswith(".emocue-") or name.endswith(".resume")):  # Our own state.
                    listing.skipped[path] = "is hidden"
            elif os.path.islink(path):  # noqa: PTH114
                listing.skipped[path] = "is a link to a directory; name it as an input to read it"
    listing.files.sort()
    return listing
