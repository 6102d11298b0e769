"""EmoryNLP (Zahiri and Choi, 2018), as the CSV files that accompany MELD."""

import re
from dataclasses import replace
from pathlib import Path

from emocue.core.conversation import SPLITS, Corpus, Utterance
from emocue.corpora.source import Source
from emocue.corpora.table import read_split

LAYOUTS = ()

_SENTIMENTS = {
    **dict.fromkeys(("anger", "fear", "sadness"), "negative"),
    "neutral": "neutral",
    **dict.fromkeys(("joy", "peaceful", "powerful"), "positive"),
}
_QUOTED_NAME = re.compile(r"""(['"])(.*?)\1\s*[,\]]""")


def recognises(source: Source) -> bool:
    columns = ("Scene_ID", "Utterance_ID", "Season", "Episode")
    return source.has_columns(*columns) or bool(_find_tables(source))


def load(source: Source) -> Corpus:
    tables = _find_tables(source) or [source.path]
    scenes = (
        replace(scene, utterances=tuple(map(_join_speakers, scene.utterances)))
        for table in tables
        for scene in read_split(table, source)
    )
    return Corpus("emorynlp", tuple(scenes), _SENTIMENTS)


def _find_tables(source: Source) -> list[Path]:
    return [table for split in SPLITS if (table := source.find_one(f"emorynlp_{split}*.csv"))]


def _join_speakers(utterance: Utterance) -> Utterance:
    """Speakers are written as Python lists, such as `['Ross Geller', 'Rachel Green']`."""
    names = [name for _, name in _QUOTED_NAME.findall(utterance.speaker or "")]
    return replace(utterance, speaker=" & ".join(names) or utterance.speaker)
