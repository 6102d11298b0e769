"""Converting a table's rows to conversations, with one utterance for each row."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from emocue.core.conversation import Clip, Conversation, LabelOrigin, Utterance
from emocue.core.errors import warn
from emocue.readers import limits
from emocue.readers.document import Document, clean_text
from emocue.readers.numbers import MISSING_VALUES, parse_optional_number
from emocue.readers.speakers import unify_speakers
from emocue.readers.tables import columns, dialogue_cells, fields, margins, results, spellings
from emocue.readers.tables.grid import Table
from emocue.readers.tables.row_times import RowTimes, parse_row_times, sort_groups

type _Groups = dict[tuple[str, str | None], list[int]]
"""The row indexes of each conversation, by its id and split."""
_HTML_BODY = re.compile(r"<(p|div)[\s>].*</(?:p|div)>", re.DOTALL)
_HTML_BREAK = re.compile(r"</(?:p|div|li)>|<br ?/?>")
_HTML_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")


def build_conversations(table: Table, document: Document) -> list[Conversation]:
    """Return the conversations of a table.

    Args:
        table: The cells.
        document: The table's file, for its name, its directory and the caller's `columns`.
    """
    origin: LabelOrigin = "input"
    order: list[str] = []
    if is_result := results.is_result_header(table.header):
        order = table.get_column(table.header.index("index")) if "index" in table.header else []
        table, origin = results.convert_to_input(table, document.columns)
    indexes = fields.select_columns(table, document.columns)
    if not is_result:
        table = margins.strip_margins(table, indexes)
        if dialogue_cells.has_dialogue_cells(table, indexes):
            table, indexes = dialogue_cells.expand_dialogue_cells(table, indexes)
    blank = [""] * len(table.rows)
    cells = {f: table.get_column(indexes[f]) if f in indexes else blank for f in columns.FIELDS}
    texts, speakers = cells["text"], cells["speaker"]
    if is_result:
        texts = [row[indexes["text"]] for row in table.rows]
    else:
        texts = _clean_texts(texts)
        speakers = list(map(unify_speakers(speakers).__getitem__, speakers))

    scope = _find_scope_columns(table, indexes, is_result)
    ids = _build_ids(table, indexes, scope, document.stem)
    groups = _group_rows(ids, spellings.parse_splits(cells["split"]))
    limits.check_utterances(max(map(len, groups.values()), default=0), table.name)
    times = parse_row_times(table, indexes, groups.values(), document.columns, is_result)
    if order:
        _sort_by_index(groups.values(), order)
    else:
        sort_groups(groups.values(), times, table.name)

    # A column is carried through unless the result has all of its information.
    consumed = {
        index
        for field, index in indexes.items()
        if field == "text" or not columns.is_tentative(table.header[index], field)
        if field != "media" and (times.is_lossless or field not in ("start", "end"))
        if field != "conversation"
        or columns.get_field(table.header[index])
        or field in document.columns
    }
    if is_result:
        consumed.update(scope)
    elif scope:
        consumed.discard(indexes["conversation"])
    carried = [(name, index) for index, name in enumerate(table.header) if index not in consumed]
    utterances = list(
        map(
            Utterance,
            texts,
            (speaker or None for speaker in speakers),
            times.starts,
            times.ends,
            spellings.parse_emotions(cells["emotion"]),
            spellings.parse_sentiments(cells["sentiment"]),
            _build_clips(cells["media"], times, document.path),
            range(len(texts)),
            ({name: row[index].strip() for name, index in carried} for row in table.rows),
            strict=True,
        )
    )
    return [
        Conversation(
            name, tuple(utterances[i] for i in rows), split, document.path, label_origin=origin
        )
        for (name, split), rows in groups.items()
    ]


def _clean_texts(cells: Sequence[str]) -> list[str]:
    """Normalize white space, and convert a help desk's column of HTML bodies to text."""
    sample = [cell for cell in cells[:100] if cell]
    if 2 * sum(bool(_HTML_BODY.fullmatch(cell)) for cell in sample) > len(sample):
        cells = [
            html.unescape(_HTML_TAG.sub("", _HTML_BREAK.sub("\n", cell))).strip()
            if _HTML_BODY.match(cell)
            else cell
            for cell in cells
        ]
    return [clean_text(cell).replace("\r\n", "\n") for cell in cells]


def _find_scope_columns(table: Table, indexes: Mapping[str, int], is_result: bool) -> list[int]:
    """Return the columns for each of whose values the conversation ids restart."""
    if "conversation" not in indexes:
        return []
    names = list(map(columns.normalize_name, table.header))
    if is_result and "source" in names[: names.index("text")]:
        return [names.index("source")]
    if names[indexes["conversation"]] == "sceneid":
        return [names.index(name) for name in ("season", "episode") if name in names]
    return []


def _build_ids(
    table: Table, indexes: Mapping[str, int], scope: list[int], default: str
) -> list[str]:
    if "conversation" not in indexes or not any(ids := table.get_column(indexes["conversation"])):
        return [default] * len(table.rows)
    if "" in ids:
        warn(
            f"{table.format_location(ids.index(''))}: a row with no conversation id was added to "
            "the conversation above it. Fill in the column if that is wrong."
        )
        for index, name in enumerate(ids):
            ids[index] = name or (ids[index - 1] if index else default)
    if not scope:
        return ids
    keys = list(zip(*map(table.get_column, scope), ids, strict=True))
    return ids if len(set(keys)) == len(set(ids)) else ["/".join(key) for key in keys]


def _group_rows(ids: Sequence[str], splits: Sequence[str | None]) -> _Groups:
    groups: _Groups = defaultdict(list)
    # A row with no split stays with its conversation, or it would leak into the training data.
    current = {name: s for name, s in zip(reversed(ids), reversed(splits), strict=True) if s}
    for index, (name, split) in enumerate(zip(ids, splits, strict=True)):
        if split:
            current[name] = split
        groups[name, current.get(name)].append(index)
    return groups


def _sort_by_index(groups: Collection[list[int]], cells: Sequence[str]) -> None:
    """Restore the order of a result table that was sorted, as by confidence."""
    values = list(map(parse_optional_number, cells))
    for rows in groups:
        if len({values[row] for row in rows} - {None}) == len(rows):
            rows.sort(key=lambda row: values[row] or 0)


def _build_clips(cells: Sequence[str], times: RowTimes, source: Path | None) -> list[Clip | None]:
    if source is None or not any(cells):
        return [None] * len(cells)
    counts = Counter(cell for cell in cells if cell.lower() not in MISSING_VALUES)
    paths = {cell: source.parent / cell.replace("\\", "/") for cell in counts}
    # A file that only one row names is that row's whole clip; its times refer to a longer source.
    return [
        Clip(paths[cell], *(span if counts[cell] > 1 else (None, None))) if cell in counts else None
        for cell, span in zip(cells, zip(times.starts, times.ends, strict=True), strict=True)
    ]
