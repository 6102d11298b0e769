"""The table rows into which the JSON exports of messaging apps are converted."""

from datetime import UTC, datetime
from typing import Any

from emocue.readers.json_nodes import ShapeError

type Record = dict[str, str]


def build_record(conversation: str, speaker: Any, text: str, timestamp: Any) -> Record:
    """Return one message as a row.

    Args:
        conversation: The chat's id, or "" if the file holds one chat.
        speaker: The sender's name, or None.
        text: The message.
        timestamp: Unix seconds, an ISO 8601 string, or None.
    """
    if isinstance(timestamp, int | float):
        try:
            timestamp = datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")
        except (OverflowError, OSError, ValueError) as error:
            raise ShapeError("a message's time is out of range") from error
    return {
        "conversation": conversation,
        "speaker": speaker if isinstance(speaker, str) else "",
        "timestamp": timestamp if isinstance(timestamp, str) else "",
        "text": text,
    }


def make_unique(name: str, used: dict[str, int]) -> str:
    """Return `name`, numbered if it is already among the `used` names, and count it there."""
    used[name] = used.get(name, 0) + 1
    return name if used[name] == 1 else f"{name} ({used[name]})"
