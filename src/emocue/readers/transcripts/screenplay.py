"""Screenplays and Fountain files: a character cue in capitals above each speech."""

import re
from collections.abc import Iterator, Sequence

from emocue.core.conversation import Conversation, Utterance
from emocue.readers.document import Document
from emocue.readers.transcripts.lines import Line, build_lines

SUFFIXES = (".fountain",)
_SCENE_HEADING = re.compile(r"(?:\d+\w?\.?\s+)?(?:INT|EXT|INT\./EXT|I/E)[./] ?\S")
_TRANSITION = re.compile(
    r".*\bTO:|FADE (?:IN|OUT|TO BLACK)\W*|\(?(?:CONTINUED|MORE)\)?:?|THE END\.?"
)
_CHARACTER_CUE = re.compile(r"([^\W\d][^():!?,]{0,40}?)\s*((?:\([^()]{1,30}\)\s*)*)\^?")
_EXTENSION = re.compile(r"\((?:V\.?O\.?|O\.?[SC]\.?|CONT['’]D)\)", re.IGNORECASE)


def can_parse(document: Document) -> bool:
    cues = [line for line in document.head if _parse_cue(line)]
    has_markers = any(map(_SCENE_HEADING.match, document.head)) or any(map(_EXTENSION.search, cues))
    colon_count = sum(bool(re.match(r"[^:]{1,30}: ", line)) for line in document.head)
    return has_markers and len(cues) > max(1, colon_count)


def parse_document(document: Document) -> list[Conversation]:
    lines = build_lines((line for _, line in document.iterate_lines()), document.name)
    return document.build_conversation(
        Utterance(" ".join(parts), name) for name, parts in list(_group_speeches(lines)) if parts
    )


def _parse_cue(content: str) -> str | None:
    """Return the character's name without its extensions, if `content` is a cue."""
    match = _CHARACTER_CUE.fullmatch(content)
    is_cue = match and match[1].isupper() and not _is_direction(content)
    return match[1] if match and is_cue and not re.search(r"\w{3}\.$", match[1]) else None


def _is_direction(content: str) -> bool:
    return bool(_SCENE_HEADING.match(content) or _TRANSITION.fullmatch(content))


def _group_speeches(lines: Sequence[Line]) -> Iterator[tuple[str, list[str]]]:
    """Yield each cue with its lines. Action lines and parentheticals are not speech."""
    is_compact = any(not line.follows_blank for line in lines)
    parts: list[str] | None = None
    for line, below in zip(lines, [*lines[1:], None], strict=True):
        has_speech_below = below is not None and not (is_compact and below.follows_blank)
        if has_speech_below and parts != [] and (name := _parse_cue(line.content)):
            yield name, (parts := [])
        elif _is_direction(line.content) or (parts and line.follows_blank):
            parts = None
        elif parts is not None and not (line.content[0] == "(" and line.content[-1] == ")"):
            parts.append(line.content)
