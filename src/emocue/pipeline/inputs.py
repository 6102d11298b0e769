"""Expanding paths into calls, without the files that are results or belong to a recording."""

import re
from collections.abc import Iterable
from pathlib import Path

from emocue.core.errors import EmocueError, InputError, warn
from emocue.infra.results import is_unedited_result
from emocue.readers.discovery import Call, Discovery, discover_calls
from emocue.readers.formats import read
from emocue.readers.table_files import read_rows

IS_RESULT = "is a result of emocue; name it as an input to label it again"

_RESULT_COLUMNS = frozenset(["emotion", "confidence", "shift_probability"])
_TEXT_RESULT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".vtt")
_BINARY_TABLE_SUFFIXES = (".xlsx", ".parquet")
_ANNOTATION_SUFFIXES = (".eaf", ".textgrid")
_RESULT_SUFFIXES = _TEXT_RESULT_SUFFIXES + _BINARY_TABLE_SUFFIXES + _ANNOTATION_SUFFIXES
_HEAD_BYTES = 1 << 16


def discover_inputs(paths: Iterable[str | Path]) -> Discovery:
    """Return the calls that files and directories contain, and the files that are not labelled."""
    return discover_calls(paths, _explain_exclusion)


def expand_path(path: str | Path) -> list[Call]:
    """Return the calls of one file or directory, and warn of the files that are skipped."""
    discovery = discover_inputs([path])
    if discovery.errors:
        raise InputError(discovery.errors[0])
    warn_skipped(discovery.describe_skipped())
    return discovery.calls


def warn_skipped(messages: list[str]) -> None:
    """Emit one warning for the messages of `Discovery.describe_skipped`, if there are any."""
    if messages:
        warn("\n  ".join(["These files are not labelled:", *messages]))


def _explain_exclusion(path: Path) -> str | None:
    from emocue.vision.companions import is_companion_file

    if is_companion_file(path):
        return "holds face measurements for a recording"
    return IS_RESULT if _is_result(path) else None


def _is_result(path: Path) -> bool:
    """An edited text result is recognized by its start, since the file may be large."""
    suffix = path.suffix.lower()
    if suffix not in _RESULT_SUFFIXES or not path.is_file():
        return False
    if is_unedited_result(path):
        return True
    try:
        if suffix in _BINARY_TABLE_SUFFIXES:
            return _RESULT_COLUMNS.issubset(read_rows(path)[0])
        if suffix in _ANNOTATION_SUFFIXES:
            return read(path)[0].label_origin != "input"
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).decode(errors="replace")
    except OSError, EmocueError, LookupError:
        return False
    if suffix == ".vtt":
        return "<c.emotion." in head
    return _RESULT_COLUMNS.issubset(re.findall(r"\w+", head.partition("\n")[0]))
