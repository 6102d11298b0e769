"""The text and emotion tiers of each speaker, for the ELAN and TextGrid writers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from emocue.core.prediction import Prediction
from emocue.readers.annotations import elan, textgrid
from emocue.readers.annotations.tiers import INPUT_TIER_SUFFIX, Tier
from emocue.readers.document import Document
from emocue.writers.files import FormatLimitError
from emocue.writers.formatting import format_single_line
from emocue.writers.rows import Group
from emocue.writers.spans import list_timed_turns

MIN_DURATION_SECONDS = 0.001
_TEXT_TIER_NAME = re.compile(r"(.* - )?text( \d+)?")


class Interval(NamedTuple):
    start: float
    end: float
    text: str
    emotion: str


@dataclass(frozen=True, slots=True)
class TierPair:
    """A speaker's text tier and emotion tier, whose intervals are ordered and do not overlap."""

    speaker: str | None
    text_name: str
    emotion_name: str
    intervals: Sequence[Interval]


def get_only_prediction(groups: Iterable[Group]) -> Prediction:
    """Return the conversation in `groups`. `Format.write` refuses a second one."""
    predictions = [prediction for group in groups for prediction in group]
    if not predictions:
        raise FormatLimitError("There is no conversation to write.")
    return predictions[0]


def build_tier_pairs(prediction: Prediction) -> list[TierPair]:
    """Return a pair for each speaker of `prediction`, and more where their turns overlap."""
    tracks: dict[str, list[list[Interval]]] = defaultdict(list)
    for (start, end), turn in list_timed_turns(prediction):
        start = round(max(start, 0), 6)
        end = round(max(end, start + MIN_DURATION_SECONDS), 6)
        speaker_tracks = tracks[format_single_line(turn.speaker or "")]
        track = next((track for track in speaker_tracks if track[-1].end <= start), None)
        if track is None:
            speaker_tracks.append(track := [])
        track.append(Interval(start, end, turn.text, turn.emotion or ""))
    pairs = []
    for speaker, speaker_tracks in tracks.items():
        for number, track in enumerate(speaker_tracks, start=1):
            prefix, suffix = speaker and f"{speaker} - ", f" {number}" * (number > 1)
            names = f"{prefix}text{suffix}", f"{prefix}emotion{suffix}"
            pairs.append(TierPair(speaker or None, *names, track))
    return pairs


def read_input_tiers(prediction: Prediction) -> tuple[Document | None, list[Tier]]:
    """Return the input of `prediction` with all its tiers, if it is an ELAN or TextGrid file."""
    source = prediction.conversation.source
    for reader in (elan, textgrid):
        if source and source.suffix.lower() in reader.SUFFIXES and source.is_file():
            document = Document.open(source)
            return document, list(reader.read_tiers(document))
    return None, []


def rename_input_tiers(
    names: Collection[str], pairs: Iterable[TierPair], ambiguous: Iterable[str] = ()
) -> dict[str, str]:
    """Return the new name of each input tier that would be mistaken for a result tier.

    Args:
        names: The names of the input's tiers.
        pairs: The result's tiers.
        ambiguous: Further names to mark, whose tiers would be read back as speech.
    """
    reserved = {name for pair in pairs for name in (pair.text_name, pair.emotion_name)}
    reserved.update(ambiguous)
    for match in filter(None, map(_TEXT_TIER_NAME.fullmatch, names)):
        if (emotion_name := f"{match[1] or ''}emotion{match[2] or ''}") in names:
            reserved |= {match[0], emotion_name}
    renamed = {}
    for name in reserved.intersection(names):
        renamed[name] = name + INPUT_TIER_SUFFIX
        while renamed[name] in names:
            renamed[name] += INPUT_TIER_SUFFIX
    return renamed
