"""TalkBank's CHAT format."""

import re
from collections.abc import Iterator
from itertools import islice

from emocue.core.conversation import Conversation, Utterance
from emocue.readers import limits
from emocue.readers.document import Document

SUFFIXES = (".cha",)
_MAIN_LINE = re.compile(r"\*([^:]{1,60}):(.*)")
_BULLET = re.compile(r'[\x15•](?:%\w+:"[^"]{0,200}"_)?(\d{1,12})_(\d{1,12})-?[\x15•]')
_CODES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\[[^\[\]]*\]", " "),  # comments, retracing and overlap
        (r"\((?:\.{1,3}|[\d:]*\.\d*)\)", " "),  # pauses
        (r"[<>()⌈⌉⌊⌋↑↓⇗↗→↘⇘≈≋∆∇°◉▁▔☺⁇∙‡„ˈˌ^\x15]", ""),  # scope, omitted sounds, prosody
        (r"(?<!\S)\+\.\.[.?]", "..."),  # unfinished utterances
        (r"(?<!\S)\+[^\s.?!]*", ""),  # other linkers and terminators
        (r"(?<!\S)&-", ""),  # a filler is a word
        (r"(?<!\S)(?:&\S+|0[^\W\d]*|xxx|yyy|www)(?![^\s.,?!])", ""),  # events, omitted words
        (r"(?<=\w)@[\w:$]+|(?<=[^\W\d]):+", ""),  # special forms, lengthening
        (r"(?<=\w)[_+](?=\w)", " "),  # compounds
    )
]


def can_parse(document: Document) -> bool:
    return document.head[0].startswith(("@UTF8", "@Begin", "@Font:", "@PID:", "@Participants:"))


def parse_document(document: Document) -> list[Conversation]:
    turns = list(islice(_iterate_main_lines(document), limits.MAX_UTTERANCES + 1))
    limits.check_utterances(len(turns), document.name)
    return document.build_conversation(
        _parse_utterance(speaker, " ".join(lines)) for speaker, lines in turns
    )


def _iterate_main_lines(document: Document) -> Iterator[tuple[str, list[str]]]:
    """Yield each main line with its continuations, skipping headers (@) and dependent tiers (%)."""
    lines: list[str] = []
    for number, line in document.iterate_lines():
        if main := _MAIN_LINE.match(line):
            yield main[1].strip(), (lines := [main[2]])
        elif line.startswith("*"):
            raise document.build_error(
                number, "no colon follows the speaker. Write '*ANN:<tab>words .'"
            )
        elif line.startswith(("@", "%")):
            lines = []
        else:
            lines.append(line)


def _parse_utterance(speaker: str, line: str) -> Utterance:
    parts = _BULLET.split(line)
    texts = [_strip_codes(part) for part in parts[::3]]
    spans = list(zip(parts[1::3], parts[2::3], strict=True))
    # A bullet after a pause alone gives the times of the silence.
    spans = [span for span, text in zip(spans, texts, strict=False) if text] or spans
    text = re.sub(r" (?=[.,?!;])", "", " ".join(filter(None, texts)))
    start, end = (int(spans[0][0]) / 1000, int(spans[-1][1]) / 1000) if spans else (None, None)
    return Utterance(text if text.strip(".,?! ") else "", speaker, start, end)


def _strip_codes(text: str) -> str:
    if not text.strip():
        return ""
    for pattern, replacement in _CODES:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())
