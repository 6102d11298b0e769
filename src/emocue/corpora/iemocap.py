"""IEMOCAP (Busso et al., 2008), six-way or four-way."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from emocue.core.conversation import Clip, Conversation, Corpus, Utterance
from emocue.core.errors import InputError
from emocue.corpora.source import Source
from emocue.readers.document import Document

_CODES = {
    "hap": "joy",
    "sad": "sadness",
    "neu": "neutral",
    "ang": "anger",
    "exc": "excited",
    "fru": "frustrated",
}
EMOTIONS = {"iemocap6": tuple(_CODES.values()), "iemocap4": tuple(_CODES.values())[:4]}
"""Each label set, in the order in which the feature pickles number it."""
LAYOUTS = tuple(EMOTIONS)

SENTIMENTS = {  # GraphSmile, Table I
    **dict.fromkeys(("sadness", "anger", "frustrated"), "negative"),
    "neutral": "neutral",
    **dict.fromkeys(("joy", "excited"), "positive"),
}
USUAL_DEV = frozenset(
    """Ses01M_impro01 Ses01M_script03_1 Ses02F_impro02 Ses02F_impro07 Ses02M_script01_2
    Ses03F_impro01 Ses03M_impro02 Ses03M_impro08a Ses03M_script02_2 Ses03M_script03_2
    Ses04F_impro07 Ses04F_script02_1""".split()  # noqa: SIM905
)

_TRANSCRIPTS = "dialog/transcriptions/Ses*.txt"
_SPAN = r"\[\s*(?P<start>\d+\.?\d*)\s*-\s*(?P<end>\d+\.?\d*)\s*\]"
_TRANSCRIPT_LINE = re.compile(
    rf"(?P<id>(?:Ses\w+_)?[MF]\w*)\s*(?:{_SPAN}|\[[^]]*\])?\s*:(?P<text>.*)"
)
_LABEL_LINE = re.compile(rf"{_SPAN}\s+(?P<id>Ses\w+)\s+(?P<code>\w+)")


def recognises(source: Source) -> bool:
    return bool(source.find(_TRANSCRIPTS))


def load(source: Source) -> Corpus:
    name = source.layout or "iemocap6"
    emotions = EMOTIONS[name]
    conversations = tuple(_read_dialogue(path, emotions) for path in source.find(_TRANSCRIPTS))
    return Corpus(name, conversations, {emotion: SENTIMENTS[emotion] for emotion in emotions})


def _read_dialogue(transcript: Path, emotions: Collection[str]) -> Conversation:
    name, session = transcript.stem, transcript.parents[2]
    evaluation = session / "dialog" / "EmoEvaluation" / transcript.name
    if not evaluation.is_file():
        raise InputError(f"{evaluation}: missing, and it holds the labels. Unpack IEMOCAP whole.")
    labels = {match["id"]: match for match in _match_lines(_LABEL_LINE, evaluation)}

    lines = [
        (line, labels.pop(line["id"], None)) for line in _match_lines(_TRANSCRIPT_LINE, transcript)
    ]
    lines += [(label, label) for label in labels.values()]  # labelled, but never transcribed
    timed: list[tuple[float, Utterance]] = []
    sort_time = 0.0
    for line, label in lines:
        utterance = _build_utterance(line, label, emotions)
        # A line without a time stays behind the line that it follows in the file.
        sort_time = sort_time if utterance.start is None else utterance.start
        timed.append((sort_time, replace(utterance, media=_find_clip(session, name, utterance))))
    timed.sort(key=lambda pair: pair[0])

    split = "test" if name.startswith("Ses05") else "dev" if name in USUAL_DEV else "train"
    return Conversation(name, tuple(utterance for _, utterance in timed), split, transcript)


def _match_lines(pattern: re.Pattern[str], path: Path) -> list[re.Match[str]]:
    lines = Document.open(path).iterate_lines()
    return [match for _, line in lines if (match := pattern.match(line.strip()))]


def _build_utterance(
    line: re.Match[str], label: re.Match[str] | None, emotions: Collection[str]
) -> Utterance:
    span = line if line["start"] else label
    emotion = _CODES.get(label["code"]) if label else None
    return Utterance(
        text=line.groupdict().get("text", "").strip(),
        speaker=line["id"].rpartition("_")[2][:1],
        start=float(span["start"]) if span else None,
        end=float(span["end"]) if span else None,
        emotion=emotion if emotion in emotions else None,
        extra={"Utterance_ID": line["id"]},
    )


def _find_clip(session: Path, dialogue: str, utterance: Utterance) -> Clip | None:
    """The video is preferred, since it alone gives both voice and face."""
    video = session / "dialog" / "avi" / "DivX" / f"{dialogue}.avi"
    if utterance.start is not None and video.is_file():
        return Clip(video, utterance.start, utterance.end)
    sentence = session / "sentences" / "wav" / dialogue / f"{utterance.extra['Utterance_ID']}.wav"
    return Clip(sentence) if sentence.is_file() else None
