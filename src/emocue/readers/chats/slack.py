"""Slack's channel exports and `conversations.history` responses."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from emocue.readers.archives import Archive
from emocue.readers.chats.records import Record, build_record
from emocue.readers.json_nodes import Node, get_label, get_objects, get_path, parse_seconds

NAME = "Slack"
_SPEECH_SUBTYPES = (None, "bot_message", "file_share", "me_message", "thread_broadcast")
_REFERENCE = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_DAY_FILE = re.compile(r".+/\d{4}-\d\d-\d\d\.json")


def can_parse(root: Any) -> bool:
    first = get_path(root, 0) or get_path(root, "messages", 0)
    return get_path(first, "type") == "message" and get_path(first, "ts") is not None


def iterate_records(root: Any) -> Iterator[Record]:
    messages = get_objects(root) if isinstance(root, list) else get_objects(root, "messages")
    profiles = [(user, user.get("profile"), "id") for user in get_objects(root, "users")]
    profiles += [(message, message.get("user_profile"), "user") for message in messages]
    names = {
        user_id: name
        for node, profile, key in profiles
        if (user_id := get_label(node, key)) and (name := _get_name(profile))
    }
    for message in sorted(messages, key=lambda message: parse_seconds(message.get("ts")) or 0):
        if message.get("subtype") in _SPEECH_SUBTYPES:
            user_id = get_label(message, "user") or get_label(message, "bot_id") or ""
            name = names.get(user_id) or _get_name(message.get("bot_profile"))
            text = _convert_markup(get_label(message, "text") or "", names)
            speaker = name or get_label(message, "username") or user_id
            yield build_record("", speaker, text, parse_seconds(message.get("ts")))


def is_export(members: Sequence[str]) -> bool:
    """Return whether the `members` of a zip file are those of a workspace export."""
    has_users = any(PurePosixPath(member).name == "users.json" for member in members)
    return has_users and any(map(_DAY_FILE.fullmatch, members))


def merge_channels(archive: Archive, members: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yield a name and a JSON document for each channel among the `members` of `archive`."""
    users = archive.read_member(next(m for m in members if PurePosixPath(m).name == "users.json"))
    channels: dict[str, list[str]] = defaultdict(list)
    for member in filter(_DAY_FILE.fullmatch, members):
        channels[member.rpartition("/")[0]].append(member)
    for channel, days in channels.items():
        arrays = (archive.read_member(day).strip()[1:-1].strip() for day in days)
        messages = b",".join(filter(None, arrays))
        yield f"{channel}.json", b'{"messages": [%s], "users": %s}' % (messages, users)


def _get_name(profile: Node | None) -> str | None:
    labels = (get_label(profile, key) for key in ("real_name", "display_name", "name"))
    return next(filter(None, labels), None)


def _convert_markup(text: str, names: Mapping[str, str]) -> str:
    """Replace mentions and links with the text that Slack displays."""

    def convert_reference(match: re.Match[str]) -> str:
        target, label = match.groups()
        if target.startswith("@"):
            return f"@{names.get(target[1:]) or label or target[1:]}"
        return (
            f"#{label}"
            if label and target.startswith("#")
            else label or target.replace("!", "@", 1)
        )

    text = _REFERENCE.sub(convert_reference, text)
    return re.sub(r"&(?:amp|lt|gt);", lambda match: html.unescape(match[0]), text)
