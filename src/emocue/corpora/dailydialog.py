"""DailyDialog (Li et al., 2017), with its splits unpacked or still in their zip files."""

import re
from collections.abc import Iterator
from pathlib import Path

from emocue.core.conversation import Conversation, Corpus, Utterance
from emocue.core.errors import warn
from emocue.corpora.source import Source, build_damage_error
from emocue.readers.archives import Archive
from emocue.readers.document import Document
from emocue.readers.tables.spellings import find_split_name

LAYOUTS = ()

_PARTS = ("train", "validation", "test")
_EMOTIONS = dict(
    zip(
        "0123456",
        ("neutral", "anger", "disgust", "fear", "joy", "sadness", "surprise"),
        strict=True,
    )
)
_END_OF_TURN = "__eou__"


def recognises(source: Source) -> bool:
    return _END_OF_TURN.encode() in source.head() or bool(source.find("dialogues_emotion*.txt"))


def load(source: Source) -> Corpus:
    if source.path.is_file():
        files = [source.path]
    else:
        parts = (_find_part(source, part) for part in _PARTS)
        files = [file for file in parts if file] or source.find("dialogues_text.txt")
    return Corpus("dailydialog", tuple(c for file in files for c in _read_dialogues(file)))


def _find_part(source: Source, part: str) -> Path | None:
    return source.find_one(f"dialogues_{part}.txt") or source.find_one(f"{part}.zip")


def _read_dialogues(file: Path) -> Iterator[Conversation]:
    part = file.stem.removeprefix("dialogues_")
    texts = _read_lines(file, f"dialogues_{part}.txt" if file.suffix == ".zip" else file.name)
    labels = _read_lines(file, f"dialogues_emotion{'' if part == 'text' else f'_{part}'}.txt")
    if len(texts) != len(labels):
        raise build_damage_error(
            file, "the end", f"{len(texts)} dialogues have {len(labels)} lines of labels"
        )

    for number, (text, label) in enumerate(zip(texts, labels, strict=True)):
        turns = text.strip().removesuffix(_END_OF_TURN).split(_END_OF_TURN)
        codes, location = label.split(), f"dialogue {number + 1}"
        if unknown := set(codes) - _EMOTIONS.keys():
            raise build_damage_error(
                file, location, f"its label {min(unknown)!r} is not a number from 0 to 6"
            )
        if len(codes) != len(turns):
            warn(
                f"{file}, {location}: {len(turns)} turns have {len(codes)} labels; left unlabelled."
            )
            codes = [""] * len(turns)
        utterances = (
            Utterance(_detokenize_turn(turn), "AB"[index % 2], emotion=_EMOTIONS.get(code))
            for index, (turn, code) in enumerate(zip(turns, codes, strict=True))
        )
        yield Conversation(str(number), tuple(utterances), find_split_name(part), file)


def _read_lines(file: Path, name: str) -> list[str]:
    """Return the lines of the file `name`, beside `file` or, if that is a zip file, in it."""
    document = (
        _read_member(file, name) if file.suffix == ".zip" else Document.open(file.parent / name)
    )
    return document.text.strip().split("\n")


def _read_member(file: Path, name: str) -> Document:
    archive = Archive(Document.open(file))
    if (member := f"{file.stem}/{name}") not in archive.sizes:
        raise build_damage_error(file, name, "it is not in the zip file")
    return Document(name, archive.read_member(member))


def _detokenize_turn(turn: str) -> str:
    """Remove the spaces that the corpus puts before punctuation and around apostrophes."""
    return re.sub(r" (?=[.,!?;:])", "", " ".join(turn.split())).replace(" ’ ", "’")
