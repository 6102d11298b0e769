"""Formatting times, counts, explanations and users' text for display."""

import re

from emocue.analysis.ablations import find_deciding_modalities, find_label_changes
from emocue.core.conversation import Conversation
from emocue.core.prediction import Turn

MIN_CONFIDENCE = 0.5
"""A label with a lower probability is shown as uncertain: the others together are more probable."""

DISPLAY_NAMES = {"text": "words", "audio": "voice", "visual": "face", "context": "context"}
"""The name to show for each modality and each key of `Turn.without`."""
MODALITY_SYMBOLS = {"audio": "♪", "visual": "☺"}
"""The marker of a label that a modality decided."""

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def format_time(seconds: float) -> str:
    """Format `seconds` as 1:05, 2:01:05 or, from one day up, 3d 2:01."""
    minutes, second = divmod(int(abs(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    sign = "-" if seconds <= -1 else ""
    if days:
        return f"{sign}{days}d {hour}:{minute:02}"
    return f"{sign}{hour}:{minute:02}:{second:02}" if hour else f"{sign}{minute}:{second:02}"


def format_count(number: int, noun: str) -> str:
    """Return `number` followed by `noun`, in the plural unless the number is 1."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def format_single_line(text: str) -> str:
    """Collapse the white space in `text`, and escape its control characters."""
    line = " ".join(text.split())
    if line.isprintable():
        return line
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], line)


def escape_surrogates(text: str) -> str:
    """Replace the lone surrogates in `text`, which cannot be encoded, with backslash escapes."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def describe_conversation(conversation: Conversation) -> str:
    """Return the id and the source of `conversation`, for a message."""
    name = f"conversation {conversation.id!r}"
    return f"{name} of {conversation.source}" if conversation.source else name


def is_uncertain(turn: Turn) -> bool:
    """Return whether the confidence of `turn` is below `MIN_CONFIDENCE`."""
    return turn.confidence is not None and turn.confidence < MIN_CONFIDENCE


def describe_deciding_modalities(turn: Turn) -> str:
    """Return a sentence for each nonverbal modality that decided the label of `turn`."""
    changes = find_label_changes(turn)
    return " ".join(
        f"{symbol} The {DISPLAY_NAMES[name]} changed this from {changes[name]}."
        for name, symbol in MODALITY_SYMBOLS.items()
        if name in changes
    )


def describe_ablations(turn: Turn) -> str:
    """Return the label's probability under each ablation, with the top label where it differs.

    A recording's turns always have ablations. Unless `explain` added that of the context, `turn`
    is described only if the voice or the face decided its label.
    """
    if not (turn.emotion and turn.without):
        return ""
    if "context" not in turn.without and not find_deciding_modalities(turn):
        return ""
    changes = find_label_changes(turn)
    parts = (
        f"the {DISPLAY_NAMES.get(name, name)} {probabilities.get(turn.emotion, 0):.0%}"
        + (f" (reads as {changes[name]})" if name in changes else "")
        for name, probabilities in turn.without.items()
    )
    return f"{turn.emotion} without {', without '.join(parts)}"
