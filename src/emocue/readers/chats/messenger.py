"""The JSON exports of Facebook Messenger and Instagram."""

import re
from collections.abc import Iterator
from typing import Any

from emocue.readers.chats.records import Record, build_record
from emocue.readers.json_nodes import Node, get_objects, get_path, parse_seconds

NAME = "Messenger or Instagram"
_NOTICE_TYPES = ("Call", "Subscribe", "Unsubscribe")
_NOTICE = re.compile(
    r"(?:.{1,80} r|R)eacted \S{1,20} to your message|(?:.{1,80} l|L)iked a message"
    r"|You are now connected on Messenger\.?"
)
_ATTACHMENT = re.compile(r".{1,80} sent an attachment\.")


def can_parse(root: Any) -> bool:
    first = get_path(root, "messages", 0)
    if get_path(root, "threadName") is not None:
        return get_path(first, "senderName") is not None
    return get_path(first, "sender_name") is not None and "timestamp_ms" in first


def iterate_records(root: Any) -> Iterator[Record]:
    messages = get_objects(root, "messages")
    if _get_seconds(messages[0]) >= _get_seconds(messages[-1]):  # The newest is usually first.
        messages = messages[::-1]
    for message in sorted(messages, key=_get_seconds):
        content = message.get("content", message.get("text"))
        text = _repair_encoding(content).strip() if isinstance(content, str) else ""
        is_unsent = message.get("is_unsent") or message.get("isUnsent")
        is_notice = message.get("type") in _NOTICE_TYPES or "call_duration" in message
        if not (is_unsent or is_notice or _NOTICE.fullmatch(text)):
            sender = str(message.get("sender_name", message.get("senderName")) or "")
            text = "" if _ATTACHMENT.fullmatch(text) else text
            yield build_record("", _repair_encoding(sender), text, _get_seconds(message))


def _get_seconds(message: Node) -> float:
    return parse_seconds(message.get("timestamp_ms", message.get("timestamp")), 1000) or 0.0


def _repair_encoding(text: str) -> str:
    """Meta escapes each UTF-8 byte as a code point of its own."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
