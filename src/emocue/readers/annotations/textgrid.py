"""Praat's TextGrid, in its long and short text forms."""

import re

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.readers.annotations import tiers
from emocue.readers.document import Document
from emocue.text.segmentation import Fragment

SUFFIXES = (".textgrid",)
# The long form is the short form with keys, so only strings and free-standing numbers are tokens.
_TOKEN = re.compile(
    r'"(?P<string>(?:[^"]++|"")*+)"|![^\r\n]*'
    r"|(?<![^\s=])(?P<number>-?\d{1,15}(?:\.\d*+)?(?:[eE][-+]?\d\d?)?)(?!\S)"
)


def can_parse(document: Document) -> bool:
    return document.head[0].startswith('File type = "ooTextFile')


def parse_document(document: Document) -> list[Conversation]:
    parsed = read_tiers(document)
    return tiers.build_conversation(document, parsed, is_result=tiers.has_speaker_pair(parsed))


def read_tiers(document: Document) -> list[tiers.Tier]:
    """Return every tier of `document`, with its empty intervals."""
    tokens = (token for token in _TOKEN.finditer(document.text) if token.lastgroup)

    def read_token(kind: str) -> str:
        token = next(tokens, None)
        if token is None or token.lastgroup != kind:
            raise document.build_error(
                document.text.count("\n", 0, token.start() if token else None) + 1,
                f"a {kind} is missing, so the TextGrid is truncated or damaged. Save it again "
                "from Praat as a text file.",
            )
        return token[kind]

    def read_number() -> float:
        return float(read_token("number"))

    def read_string() -> str:
        return read_token("string").replace('""', '"')

    if not can_parse(document) or (read_string(), read_string())[1] != "TextGrid":
        raise InputError(f"{document.name} is not a TextGrid. Save one from Praat as a text file.")
    read_number(), read_number()
    parsed = []
    for _ in range(int(read_number())):
        kind, name = read_string(), read_string()
        read_number(), read_number()
        intervals = []
        for _ in range(int(read_number())):
            if kind == "IntervalTier":
                start, end = read_number(), read_number()
                intervals.append(Fragment(read_string(), start, end))
            else:
                time = read_number()
                intervals.append(Fragment(read_string(), time, time))
        parsed.append(tiers.Tier(name, intervals, is_point_tier=kind != "IntervalTier"))
    return parsed
