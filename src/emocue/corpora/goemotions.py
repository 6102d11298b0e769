"""GoEmotions (Demszky et al., 2020): each comment with one label is a conversation of one turn."""

import csv
import io
from collections.abc import Iterator, Mapping
from pathlib import Path

from emocue.core.conversation import SPLITS, Conversation, Corpus, Utterance
from emocue.corpora.source import Source, build_damage_error
from emocue.readers.document import Document

LAYOUTS = ()


def recognises(source: Source) -> bool:
    return _find_label_list(source.path) is not None and bool(_find_tables(source.path))


def load(source: Source) -> Corpus:
    names = Document.open(_find_label_list(source.path) or source.path).text.lower().split()
    emotions = {str(number): name for number, name in enumerate(names)}
    comments = (c for table in _find_tables(source.path) for c in _read_comments(table, emotions))
    return Corpus("goemotions", tuple(comments))


def _find_label_list(directory: Path) -> Path | None:
    return next(
        (p for name in ("labels.txt", "emotions.txt") if (p := directory / name).is_file()), None
    )


def _find_tables(directory: Path) -> list[Path]:
    return [table for split in SPLITS if (table := directory / f"{split}.tsv").is_file()]


def _read_rows(table: Path) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(Document.open(table).text, newline=""), delimiter="\t")
    try:
        yield from filter(None, reader)
    except csv.Error as error:
        raise build_damage_error(
            table, f"line {reader.line_num}", "a quote above never closes"
        ) from error


def _read_comments(table: Path, emotions: Mapping[str, str]) -> Iterator[Conversation]:
    for number, row in enumerate(_read_rows(table), start=1):
        if len(row) != 3 or not set(row[1].split(",")) <= emotions.keys():
            raise build_damage_error(
                table, f"row {number}", "it is not a text, its label numbers and an id"
            )
        text, labels, name = row
        if labels in emotions:
            utterance = Utterance(text.strip(), emotion=emotions[labels])
            yield Conversation(name, (utterance,), table.stem, table)
