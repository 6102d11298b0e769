"""The chat logs that Zoom and Webex save from a meeting."""

import re

from emocue.core.conversation import Conversation
from emocue.readers.chats.text_log import Message, build_conversation, split_messages
from emocue.readers.dates import DATE, TIME_OF_DAY
from emocue.readers.document import Document

SUFFIXES = ()
_TIMESTAMP = rf"(?P<time>(?:{DATE},?\s{{1,4}})?{TIME_OF_DAY})"
_HEADER = re.compile(
    rf"{_TIMESTAMP}\s{{1,9}}(?i:from|von|de|da|van)\s{{1,3}}(?P<name>[^:]{{1,100}}?)"
    r"(?:\s{1,3}(?:[Tt]o|[Aa]n|à|a|para|aan)\s[^:]{1,120})?\s?:(?P<text>.*)"
)
_CLOUD_HEADER = re.compile(r"(?P<time>\d\d:\d\d:\d\d)\t(?P<name>[^:\t]{1,100}):\t(?P<text>.*)")
_QUOTE = r'["“„«].{0,300}["”“»]'
_REPLY = re.compile(rf"(?:Replying to|Antwort auf|Répondre à|Respondiendo a) {_QUOTE}:?", re.DOTALL)
_REACTION = re.compile(
    rf"(?:Reacted to|A réagi à|Reaccionó a) {_QUOTE} (?:with|avec|con) \S{{1,20}}"
    rf"|Removed an? \S{{1,20}} reaction from {_QUOTE}|Hat auf {_QUOTE} mit \S{{1,20}} reagiert\.?",
    re.DOTALL,
)
_MAX_QUOTE_LINES = 4


def can_parse(document: Document) -> bool:
    first = _HEADER.match(document.head[0])
    # "De" and "Von" also start surnames, so they count only with an indented or absent text.
    is_sender = first and (re.search(r"\s[Ff]rom\s", first[0]) or not first["text"].strip())
    return bool(is_sender or _CLOUD_HEADER.match(document.head[0]))


def parse_document(document: Document) -> list[Conversation]:
    return build_conversation(document, split_messages(document, _parse_header), _extract_text)


def _parse_header(line: str) -> Message | None:
    """An indented line is part of a message, even if it quotes a header."""
    match = _HEADER.match(line) or _CLOUD_HEADER.match(line)
    return match and Message(match["time"], match["name"].strip(), [match["text"].strip()])


def _extract_text(lines: list[str]) -> str | None:
    """Drop reactions, and the quotation of another message that starts a reply."""
    lines = list(filter(None, lines))
    if _REACTION.fullmatch("\n".join(lines)):
        return None
    for count in range(1, min(len(lines), _MAX_QUOTE_LINES) + 1):
        if _REPLY.fullmatch("\n".join(lines[:count])):
            return "\n".join(lines[count:])
    return "\n".join(lines)
