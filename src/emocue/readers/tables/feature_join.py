"""Matching a feature table's rows to utterances, by the id columns that both have."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import InputError
from emocue.readers.document import quote_text
from emocue.readers.tables.columns import format_header, get_field, normalize_name
from emocue.readers.tables.grid import UNNAMED_PREFIX, Table
from emocue.readers.tables.spellings import SPLIT_BY_SPELLING, find_split_name

MISSING = -1
_ID = re.compile(
    r"(?i:(?:.*[\W_])?(?:u?id|idx)|(?:utt|utterance|turn|clip|segment|message|row|line|sr)"
    r"[\W_]?(?:id|no\.?|num|number|index)|index|key|turn|utt|row|season|episode)|.*[a-z]I[Dd]"
)
_Lookup = Callable[[Conversation, int, Utterance], str]


def is_metadata_column(column: str) -> bool:
    """Return whether `column` identifies or labels an utterance, and so is not a feature."""
    return bool(get_field(column) or _ID.fullmatch(column) or column.startswith(UNNAMED_PREFIX))


def match_rows(table: Table, conversations: Sequence[Conversation]) -> list[int]:
    """Return the row index in `table` for each utterance of `conversations`, or MISSING."""
    lookups = _find_shared_ids(table, conversations)
    names = [table.header[column_index] for column_index in lookups]
    if all(get_field(name) == "split" for name in names):
        raise InputError(
            f"{table.name} shares no id column with the data. Its columns are "
            f"{format_header(table.header)}. Give both the same id columns (conversation and "
            "utterance_id, say), or use a .npy array with a row for each utterance."
        )

    def format_key(key: tuple[str, ...]) -> str:
        return ", ".join(
            f"{name}={quote_text(part)}" for name, part in zip(names, key, strict=True)
        )

    rows: dict[tuple[str, ...], int] = {}
    repeats: dict[tuple[str, ...], int] = {}
    for row, key in enumerate(
        zip(*(_normalize_column(table, column_index) for column_index in lookups), strict=True)
    ):
        if rows.setdefault(key, row) != row:
            repeats.setdefault(key, row)

    normalizers = [_get_normalizer(name) for name in names]
    matches: dict[tuple[str, ...], int] = {}
    row_indexes = []
    for conversation in conversations:
        for index, utterance in enumerate(conversation.utterances):
            parts = (lookup(conversation, index, utterance) for lookup in lookups.values())
            key = tuple(normalize(part) for normalize, part in zip(normalizers, parts, strict=True))
            if key in repeats:
                raise InputError(
                    f"{table.format_location(repeats[key])}: {format_key(key)} is also on "
                    f"{table.unit} {table.numbers[rows[key]]}. {_suggest_remedy(table, names)}"
                )
            if key in matches and key in rows:
                raise InputError(
                    f"{table.format_location(rows[key])}: {format_key(key)} fits several "
                    "utterances. Add the id column that distinguishes them, such as split or "
                    "utterance_id, to both files."
                )
            row_indexes.append(matches.setdefault(key, rows.get(key, MISSING)))

    if not rows or (row_indexes and max(row_indexes) == MISSING):
        table_example = (
            f"its first row has {format_key(next(iter(rows)))}" if rows else "it has no rows"
        )
        raise InputError(
            f"{table.name} matches no utterance: the data's first has "
            f"{format_key(next(iter(matches), ('',) * len(names)))}, and {table_example}. "
            "Check that these features were made for this data."
        )
    return row_indexes


def _suggest_remedy(table: Table, keys: Sequence[str]) -> str:
    if any(get_field(name) == "split" and name not in keys for name in table.header):
        return (
            "Its ids restart in each split, and the data does not say which split it is. Add "
            "a 'split' column to the data, or put train, dev or test in the data file's name."
        )
    return "Remove the repeated row, or add the id column that distinguishes them to both files."


def _find_shared_ids(table: Table, conversations: Sequence[Conversation]) -> dict[int, _Lookup]:
    """Return a function that gives an utterance's value, for each id column that the data has."""
    extras = {name for c in conversations for u in c.utterances[:1] for name in u.extra}
    spelling = {normalize_name(name): name for name in extras}
    sources = {c.source for c in conversations}
    file_splits = {source: source and find_split_name(source.stem) for source in sources}
    lookups: dict[int, _Lookup] = {}
    for column_index, name in enumerate(table.header):
        field = get_field(name)
        if field == "split":
            if all(c.split or file_splits[c.source] for c in conversations):
                lookups[column_index] = lambda c, _, u: c.split or file_splits[c.source] or ""
        elif normalize_name(name) in spelling and (_ID.fullmatch(name) or field == "media"):
            lookups[column_index] = _build_extra_lookup(spelling[normalize_name(name)])
        elif field == "conversation":
            lookups[column_index] = lambda c, _, u: c.id
        elif field == "media" and any(u.media for c in conversations for u in c.utterances):
            lookups[column_index] = lambda c, _, u: u.media.path.name if u.media else ""
        elif normalize_name(name) == "index":
            lookups[column_index] = lambda c, index, u: str(index)
    return lookups


def _build_extra_lookup(name: str) -> _Lookup:
    return lambda c, _, u: u.extra.get(name, "")


def _get_normalizer(column: str) -> Callable[[str], str]:
    if get_field(column) == "split":
        return lambda cell: SPLIT_BY_SPELLING.get(cell.lower(), cell.lower())
    if get_field(column) == "media":
        return lambda cell: PurePosixPath(cell.replace("\\", "/")).stem
    return str


def _normalize_column(table: Table, column_index: int) -> list[str]:
    return list(map(_get_normalizer(table.header[column_index]), table.get_column(column_index)))
