"""Telegram's JSON export of one chat or of a whole account."""

from collections.abc import Iterator
from typing import Any

from emocue.readers.chats.records import Record, build_record, make_unique
from emocue.readers.json_nodes import get_label, get_objects, get_path, join_text_parts

NAME = "Telegram"


def can_parse(root: Any) -> bool:
    first = get_path(root, "messages", 0)
    is_chat = get_path(first, "type") in ("message", "service") and "date" in first
    return is_chat or get_path(root, "chats", "list") is not None


def iterate_records(root: Any) -> Iterator[Record]:
    chats = get_objects(root, "chats", "list") + get_objects(root, "left_chats", "list")
    used: dict[str, int] = {}
    for chat in chats or [root]:
        name = make_unique(get_label(chat, "name") or get_label(chat, "id") or "chat", used)
        for message in get_objects(chat, "messages"):
            if message.get("type") != "service":
                speaker = get_label(message, "from") or get_label(message, "from_id")
                text = join_text_parts(message.get("text")) or get_label(message, "sticker_emoji")
                record = build_record(
                    name if chats else "", speaker, text or "", message.get("date")
                )
                yield record | {"id": get_label(message, "id") or ""}
