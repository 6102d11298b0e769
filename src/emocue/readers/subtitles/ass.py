"""SubStation Alpha subtitles (ASS and SSA)."""

import re
import warnings

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.readers import limits
from emocue.readers.document import Document
from emocue.readers.subtitles.cues import Cue, build_line, build_utterances

SUFFIXES = (".ass", ".ssa")
_OVERRIDE_BLOCK = re.compile(r"\{[^{}]*\}")
_DRAWING_TAG = re.compile(r"\\p[1-9]")
_LINE_BREAK = re.compile(r"\\[Nn]")


def can_parse(document: Document) -> bool:
    return document.head[0].lower() in ("[script info]", "[events]")


def parse_document(document: Document) -> list[Conversation]:
    import pysubs2

    limits.check_lines(document.text, document.name)
    limits.check_fragments(document.text.count("Dialogue:"), document.name)
    text = "\n".join(line for _, line in document.iterate_lines())
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern styles and layers.
            dialect = "ssa" if "[V4 Styles]" in document.sample else "ass"
            events = pysubs2.SSAFile.from_string(text, dialect).events
    except (pysubs2.Pysubs2Error, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{document.name} is not valid SubStation Alpha: {str(error)[:100]}. Export it again."
        ) from error
    # Events are in any order, and an effect repeats one on several layers.
    distinct = dict.fromkeys(
        (event.start, event.end, event.name.strip(), _OVERRIDE_BLOCK.sub("", event.text))
        for event in sorted(events, key=lambda event: event.start)
        if not event.is_comment and not _DRAWING_TAG.search(event.text)
    )
    cues = []
    for start, end, name, text in distinct:
        lines = (" ".join(line.split()) for line in _LINE_BREAK.split(text.replace(r"\h", " ")))
        cues.append(
            Cue(start / 1000, end / 1000, [build_line(x, name or None) for x in lines if x])
        )
    return document.build_conversation(build_utterances(cues))
