"""The part that chat logs in plain text share: a timestamped header starts each message."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from emocue.core.conversation import Conversation, Utterance
from emocue.readers import limits
from emocue.readers.dates import DATE, format_datetime, parse_datetimes
from emocue.readers.document import Document, quote_text
from emocue.readers.times import Times, parse_times


@dataclass(slots=True)
class Message:
    """A message's header, and its lines of text."""

    timestamp: str
    sender: str | None
    """None for a notice by the application."""
    lines: list[str]
    line_number: int = 0


def split_messages(
    document: Document, parse_header: Callable[[str], Message | None]
) -> list[Message]:
    """Split a log at its headers. Notices and the lines above the first header are dropped.

    Args:
        document: The log.
        parse_header: Returns the message that a line starts, or None for a continuation line.
    """
    messages: list[Message] = []
    lines: list[str] = []
    for number, line in document.iterate_lines():
        if not (message := parse_header(line)):
            lines.append(line.strip())
            continue
        message.line_number, lines = number, message.lines
        if message.sender:
            messages.append(message)
            limits.check_fragments(len(messages), document.name)
    return messages


def build_conversation(
    document: Document,
    messages: Iterable[Message],
    extract_text: Callable[[list[str]], str | None],
) -> list[Conversation]:
    """Return the messages as one conversation, with their dates as the `timestamp` column.

    Args:
        document: The log.
        messages: Its messages, in order.
        extract_text: Returns the text in a message's lines, or None if the message is no turn.
    """
    turns = [(m, text) for m in messages if (text := extract_text(m.lines)) is not None]
    timestamps = [message.timestamp for message, _ in turns]
    has_dates = bool(timestamps) and bool(re.match(DATE, timestamps[0]))
    if has_dates:
        times = Times(parse_datetimes(timestamps, document.name), is_absolute=True)
    else:
        times = parse_times(timestamps, document.name)
    starts = times.to_offsets()
    if None in starts:
        message, _ = turns[starts.index(None)]
        raise document.build_error(
            message.line_number,
            f"{quote_text(message.timestamp)} is not a valid date in the format of the other "
            "lines. Correct it.",
        )
    extras = ({"timestamp": format_datetime(s or 0)} if has_dates else {} for s in times.seconds)
    return document.build_conversation(
        Utterance(text, message.sender, start, extra=extra)
        for (message, text), start, extra in zip(turns, starts, extras, strict=True)
    )
