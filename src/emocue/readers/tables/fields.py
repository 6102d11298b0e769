"""Selecting the column of a table for each field, by name and by content."""

import logging
import re
from collections.abc import Mapping
from itertools import groupby
from pathlib import PurePath

from emocue.core.errors import InputError, warn
from emocue.readers import recordings
from emocue.readers.document import quote_text
from emocue.readers.tables import columns
from emocue.readers.tables.grid import Table
from emocue.readers.tables.spellings import SPLIT_BY_SPELLING

logger = logging.getLogger(__name__)

_SUBDIVISION = re.compile(
    r"turn|utt|line|row|segment|sentence|page|question|topic|section|exchange|pair|block|part"
    r"|paragraph|message|msg|comment|parent|reply|item|act|label|annotat|coder|rater|batch|season"
    r"|agent|assignee|team|group|speaker|author|sender|user|participant"
)
"""What an id column can number within a conversation, or across many."""
_MIN_DIALOGUE_SHARE = 0.5


def select_columns(table: Table, selected: Mapping[str, str]) -> dict[str, int]:
    """Return the column index of each field that `table` has. `selected` columns take priority."""
    indexes = columns.locate_columns(table.header, selected, table.name)
    for field in columns.FIELDS:
        if field not in indexes:
            free = (
                i for i in columns.find_candidates(table.header, field) if i not in indexes.values()
            )
            if (index := next((i for i in free if _fits_field(table, i, field)), None)) is not None:
                indexes[field] = index

    if "text" not in indexes and "media" not in indexes:
        raise InputError(
            f"{table.name} has no text column. Its columns are "
            f"{columns.format_header(table.header)}. Name that column 'text' in a header row, or "
            'select it with `columns={"text": "NAME"}`.'
        )
    if "text" in indexes and "text" not in selected:
        name = table.header[indexes["text"]]
        if (duplicate := f"{name} (2)") in table.header:
            raise InputError(
                f"{table.name} has two columns named {quote_text(name)}. Rename one, or select "
                f'one with `columns={{"text": "{name}"}}` or `columns={{"text": "{duplicate}"}}`.'
            )
    if "conversation" not in indexes and (index := _infer_id_column(table, indexes)) is not None:
        indexes["conversation"] = index
        warn(
            f"{table.name}: the column {quote_text(table.header[index])} was read as the "
            "conversation id. If it is not, name the right one with "
            '`columns={"conversation": "NAME"}`.'
        )
    logger.info("%s: columns %s", table.name, {f: table.header[i] for f, i in indexes.items()})
    return indexes


def _fits_field(table: Table, index: int, field: str) -> bool:
    name = table.header[index]
    is_tentative = columns.is_tentative(name, field)
    if field != "split" and not is_tentative:
        return True
    cells = set(table.get_column(index)) - {""}
    if field == "split":
        is_split = any(cell.lower() in SPLIT_BY_SPELLING for cell in cells)
        if cells and not is_split and not is_tentative:
            warn(
                f"{table.name}: the column {quote_text(name)} names none of train, dev and test, "
                "so it is only carried through."
            )
        return is_split
    if field == "media":
        # Only suffixes are checked, since the paths in an uploaded table must not be opened.
        return bool(cells) and all(PurePath(c).suffix.lower() in recordings.SUFFIXES for c in cells)
    if field == "text" and columns.normalize_name(name) in ("conversation", "chat"):
        return any(": " in cell for cell in cells)
    if field == "text":
        is_body = columns.normalize_name(name).endswith(("body", "text", "content"))
        return is_body or any(" " in cell for cell in cells)
    if field == "sentiment":
        return any(cell[0].isalpha() for cell in cells)
    return bool(cells)


def _infer_id_column(table: Table, indexes: Mapping[str, int]) -> int | None:
    """Return an id column of any name whose values mark consecutive blocks of several speakers."""
    if "speaker" not in indexes:
        return None
    speakers = table.get_column(indexes["speaker"])
    block_counts = {}
    for index, name in enumerate(table.header):
        if (
            index in indexes.values()
            or not columns.is_id_column(name)
            or _SUBDIVISION.search(name.lower())
        ):
            continue
        pairs = zip(table.get_column(index), speakers, strict=True)
        blocks = [(key, {s for _, s in rows}) for key, rows in groupby(pairs, lambda pair: pair[0])]
        keys = {key for key, _ in blocks}
        dialogue_count = sum(len(own) > 1 for _, own in blocks)
        is_partition = 1 < len(keys) == len(blocks) and "" not in keys
        if is_partition and dialogue_count > _MIN_DIALOGUE_SHARE * len(blocks):
            block_counts[index] = len(blocks)
    return max(block_counts, key=block_counts.__getitem__, default=None)
