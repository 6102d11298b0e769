"""WebVTT subtitles, with the emotion on each cue."""

import html
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from emocue.core.errors import warn
from emocue.core.prediction import Turn
from emocue.writers.formatting import describe_conversation, format_single_line, is_uncertain
from emocue.writers.rows import Group, peek_multiple
from emocue.writers.spans import list_timed_turns


def write(groups: Iterable[Group], stream: TextIO, output_directory: Path | None) -> None:
    """Write a cue for each timed turn. The parameters are those of `writers.Format.write`."""
    has_multiple, predictions = peek_multiple(p for group in groups for p in group)
    stream.write("WEBVTT\n")
    for prediction in predictions:
        if has_multiple:
            stream.write(f"\nNOTE {_escape_text(describe_conversation(prediction.conversation))}\n")
        stream.writelines(_format_cue(turn, *span) for span, turn in list_timed_turns(prediction))
    if has_multiple:
        warn(
            "The subtitles hold several conversations, whose cues a player would interleave. "
            "Write a .vtt file for each recording."
        )


def _format_cue(turn: Turn, start: float, end: float) -> str:
    start_ms = max(round(start * 1000), 0)
    end_ms = max(round(end * 1000), start_ms + 1)
    voice = f"<v {_escape_text(turn.speaker)}>" if turn.speaker else ""
    label = ""
    if turn.emotion:
        class_name = re.sub(r"\W", "_", turn.emotion)
        marker = "?" if is_uncertain(turn) else ""
        label = f"<c.emotion.{class_name}>[{_escape_text(turn.emotion)}{marker}]</c> "
    payload = f"{voice}{label}{_escape_text(turn.text)}".rstrip()
    return f"\n{_format_timestamp(start_ms)} --> {_format_timestamp(end_ms)}\n{payload}\n"


def _format_timestamp(total_milliseconds: int) -> str:
    seconds, milliseconds = divmod(total_milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"


def _escape_text(text: str) -> str:
    """Escape markup and join the lines, because a blank line would end the cue."""
    return html.escape(format_single_line(text), quote=False)
