"""Tables that have a whole conversation in each text cell, as in `Customer: ... Agent: ...`."""

import re
from collections.abc import Mapping
from dataclasses import replace

from emocue.readers import limits, speakers
from emocue.readers.document import split_lines
from emocue.readers.tables import columns
from emocue.readers.tables.grid import Table
from emocue.readers.transcripts.plain_text import parse_transcript
from emocue.text.segmentation import has_final_punctuation

_SAMPLE_ROWS = 20
_SAMPLE_CHARACTERS = 5000
_INLINE_LABEL = re.compile(r"(?<=[.!?])\s+(?=[A-Z#][\w#]{0,20}(?: [A-Z\d]\w{0,20})?: )|<br ?/?>")
_TURN_FIELDS = ("conversation", "speaker", "start", "end", "text")


def has_dialogue_cells(table: Table, indexes: Mapping[str, int]) -> bool:
    """Return whether half of the text cells are transcripts with several speakers.

    Args:
        table: The table.
        indexes: The column index of each field.
    """
    if "text" not in indexes or "media" in indexes:
        return False
    if "speaker" in indexes and not columns.is_tentative(
        table.header[indexes["speaker"]], "speaker"
    ):
        return False
    cells = [row[indexes["text"]][:_SAMPLE_CHARACTERS] for row in table.rows[:_SAMPLE_ROWS]]
    cells = [cell for cell in cells if cell.strip()]
    return bool(cells) and 2 * sum(map(_is_dialogue, cells)) >= len(cells)


def expand_dialogue_cells(table: Table, indexes: Mapping[str, int]) -> tuple[Table, dict[str, int]]:
    """Return a table with a row for each turn, and its column index of each field.

    The other columns describe a whole conversation, so they are carried through, labels included.

    Args:
        table: A table for which `has_dialogue_cells` is true.
        indexes: The column index of each field.
    """
    id_columns = [indexes["conversation"]] if "conversation" in indexes else []
    id_columns += [i for i, name in enumerate(table.header) if columns.is_id_column(name)]
    unique = (ids for ids in map(table.get_column, id_columns) if len(set(ids) - {""}) == len(ids))
    ids = next(unique, None) or [str(number) for number in range(1, len(table.rows) + 1)]
    carried = [index for index in range(len(table.header)) if index != indexes["text"]]
    carried = [
        i for i in carried if table.header[i] != "conversation" or table.get_column(i) != ids
    ]
    rows, numbers = [], []
    for index, row in enumerate(table.rows):
        for turn in parse_transcript(
            _split_cell(row[indexes["text"]]), table.format_location(index)
        ):
            times = ("" if time is None else str(time) for time in (turn.start, turn.end))
            rows.append(
                [ids[index], turn.speaker or "", *times, turn.text, *(row[i] for i in carried)]
            )
            numbers.append(table.numbers[index])
        limits.check_cells(len(rows) * (len(carried) + len(_TURN_FIELDS)), table.name)
    header = [*_TURN_FIELDS, *(table.header[index] for index in carried)]
    new_indexes = {field: index for index, field in enumerate(_TURN_FIELDS)}
    if "split" in indexes:
        new_indexes["split"] = len(_TURN_FIELDS) + carried.index(indexes["split"])
    return replace(table, header=header, rows=rows, numbers=numbers), new_indexes


def _split_cell(cell: str) -> list[str]:
    cell = cell.strip()
    return list(split_lines(cell)) if "\n" in cell or "\r" in cell else _INLINE_LABEL.split(cell)


def _is_dialogue(cell: str) -> bool:
    """Return whether several speakers take turns, unlike a form's `Name: Ann` and `Order: 5`."""
    if cell.count(":") < 2:
        return False
    turns = parse_transcript(_split_cell(cell), "a cell")
    names = [turn.speaker.lower() for turn in turns if turn.speaker]
    distinct = set(names)
    return len(distinct) > 1 and (
        len(distinct) < len(names)
        or distinct <= speakers.ROLES
        or all(turn.speaker and has_final_punctuation(turn.text) for turn in turns)
    )
