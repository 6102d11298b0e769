"""Files that other tools write beside a recording, which belong to it and are no transcripts."""

from pathlib import Path

from emocue.vision.openface import LOG_SUFFIX, find_openface_file, is_openface_file


def is_companion_file(path: Path) -> bool:
    """Return whether `path` holds another tool's measurements of a recording, or its log."""
    return path.name.endswith(LOG_SUFFIX) or (
        path.suffix.lower() == ".csv" and is_openface_file(path)
    )


def find_companion_files(recording: Path) -> list[Path]:
    """Return the existing files beside `recording` that feature extraction reads with it."""
    return [path] if (path := find_openface_file(recording)) else []
