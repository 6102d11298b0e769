"""Reading action units from the per-frame CSV of OpenFace."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import InputError

ACTION_UNITS = tuple(
    f"AU{unit:02}_r" for unit in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
)
LOG_SUFFIX = "_of_details.txt"
_IDENTIFYING_COLUMNS = {"frame", "timestamp", "confidence", "success"}
_MOUTH_INDICES = [ACTION_UNITS.index("AU25_r"), ACTION_UNITS.index("AU26_r")]


@dataclass(frozen=True, slots=True)
class ActionUnitFrames:
    """Successfully tracked frames, sorted by time."""

    times: NDArray[np.float64]
    face_ids: NDArray[np.float64]
    intensities: NDArray[np.float64]
    """`[frames, len(ACTION_UNITS)]`"""

    def compute_mean(self, start: float, end: float) -> NDArray[np.float32] | None:
        """Return the mean intensities from `start` to `end` seconds, or None without a frame.

        Of several tracked faces, the one with the most mouth motion is used.
        """
        span = slice(*np.searchsorted(self.times, (start, end)))
        face_ids, intensities = self.face_ids[span], self.intensities[span]
        tracks = [intensities[face_ids == face_id] for face_id in np.unique(face_ids)]
        if not tracks:
            return None
        track = max(tracks, key=lambda t: np.abs(np.diff(t[:, _MOUTH_INDICES], axis=0)).sum())
        return np.asarray(track.mean(axis=0), np.float32)


def is_openface_file(path: Path) -> bool:
    """Return whether `path` is OpenFace's output for a video, with a row for each frame."""
    try:
        return path.is_file() and set(_read_header(path)[0]) >= _IDENTIFYING_COLUMNS
    except OSError:
        return False


def find_openface_file(recording: Path) -> Path | None:
    """Return the OpenFace CSV that has the directory and the stem of `recording`, if any."""
    path = recording.parent / f"{recording.stem}.csv"
    return path if is_openface_file(path) else None


def read_action_units(path: Path) -> ActionUnitFrames:
    """Read the OpenFace CSV at `path`.

    Raises:
        InputError: If it is another kind of file, lacks an action unit, or is truncated.
    """
    if not is_openface_file(path):
        raise InputError(f"{path}: it is not a per-frame CSV from OpenFace. Check the path.")
    names, separator = _read_header(path)
    if missing := [unit for unit in ACTION_UNITS if unit not in names]:
        raise InputError(f"{path}: it has no column {missing[0]}. Run OpenFace again with -aus.")
    # Older releases track one face, and have no face_id.
    columns = [
        "timestamp",
        "success",
        "face_id" if "face_id" in names else "success",
        *ACTION_UNITS,
    ]
    table = _read_columns(path, separator, [names.index(name) for name in columns])
    table = table[(table[:, 1] == 1) & np.isfinite(table).all(axis=1)]
    table = table[np.argsort(table[:, 0], kind="stable")]
    return ActionUnitFrames(table[:, 0].copy(), table[:, 2], table[:, 3:])


def _read_header(path: Path) -> tuple[list[str], str]:
    """Return the column names and their separator, which a spreadsheet may have changed."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline(1 << 16)
    separator = match[0] if (match := re.search("[,;\t]", line)) else ","
    return [name.strip(' "\n') for name in line.split(separator)], separator


def _read_columns(path: Path, separator: str, indices: list[int]) -> NDArray[np.float64]:
    """Read the columns at `indices`, without holding the other 700 in memory."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        next(file)
        line_number = 1

        def iterate_lines() -> Iterator[str]:
            nonlocal line_number
            for line in file:
                line_number += 1
                if line.strip():
                    yield line if separator == "," else line.replace(",", ".")

        lines = iterate_lines()
        if (first := next(lines, None)) is None:
            return np.zeros((0, len(indices)))
        try:
            return np.loadtxt(
                chain([first], lines), delimiter=separator, usecols=indices, quotechar='"', ndmin=2
            )
        except ValueError as error:
            raise InputError(
                f"{path}, line {line_number}: a number is missing or unreadable. If OpenFace was "
                "stopped early, delete that line."
            ) from error
