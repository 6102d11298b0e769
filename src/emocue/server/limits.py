"""The limits of one request. Each is checked before the step whose memory it bounds."""

import io
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate

from starlette.exceptions import HTTPException

from emocue.core.conversation import Utterance
from emocue.readers.limits import MAX_UTTERANCES

MAX_TURN_CHARACTERS = 1_000_000
"""A turn is tokenized whole, and the tokenizer aborts the process when memory runs out."""
MAX_JSON_DELIMITERS = 10 * MAX_UTTERANCES
"""Commas and opening brackets. Parsing allocates memory for each, however small its value."""
MAX_TABLE_LINES = 2 * MAX_UTTERANCES
MAX_JSON_KEYS = 100
"""The keys of one object, and the distinct other fields of all turns, which every row repeats."""


def check_size(size: int, max_bytes: int, subject: str = "The request") -> None:
    """Raise HTTPException 413, naming `subject`, if `size` exceeds `max_bytes`."""
    if size > max_bytes:
        raise HTTPException(
            413,
            f"{subject} is larger than the limit of {max_bytes / 1e6:g} MB. Send less at a time, "
            "or raise the server's size limit.",
        )


def check_transcript(data: bytes, name: str, max_bytes: int) -> None:
    """Check an uploaded transcript, since the readers accept larger files than a server should.

    Args:
        data: The file's content.
        name: Its name.
        max_bytes: The limit of its unpacked size.
    """
    check_size(_measure_unpacked_size(data), max_bytes, f"{name}, unpacked,")
    if name.lower().endswith((".json", ".jsonl")):
        check_json(data)
    if name.lower().endswith((".csv", ".tsv", ".jsonl")):
        check_count(data.count(b"\n"), MAX_TABLE_LINES, "lines", name)


def check_json(data: bytes) -> None:
    """Raise HTTPException 413 if `data` has too many JSON values to parse."""
    delimiter_count = sum(map(data.count, b",[{"))
    check_count(delimiter_count, MAX_JSON_DELIMITERS, "commas and opening brackets", "The JSON")


def check_count(count: int, limit: int, noun: str, subject: str = "The request") -> None:
    """Raise HTTPException 413 if `subject` has a `count` of `noun` that exceeds `limit`."""
    if count > limit:
        raise HTTPException(
            413,
            f"{subject} has more than {limit:,} {noun}, which is the limit. Send less at a time.",
        )


def check_turns(lengths: Sequence[int]) -> None:
    """Raise HTTPException 413 for too many turns or too long a turn, given their `lengths`."""
    check_count(len(lengths), MAX_UTTERANCES, "turns")
    if (longest := max(lengths, default=0)) > MAX_TURN_CHARACTERS:
        raise HTTPException(
            413,
            f"Turn {lengths.index(longest) + 1:,} has {longest:,} characters, and the limit is "
            f"{MAX_TURN_CHARACTERS:,}. Split it into several turns.",
        )


def check_repeated_fields(sentences: Iterable[Utterance], max_bytes: int) -> None:
    """Bound the other fields of `sentences`, which each repeat their turn's, by `max_bytes`."""
    for size in accumulate(len(str(sentence.extra)) for sentence in sentences if sentence.extra):
        check_size(size, max_bytes, "The copy of each turn's other fields for its sentences")


def _measure_unpacked_size(data: bytes) -> int:
    """Return a zip file's declared size. Its reader reports a false size or other damage."""
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return sum(member.file_size for member in archive.infolist())
    return len(data)
