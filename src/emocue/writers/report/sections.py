"""The report's section for one conversation."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from emocue.analysis.ablations import find_deciding_modalities
from emocue.analysis.moments import find_moments
from emocue.analysis.statistics import GroupStatistics
from emocue.core.prediction import Turn
from emocue.writers.formatting import (
    DISPLAY_NAMES,
    describe_ablations,
    describe_deciding_modalities,
    format_time,
    is_uncertain,
)
from emocue.writers.report.overview import Overview
from emocue.writers.rows import format_link
from emocue.writers.timeline import MAX_LANES, build_timeline

MAX_NAME_WORD_CHARACTERS = 24
"""The speaker column fits the longest word of any name, up to this length."""


class Line(NamedTuple):
    """A transcript line, preformatted because template expressions are slow."""

    position: int
    classes: str
    speaker_index: int
    speaker: str
    time: str
    text: str
    emotion: str | None
    confidence: str
    shift: str | None
    """The sentiment, if it shifts here."""
    decision: str
    ablations: str
    recording_index: int | None
    offset_seconds: float


def format_position(turn: Turn, turns: Sequence[Turn]) -> str:
    """Return the start time of `turn`, or its number from 1 if `turns` have no distinct times."""
    has_one_time = len(turns) > 1 and turns[0].start == turn.start == turns[-1].start
    return f"#{turn.index + 1}" if turn.start is None or has_one_time else format_time(turn.start)


class Section:
    """The values that the template shows for one conversation.

    Args:
        turns: The conversation's turns.
        overview: The statistics of all conversations.
        index: The conversation's index in `overview`.
        styles: The CSS class of each emotion.
        output_directory: The directory to which links to recordings are relative, if any.
        has_charts: Whether to lay out the timeline and the moments.
    """

    def __init__(
        self,
        turns: Sequence[Turn],
        overview: Overview,
        index: int,
        styles: Mapping[str, str],
        output_directory: Path | None,
        has_charts: bool,
    ) -> None:
        self.turns, self._styles = turns, styles
        self.statistics = overview.views[0].rows[index]
        self.speakers = overview.speakers[index]
        self.speaker_count = len(self.speakers) - ("" in self.speakers)
        files = dict.fromkeys(t.utterance.media.path for t in turns if t.utterance.media)
        self.recording_urls = {
            file: quote(os.fsencode(format_link(file, output_directory)))
            for file in (files if output_directory else ())
        }
        has_charts = has_charts and bool(self.statistics.label_counts)
        self.moments = find_moments(turns) if has_charts else []
        self.timeline = build_timeline(turns, self.moments) if has_charts else None
        self.deciding_modalities = {
            name for turn in turns if turn.without for name in find_deciding_modalities(turn)
        }

    @property
    def duration_seconds(self) -> float:
        times = [time for turn in self.turns for time in (turn.start, turn.end) if time is not None]
        return max(times) - min(times) if times else 0

    @property
    def shift_count(self) -> int:
        return sum(bool(turn.shift) for turn in self.turns)

    @property
    def name_width(self) -> int:
        lengths = (len(word) for name in self.speakers for word in name.split())
        return min(max(lengths, default=0), MAX_NAME_WORD_CHARACTERS)

    def list_frequent_speakers(self) -> list[tuple[str, GroupStatistics]]:
        """Return the speakers with the most turns, as many as the timeline has lanes."""
        return sorted(self.speakers.items(), key=lambda pair: -pair[1].turn_count)[:MAX_LANES]

    def list_modalities(self) -> list[str]:
        """Return the display names of the modalities that the labels used."""
        used = dict.fromkeys(modality for turn in self.turns for modality in turn.modalities)
        return [DISPLAY_NAMES.get(modality, modality) for modality in used]

    def iterate_lines(self) -> Iterator[Line]:
        """Yield the transcript. A line's CSS classes are what the filters match."""
        speaker_indexes = {name: index for index, name in enumerate(self.speakers)}
        recording_indexes = {file: index for index, file in enumerate(self.recording_urls)}
        for turn in self.turns:
            clip, speaker = turn.utterance.media, turn.speaker or ""
            classes = [self._styles.get(turn.emotion or "", "unlabelled"), turn.sentiment or ""]
            classes += ["uncertain"] * is_uncertain(turn) + ["shift"] * bool(turn.shift)
            classes += ["speaker-shift"] * bool(turn.speaker_shift)
            classes += find_deciding_modalities(turn) if turn.without else ()
            yield Line(
                turn.index,
                " ".join(classes),
                speaker_indexes[speaker],
                speaker,
                format_position(turn, self.turns),
                turn.text,
                turn.emotion,
                "corrected" if turn.confidence is None else f"{turn.confidence:.0%}",
                turn.sentiment if turn.shift else None,
                describe_deciding_modalities(turn) if turn.without else "",
                describe_ablations(turn),
                recording_indexes.get(clip.path) if clip else None,
                round(max(clip.start or 0, 0), 2) if clip else 0,
            )
