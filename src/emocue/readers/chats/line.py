"""LINE's chat history: a heading for each day, then `time<TAB>sender<TAB>text` lines."""

import re
from itertools import pairwise

from emocue.core.conversation import Conversation
from emocue.readers.chats.text_log import Message, build_conversation, split_messages
from emocue.readers.dates import DATE, TIME_OF_DAY
from emocue.readers.document import Document

SUFFIXES = ()
_WEEKDAY = r"[^\W\d]{1,12}\.?"
_DAY_HEADING = re.compile(
    rf"(?P<before>{_WEEKDAY},? )?(?P<date>{DATE})(?P<after>,? ?[(（]?{_WEEKDAY}[)）]?)?"
)
_HEADER = re.compile(rf"(?P<time>{TIME_OF_DAY})\t(?:(?P<sender>[^\t]*)\t)?")
_ATTACHMENT = re.compile(r"\[[^\W\d][\w ]{0,20}\]")


def can_parse(document: Document) -> bool:
    """A date without a weekday is more often the title of a transcript whose times are offsets."""
    return any(
        (heading["before"] or heading["after"] or "LINE" in document.head[0])
        and _HEADER.match(line)
        for above, line in pairwise(document.head[:5])
        if (heading := _DAY_HEADING.fullmatch(above))
    ) and any((header := _HEADER.match(line)) and header["sender"] for line in document.head)


def parse_document(document: Document) -> list[Conversation]:
    date, follows_blank = "", True

    def parse_header(line: str) -> Message | None:
        nonlocal date, follows_blank
        heading = _DAY_HEADING.fullmatch(line.strip()) if follows_blank or not date else None
        follows_blank = not line.strip()
        if heading:
            date = heading["date"]
            return Message(date, None, [])
        if header := _HEADER.match(line):
            text = line[header.end() :].strip()
            return Message(f"{date} {header['time']}", header["sender"], [text])
        return None

    return build_conversation(document, split_messages(document, parse_header), _extract_text)


def _extract_text(lines: list[str]) -> str:
    """A message of several lines is quoted as in CSV. An attachment is a turn without text."""
    text = "\n".join(lines).strip()
    if "\n" in text and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"')
    return "" if _ATTACHMENT.fullmatch(text) else text
