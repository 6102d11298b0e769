"""Discord messages in JSON, from DiscordChatExporter or the API."""

from collections.abc import Iterator
from typing import Any

from emocue.readers.chats.records import Record, build_record
from emocue.readers.json_nodes import get_label, get_objects, get_path

NAME = "Discord"
_SPEECH_TYPES = (None, "Default", "Reply", 0, 19)


def can_parse(root: Any) -> bool:
    if get_path(root, "guild") is not None:
        return get_path(root, "messages") is not None
    return None not in (get_path(root, 0, "channel_id"), get_path(root, 0, "author", "username"))


def iterate_records(root: Any) -> Iterator[Record]:
    messages = get_objects(root) if isinstance(root, list) else get_objects(root, "messages")
    for message in messages:
        if message.get("type") in _SPEECH_TYPES:
            author = message.get("author")
            speaker = get_label(author, "name") or get_label(author, "username")
            text = get_label(message, "content") or ""
            record = build_record("", speaker, text, message.get("timestamp"))
            yield record | {"id": get_label(message, "id") or ""}
