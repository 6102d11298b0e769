"""A user's own labelled table, or a directory with one table for each split."""

from dataclasses import replace
from pathlib import Path

from emocue import readers
from emocue.core.conversation import Conversation, Corpus
from emocue.corpora.source import Source
from emocue.readers.tables.spellings import find_split_name

LAYOUTS = ()
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")


def recognises(source: Source) -> bool:
    return not source.path.is_dir() or bool(_find_tables(source.path))


def load(source: Source) -> Corpus:
    if not source.path.is_dir():
        return Corpus(source.path.stem, tuple(readers.read(source.path, columns=source.columns)))
    conversations = (c for table in _find_tables(source.path) for c in read_split(table, source))
    return Corpus(source.path.resolve().name, tuple(conversations))


def read_split(table: Path, source: Source) -> list[Conversation]:
    """Read `table` with the options of `source`. Its file name gives the default split."""
    split = find_split_name(table.stem)
    conversations = readers.read(table, columns=source.columns)
    return [replace(c, split=c.split or split) for c in conversations]


def _find_tables(directory: Path) -> list[Path]:
    """Return the only table, or one table for each split; none if that is ambiguous."""
    tables = sorted(p for p in directory.glob("[!.~]*") if p.suffix.lower() in _SUFFIXES)
    if len(tables) == 1:
        return tables
    named = [table for table in tables if find_split_name(table.stem)]
    return named if len({find_split_name(table.stem) for table in named}) == len(named) else []
