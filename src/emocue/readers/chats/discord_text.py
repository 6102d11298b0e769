"""The plain-text export of DiscordChatExporter."""

import re
from itertools import takewhile

from emocue.core.conversation import Conversation
from emocue.readers.chats.text_log import Message, build_conversation, split_messages
from emocue.readers.dates import DATE, TIME_OF_DAY
from emocue.readers.document import Document

SUFFIXES = ()
_HEADER = re.compile(
    rf"\[(?P<time>{DATE},? {TIME_OF_DAY})\] (?P<name>[^:]{{1,80}}?)(?: \(pinned\))?"
)
_TRAILER = re.compile(r"\{(?:Attachments|Embed|Reactions|Stickers|Forwarded Message)\}|={20,}")
"""Starts the part of a message that is not its text, or the file's footer."""
_NOTICE = re.compile(
    r"(?:Pinned a message|Joined the server|Started a (?:thread|call that lasted .{1,40})"
    r"|Changed the channel (?:name|icon).{0,100}|(?:Added|Removed) a recipient|Left the group)\.?"
)


def can_parse(document: Document) -> bool:
    head = document.head
    if head[0].startswith("====") and any(line.startswith("Channel:") for line in head[:4]):
        return True
    return (
        len(head) > 1
        and bool(_HEADER.fullmatch(head[0]))
        and not head[1].startswith(("[", "\u200e"))
    )


def parse_document(document: Document) -> list[Conversation]:
    return build_conversation(document, split_messages(document, _parse_header), _extract_text)


def _parse_header(line: str) -> Message | None:
    match = _HEADER.fullmatch(line.rstrip())
    return match and Message(match["time"], match["name"], [])


def _extract_text(lines: list[str]) -> str | None:
    text = "\n".join(takewhile(lambda line: not _TRAILER.fullmatch(line), lines)).strip()
    return None if _NOTICE.fullmatch(text) else text
