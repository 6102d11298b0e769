"""Detecting a transcript's format, and dispatching it to that format's parser."""

import gc
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from emocue.core import arguments
from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.readers import json_files, limits, unsupported, zip_files
from emocue.readers.annotations import elan, stm, talkbank, textgrid
from emocue.readers.archives import is_archive
from emocue.readers.chats import discord_text, line, whatsapp, zoom
from emocue.readers.document import STDIN, Document
from emocue.readers.recordings import is_recording
from emocue.readers.subtitles import ass, srt_vtt, ttml
from emocue.readers.tables import delimited, parquet, workbook
from emocue.readers.transcripts import docx, plain_text, screenplay

logger = logging.getLogger(__name__)


class Format(Protocol):
    """The interface of a format's module."""

    @property
    def SUFFIXES(self) -> tuple[str, ...]: ...  # noqa: N802

    def can_parse(self, document: Document) -> bool:
        """Return whether the content of `document` is in this format."""

    def parse_document(self, document: Document) -> list[Conversation]:
        """Return the conversations of `document`, or raise InputError."""


_BINARY_FORMATS: tuple[Format, ...] = (workbook, parquet)
_SIGNED_FORMATS: tuple[Format, ...] = (json_files, textgrid, elan, ttml, ass, talkbank)
"""The text formats that start with a signature."""
_INFERRED_FORMATS: tuple[Format, ...] = (
    *(srt_vtt, zoom, discord_text, line, whatsapp, stm, delimited, screenplay),
)
"""The text formats that are detected from their lines, the most specific first."""
_FORMATS = (*_BINARY_FORMATS, *_SIGNED_FORMATS, *_INFERRED_FORMATS, plain_text)
_MEMBER_SUFFIXES = frozenset(docx.SUFFIXES).union(*(module.SUFFIXES for module in _FORMATS))
SUFFIXES = _MEMBER_SUFFIXES | {".zip"}
"""The suffix of every transcript format."""


def read(source: str | Path, *, columns: Mapping[str, str] | None = None) -> list[Conversation]:
    """Read the conversations of a transcript in any supported format.

    Args:
        source: The file's path, or "-" for standard input.
        columns: The table column for each of some fields, as in `{"text": "Body"}`.
    """
    arguments.PATH.check(source=source)
    arguments.COLUMNS.check_optional(columns=columns)
    name = os.path.expanduser(source)  # noqa: PTH111
    _reject_recording(name)
    with limits.guard_memory(STDIN if name == "-" else name), _pause_garbage_collection():
        return _parse_file(Document.open(name, columns))


def read_bytes(
    data: bytes, name: str, *, columns: Mapping[str, str] | None = None
) -> list[Conversation]:
    """Read the conversations of an uploaded transcript. Its media paths are never opened.

    Args:
        data: The file's content.
        name: The file's name.
        columns: As for `read`.
    """
    _reject_recording(name)
    limits.check_bytes(len(data), name)
    with limits.guard_memory(name), _pause_garbage_collection():
        return _parse_file(Document(name, data, None, columns or {}))


def _reject_recording(name: str) -> None:
    if is_recording(name):
        raise InputError(f"{name} is a recording, not a transcript. Pass it to `predict`.")


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Parsing allocates millions of acyclic objects. Scanning them makes its time superlinear."""
    if was_enabled := gc.isenabled():  # Otherwise another thread may be about to enable it.
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _parse_file(document: Document) -> list[Conversation]:
    if is_archive(document) and not (docx.can_parse(document) or workbook.can_parse(document)):
        return zip_files.parse_archive(document, _MEMBER_SUFFIXES, _parse_transcript)
    return _parse_transcript(document)


def _parse_transcript(document: Document) -> list[Conversation]:
    if docx.can_parse(document):
        document = replace(document, data=docx.extract_text(document).encode())
    module = _detect_format(document)
    if module:
        logger.info("%s: format %s", document.name, getattr(module, "__name__", "").split(".")[-1])
    if not module or not (conversations := module.parse_document(document)):
        raise InputError(f"{document.name} is empty: it holds no utterances. Check the export.")
    return conversations


def _detect_format(document: Document) -> Format | None:
    """Detect by content, else by suffix, whose parser reports the damage. None if it is blank."""
    if module := next((m for m in _BINARY_FORMATS if m.can_parse(document)), None):
        return module
    unsupported.reject_binary_file(document)
    if not document.head:
        return None
    if module := next((m for m in _SIGNED_FORMATS if m.can_parse(document)), None):
        return module
    unsupported.reject_non_transcript(document)
    by_content = (m for m in _INFERRED_FORMATS if m.can_parse(document))
    by_suffix = (m for m in _FORMATS if document.suffix in m.SUFFIXES and m is not delimited)
    return next(by_content, None) or next(by_suffix, plain_text)
