"""JSON and JSON Lines: a speech service's output, a chat export, or a table of records."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, Protocol

from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import InputError
from emocue.readers.chats import chatgpt, discord, messenger, slack, telegram
from emocue.readers.chats.records import Record
from emocue.readers.document import Document
from emocue.readers.json_nodes import ShapeError
from emocue.readers.services import (
    assemblyai,
    aws,
    azure,
    contact_lens,
    deepgram,
    google,
    revai,
    speechmatics,
    watson,
    whisper,
)
from emocue.readers.tables import json_records, records
from emocue.readers.tables.grid import Table

logger = logging.getLogger(__name__)


class _Service(Protocol):
    """The interface of a speech service's module."""

    NAME: str

    def can_parse(self, root: Any) -> bool: ...

    def parse_utterances(self, root: Any) -> Iterable[Utterance]: ...


class _ChatExport(Protocol):
    """The interface of a messaging app's module."""

    NAME: str

    def can_parse(self, root: Any) -> bool: ...

    def iterate_records(self, root: Any) -> Iterable[Record]: ...


SUFFIXES = (".json", ".jsonl", ".ndjson")
_SERVICES: tuple[_Service, ...] = (
    *(aws, deepgram, azure, speechmatics, watson, google, revai, contact_lens, assemblyai, whisper),
)
_CHAT_EXPORTS: tuple[_ChatExport, ...] = (slack, messenger, telegram, discord, chatgpt)
_OPENING = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{"\]])')
_VALUE_START = re.compile(r"[^\s,]")
_ESCAPE = re.compile(r"\\(?i:\\|ud[89ab]..\\ud[c-f]..|(?P<surrogate>ud[89a-f]..)|(?P<nul>u0000))")


def can_parse(document: Document) -> bool:
    return bool(_OPENING.match(document.sample))


def parse_document(document: Document) -> list[Conversation]:
    with _guard_recursion(document):
        values = _iterate_values(document)
        first = list(islice(values, 2))
        if len(first) == 1 and (conversations := _parse_known(first[0][1], document)) is not None:
            return conversations
        table = json_records.build_table(chain(first, values), document)
    return records.build_conversations(table, document) if table.rows else []


def parse_table(document: Document) -> Table:
    """Return the records of `document` as a table."""
    with _guard_recursion(document):
        return json_records.build_table(_iterate_values(document), document)


def _parse_known(root: Any, document: Document) -> list[Conversation] | None:
    """Parse the output of a known service or app. With `columns`, a chat is a generic table."""
    source: _Service | _ChatExport
    try:
        for source in _SERVICES:
            if source.can_parse(root):
                logger.info("%s: the output of %s", document.name, source.NAME)
                return document.build_conversation(source.parse_utterances(root))
        for source in () if document.columns else _CHAT_EXPORTS:
            if source.can_parse(root):
                logger.info("%s: an export of %s", document.name, source.NAME)
                table = json_records.tabulate_records(
                    enumerate(source.iterate_records(root), 1), document, "message"
                )
                return records.build_conversations(table, document) if table.rows else []
    except ShapeError as error:
        raise InputError(
            f"{document.name} looks like the output of {source.NAME}, but {error}. Use the "
            "unmodified file of a finished job or export."
        ) from error
    return None


@contextmanager
def _guard_recursion(document: Document) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(
            f"{document.name} nests its JSON hundreds of levels deep, which no transcript does. "
            "Check that it is the right file."
        ) from None


def _repair_escape(escape: re.Match[str]) -> str:
    """Drop NUL padding, and replace a lone surrogate, which cannot be encoded for output."""
    return "" if escape["nul"] else r"\ufffd" if escape["surrogate"] else escape[0]


def _iterate_values(document: Document) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value after the number of its first line."""
    text = _ESCAPE.sub(_repair_escape, document.text)
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    line_number, start, end = 1, 0, 0
    while match := _VALUE_START.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise document.build_error(
                error.lineno,
                f"the JSON is invalid at column {error.colno} ({error.msg.removesuffix(' at')}). "
                "Correct it, or export the file again if it is truncated.",
            ) from error
        except ValueError as error:
            problem = "a number has thousands of digits. Remove it."
            raise document.build_error(line_number, problem) from error
        yield line_number, value
