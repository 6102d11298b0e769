"""ChatGPT's `conversations.json`, in which each conversation is a tree of edits."""

from collections.abc import Iterator
from typing import Any

from emocue.readers.chats.records import Record, build_record, make_unique
from emocue.readers.json_nodes import Node, ShapeError, get_label, get_objects, get_path

NAME = "ChatGPT"


def can_parse(root: Any) -> bool:
    return isinstance(get_path(get_path(root, 0) or root, "mapping"), dict)


def iterate_records(root: Any) -> Iterator[Record]:
    used: dict[str, int] = {}
    for chat in get_objects(root) if isinstance(root, list) else [root]:
        labels = (get_label(chat, key) for key in ("conversation_id", "id", "title"))
        name = make_unique(next(filter(None, labels), "chat"), used)
        for message in _trace_branch(chat):
            role, parts = get_path(message, "author", "role"), get_path(message, "content", "parts")
            is_hidden = get_path(message, "metadata", "is_visually_hidden_from_conversation")
            is_tool_call = message.get("recipient") not in (None, "all")
            if role not in ("system", "tool") and isinstance(parts, list):
                texts = (p if isinstance(p, str) else get_label(p, "text") for p in parts)
                text = "\n".join(filter(None, texts))
                if text and not is_hidden and not is_tool_call:
                    yield build_record(name, role, text, message.get("create_time"))


def _trace_branch(chat: Node) -> list[Node]:
    """Return the messages from the root to `current_node`, without the discarded branches."""
    mapping = chat.get("mapping")
    if not isinstance(mapping, dict):
        raise ShapeError("a conversation has no 'mapping'")
    branch: dict[str, Any] = {}
    key = get_label(chat, "current_node") or next(reversed(mapping), None)
    while key in mapping and key is not None and key not in branch:
        branch[key] = get_path(mapping[key], "message")
        key = get_label(mapping[key], "parent")
    return [message for message in reversed(branch.values()) if isinstance(message, dict)]
