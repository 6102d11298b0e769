"""MELD (Poria et al., 2019): its tables, with the clips of MELD.Raw where they are present."""

import importlib.util
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from emocue.core.conversation import SPLITS, Clip, Conversation, Corpus, Utterance
from emocue.core.errors import InputError
from emocue.corpora.source import Source
from emocue.corpora.table import read_split

LAYOUTS = ("meld",)

_CLIP_DIRECTORIES = {
    "train": "train_splits",
    "dev": "dev_splits_complete",
    "test": "output_repeated_splits_test",
}
_ALTERNATE_CLIP_PREFIX = "final_videos_test"
"""The prefix under which some test utterances have a second, differently cut clip."""
_MAX_CLIP_SECONDS = 45.0
"""Only two clips are longer: short lines whose end time is wrong by minutes."""
_PUNCTUATION = str.maketrans("\x85\x91\x92\x93\x94\x96\x97", "…‘’“”–—")
"""Older copies hold Windows-1252 punctuation that was read as Latin-1."""


def recognises(source: Source) -> bool:
    columns = ("Dialogue_ID", "Utterance_ID", "Season", "StartTime")
    return source.has_columns(*columns) or bool(source.find("*_sent_emo.csv"))


def load(source: Source) -> Corpus:
    if source.path.is_dir():
        tables = [table for split in SPLITS if (table := source.find_one(f"{split}_sent_emo.csv"))]
        directory = source
    else:
        tables, directory = [source.path], Source(source.path.parent, depth=1)
    conversations = [c for table in tables for c in read_split(table, source)]
    clips = {split: _index_clips(directory, split) for split in {c.split for c in conversations}}
    return Corpus("meld", tuple(_attach_clips(c, clips[c.split]) for c in conversations))


def _index_clips(source: Source, split: str | None) -> dict[str, Path]:
    name = _CLIP_DIRECTORIES.get(split or "")
    directory = source.find_one(name) if name else None
    return {clip.name: clip for clip in directory.rglob("*.mp4")} if directory else {}


def _attach_clips(conversation: Conversation, clips: Mapping[str, Path]) -> Conversation:
    utterances = (
        replace(
            u, text=u.text.translate(_PUNCTUATION), media=_select_clip(conversation.id, u, clips)
        )
        for u in conversation.utterances
    )
    return replace(conversation, utterances=tuple(utterances))


def _select_clip(dialogue: str, utterance: Utterance, clips: Mapping[str, Path]) -> Clip | None:
    """Return the utterance's file. The table's times are the episode's, so only a duration."""
    name = f"dia{dialogue}_utt{utterance.extra.get('Utterance_ID')}.mp4"
    candidates = [clips[clip] for clip in (_ALTERNATE_CLIP_PREFIX + name, name) if clip in clips]
    if not candidates:
        return utterance.media
    if utterance.start is None or utterance.end is None:
        return Clip(candidates[0])
    span = utterance.end - utterance.start
    path = (
        min(candidates, key=lambda clip: abs(_read_duration(clip) - span))
        if len(candidates) > 1
        else candidates[0]
    )
    return Clip(path, 0.0, _MAX_CLIP_SECONDS) if span > _MAX_CLIP_SECONDS else Clip(path)


def _read_duration(clip: Path) -> float:
    if importlib.util.find_spec("av") is None:  # then no clip will be decoded anyway
        return math.inf
    from emocue.media.container import get_stated_duration, open_container

    try:
        with open_container(clip) as container:
            return get_stated_duration(container) or math.inf
    except InputError:
        return math.inf
