"""Parsing one line of a live conversation."""

import json
import re
from typing import Any

from emocue.core.errors import InputError
from emocue.readers import speakers
from emocue.readers.transcripts.plain_text import parse_transcript

_FIELDS: dict[str, Any] = {
    "text": str,
    "speaker": str | None,
    "audio": str | None,
    "start": int | float | None,
    "end": int | float | None,
}
_MAX_LABEL_LENGTH = 120
_TIME = re.compile(r"\d:\d\d")


def parse_live_line(line: str) -> dict[str, Any]:
    """Return the arguments of `Live.push` for a `line` of text, `Name: text` or a JSON object."""
    if is_json(line):
        return _parse_json_line(line)
    if timed_turn := _parse_timed_line(line):
        return timed_turn
    prefix = speakers.split_colon_prefix(line)
    if prefix and speakers.select_speakers([prefix[0]], is_expected=True):
        return {"speaker": prefix[0], "text": prefix[1]}
    return {"text": line}


def is_json(line: str) -> bool:
    """Return whether `line` starts a JSON object, unlike a text such as "{laughs} Yes"."""
    return bool(re.match(r'\{\s*["}]', line))


def _parse_timed_line(line: str) -> dict[str, Any] | None:
    """Parse a line whose label has a time and a name, as in "[00:12] Ann: text"."""
    label, _, text = line.partition(": ")
    if not (text and _TIME.search(label) and len(label) <= _MAX_LABEL_LENGTH):
        return None
    match parse_transcript([f"{label}: ..."], "The line"):
        case [turn] if turn.speaker and turn.start is not None and turn.text == "...":
            # A lone date or time of day has no origin, so it is parsed as offset 0.
            is_absolute = not turn.start and re.search("[1-9]", label.replace(turn.speaker, ""))
            times = {} if is_absolute else {"start": turn.start, "end": turn.end}
            return {"speaker": turn.speaker, "text": text.strip(), **times}
    return None


def _parse_json_line(line: str) -> dict[str, Any]:
    try:
        turn: dict[str, Any] = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError("The line starts like a JSON object, but is not one.") from error
    for key, value in turn.items():
        if not isinstance(value, _FIELDS.get(key, ())):
            raise InputError(
                f"The line's '{key}' is unknown or of the wrong type. Give text, speaker and audio "
                "as strings, and start and end as seconds."
            )
    return turn
