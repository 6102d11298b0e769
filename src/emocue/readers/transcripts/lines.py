"""The lines of a plain-text transcript, without formatting."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from emocue.readers import limits
from emocue.text.segmentation import has_final_punctuation

_RULE = re.compile(r"(?:[-=_*~—] ?){3,}")
_MARKDOWN_HEADING = re.compile(r"#{1,6} +")
_MARKDOWN_EMPHASIS = re.compile(r"(?<![\w*])(\*\*|__)(?=[^\s*_])([^*]{1,100}?)\1(?![*_])")
_MARKDOWN_ESCAPE = re.compile(r"\\([-!.#+*_\[\]()])")
_SPOKEN_TIME = re.compile(r"(?:\d{1,2} (?:hours?|minutes?|seconds?) ?){1,3}(\d[\d:]{3,7})?$")
"""The screen reader's form of a timestamp, which is copied with a transcript from Teams."""
_LINE_NUMBER = re.compile(r"(\d{1,6})[.)]?(?:\s+|$)")
_MIN_NUMBERED_SHARE = 0.7
_MIN_WRAPPED_LENGTH = 60
"""A line of more characters than this may have been wrapped."""


@dataclass(slots=True, eq=False)
class Line:
    """A non-blank line. A layout fills in the name and the times."""

    content: str
    follows_blank: bool
    follows_rule: bool
    is_heading: bool
    text: str = ""
    """The content without the name and the times."""
    name: str | None = None
    start: str = ""
    end: str = ""

    @property
    def is_long(self) -> bool:
        return len(self.content) > _MIN_WRAPPED_LENGTH

    @property
    def is_punctuated(self) -> bool:
        return has_final_punctuation(self.text)


def build_lines(texts: Iterable[str], name: str) -> list[Line]:
    """Return the non-blank lines without Markdown markup, horizontal rules and line numbers.

    Args:
        texts: The raw lines.
        name: The input's name, for the error at the size limit.
    """
    lines: list[Line] = []
    follows_blank, follows_rule = True, False
    for text in map(str.strip, texts):
        if not text or _RULE.fullmatch(text):
            follows_blank, follows_rule = True, follows_rule or bool(text)
            continue
        if heading := text[0] == "#" and _MARKDOWN_HEADING.match(text):
            text = text[heading.end() :].partition(" {#")[0]
        if "\\" in text:
            text = _MARKDOWN_ESCAPE.sub(r"\1", text)
        if "**" in text or "__" in text:
            text = _MARKDOWN_EMPHASIS.sub(r"\2", text)
        lines.append(Line(text, follows_blank, follows_rule, bool(heading), text))
        limits.check_fragments(len(lines), name)
        follows_blank = follows_rule = False
    return _strip_line_numbers(_strip_spoken_times(lines))


def _strip_spoken_times(lines: list[Line]) -> list[Line]:
    """Reduce "0 minutes 4 seconds0:04" to "0:04", and drop "Ann 0 minutes 4 seconds"."""
    if not any((match := _SPOKEN_TIME.match(line.content)) and match[1] for line in lines[:20]):
        return lines
    for line in lines:
        if match := _SPOKEN_TIME.search(line.content[-50:]):
            line.content = line.text = match[1] or ""
    return [line for line in lines if line.content]


def _strip_line_numbers(lines: list[Line]) -> list[Line]:
    """Remove consecutive numbers at the start of most lines, as in a deposition."""
    sample = lines[:100]
    numbers = [int(match[1]) for line in sample if (match := _LINE_NUMBER.match(line.content))]
    increments = sum(b == a + 1 for a, b in pairwise(numbers))
    if increments < max(2, _MIN_NUMBERED_SHARE * (len(sample) - 1)):
        return lines
    for line in lines:
        if match := _LINE_NUMBER.match(line.content):
            line.content = line.text = line.content[match.end() :]
    return [line for line in lines if line.content]
