"""CMU-MOSEI (Zadeh et al., 2018) as MMSA lays it out, in GraphSmile's seven bins."""

import math
from collections import defaultdict
from pathlib import Path

from emocue.core.conversation import Clip, Conversation, Corpus, Utterance
from emocue.corpora.source import Source, build_damage_error
from emocue.readers.table_files import read_rows
from emocue.readers.tables.spellings import find_split_name

LAYOUTS = ("mosei",)

SENTIMENTS = {  # from -3 to 3; GraphSmile, Table I
    **dict.fromkeys(("highly negative", "negative", "weakly negative"), "negative"),
    "neutral": "neutral",
    **dict.fromkeys(("weakly positive", "positive", "highly positive"), "positive"),
}
_BINS = tuple(SENTIMENTS)
_COLUMNS = ("video_id", "clip_id", "text", "label", "mode")


def get_score_bin(score: float) -> str | None:
    """Return the bin of `score`: [-3, -2), [-2, -1), [-1, 0), 0, (0, 1], (1, 2], (2, 3] or None."""
    if not -3 <= score <= 3:
        return None
    return _BINS[3 + (math.ceil(score) if score > 0 else math.floor(score))]


def recognises(source: Source) -> bool:
    return Source(_find_table(source)).has_columns(*_COLUMNS)


def load(source: Source) -> Corpus:
    table = _find_table(source)
    header, rows = read_rows(table)
    if missing := [column for column in _COLUMNS if column not in header]:
        raise build_damage_error(table, "the header", f"there is no column '{missing[0]}'")
    raw = table.parent / "Raw"
    videos: dict[tuple[str, str], list[Utterance]] = defaultdict(list)
    for number, row in enumerate(rows):
        cells = dict(zip(header, row, strict=True))
        split, utterance = _parse_row(cells, table, number, raw if raw.is_dir() else None)
        videos[split, cells["video_id"]].append(utterance)

    conversations = (
        Conversation(video, tuple(sorted(clips, key=_get_clip_number)), split, table)
        for (split, video), clips in videos.items()
    )
    return Corpus("mosei", tuple(conversations), SENTIMENTS)


def _find_table(source: Source) -> Path:
    return source.find_one("label.csv") or source.path


def _get_clip_number(utterance: Utterance) -> int:
    return int(utterance.extra["clip_id"])


def _parse_row(
    cells: dict[str, str], table: Path, number: int, raw: Path | None
) -> tuple[str, Utterance]:
    video, clip, text, label, mode = (cells[column].strip() for column in _COLUMNS)
    location = f"row {number + 2}"
    try:
        emotion = get_score_bin(float(label))
    except ValueError:
        emotion = None
    if emotion is None:
        raise build_damage_error(
            table, location, f"the label {label!r} is not a number from -3 to 3"
        )
    if not clip.isdecimal():
        raise build_damage_error(table, location, f"the clip_id {clip!r} is not a whole number")
    if not (split := find_split_name(mode)):
        raise build_damage_error(table, location, f"the mode {mode!r} is not train, valid or test")
    return split, Utterance(
        text=text,
        speaker=video,
        emotion=emotion,
        sentiment=SENTIMENTS[emotion],
        media=Clip(raw / video / f"{clip}.mp4") if raw else None,
        row=number,
        extra={"video_id": video, "clip_id": clip},
    )
