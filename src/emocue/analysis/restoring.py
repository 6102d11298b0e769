"""Rebuilding predictions from a saved result table, so that any writer can convert it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from emocue.analysis.corrections import (
    find_probability_columns,
    get_probabilities,
    parse_number,
    resolve_labels,
)
from emocue.analysis.moments import find_least_certain
from emocue.analysis.saved_results import Record, RecordSource, get_source
from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.core.prediction import Prediction, SpeakerShiftTracker, Turn
from emocue.readers.recordings import is_recording

_RESULT_COLUMNS = frozenset(
    [
        *("conversation", "index", "speaker", "start", "end", "text", "emotion", "confidence"),
        *("sentiment", "shift", "shift_probability", "modalities", "probabilities", "valence"),
        *("speaker_shift", "without", "split"),
    ]
)
_ABLATION_PREFIXES = ("emotion_without_", "confidence_without_")


def restore_predictions(table: RecordSource) -> list[list[Prediction]]:
    """Return the predictions of each input of a saved `table`, with the user's corrections.

    Turns are put in the order of their `index`, and shifts are recomputed from the sentiments.
    """
    records = list(table.iterate_records())
    sources = [get_source(record) for record in records]
    has_sources = len(set(sources)) > 1
    media_counts = Counter(str(record.get("media")) for record in records)
    table_path = Path(table.name)
    inputs: dict[str, dict[tuple[str, str], list[Turn]]] = defaultdict(lambda: defaultdict(list))
    for row, (record, source) in enumerate(zip(records, sources, strict=True)):
        try:
            clip = _restore_clip(record, table_path.parent, media_counts)
            turn = _restore_turn(record, row, table_path.stem, clip, has_sources)
        except ValueError as error:
            raise table.build_error(row, error) from error
        key = turn.conversation, _format_cell(record.get("split"))
        inputs[(has_sources and source) or table.name][key].append(turn)

    turns = [t for group in inputs.values() for own in group.values() for t in own]
    known = chain.from_iterable(turn.probabilities for turn in turns)
    emotions = tuple(dict.fromkeys([*known, *(turn.emotion for turn in turns if turn.emotion)]))
    return [
        [
            _build_prediction(Conversation(name, (), split or None, Path(source)), own, emotions)
            for (name, split), own in group.items()
        ]
        for source, group in inputs.items()
    ]


def select_least_certain(
    groups: Sequence[Sequence[Prediction]], count: int
) -> list[list[Prediction]]:
    """Reduce `groups` to the `count` turns of lowest confidence, with rows in that order."""
    selected: dict[int, list[Turn]] = defaultdict(list)
    turns = ((id(p), turn) for group in groups for p in group for turn in p.turns)
    for rank, (owner, turn) in enumerate(find_least_certain(turns, count)):
        selected[owner].append(replace(turn, utterance=replace(turn.utterance, row=rank)))
    return [
        [replace(p, turns=_sort_by_index(selected[id(p)])) for p in group if id(p) in selected]
        for group in groups
    ]


def _sort_by_index(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    return tuple(sorted(turns, key=lambda turn: turn.index))


def _build_prediction(
    conversation: Conversation, turns: Sequence[Turn], emotions: tuple[str, ...]
) -> Prediction:
    indexes = {turn.index for turn in turns}
    if len(indexes) < len(turns) or -1 in indexes:  # Rows were inserted, or the column was deleted.
        turns = [replace(turn, index=index) for index, turn in enumerate(turns)]
    ordered = tuple(_recompute_shifts(_sort_by_index(turns)))
    utterances = tuple(turn.utterance for turn in ordered)
    return Prediction(replace(conversation, utterances=utterances), ordered, emotions)


def _recompute_shifts(turns: Sequence[Turn]) -> Iterator[Turn]:
    tracker, previous = SpeakerShiftTracker(), None
    for turn in turns:
        shift = previous != turn.sentiment if previous and turn.sentiment else None
        previous = turn.sentiment or previous
        yield replace(turn, shift=shift, speaker_shift=tracker.update_shift(turn))


def _restore_turn(
    record: Record, row: int, default_id: str, clip: Clip | None, has_sources: bool
) -> Turn:
    labels = resolve_labels(record)
    # `turn`, `language` and `model` are the result's only directly after `speaker_shift`.
    columns = list(record)
    following = columns[columns.index("speaker_shift") + 1 :] if "speaker_shift" in record else []
    has_turn = following[:1] == ["turn"] and _format_cell(record["turn"]).isdecimal()
    has_model = following[has_turn : has_turn + 2] == ["language", "model"]
    used = {
        *_RESULT_COLUMNS,
        *find_probability_columns(record).values(),
        *["source"] * has_sources,
        *["media"] * bool(clip),
        *["turn"] * has_turn,
        *["language", "model"] * has_model,
    }
    utterance = Utterance(
        text=_format_cell(record.get("text")),
        speaker=_format_cell(record.get("speaker")) or None,
        start=parse_number(record, "start"),
        end=parse_number(record, "end"),
        media=clip,
        row=row,
        extra={
            column: _format_cell(cell)
            for column, cell in record.items()
            if column not in used and not column.startswith(_ABLATION_PREFIXES)
        },
    )
    index = parse_number(record, "index")
    is_predicted = labels.emotion and not labels.is_corrected
    return Turn(
        conversation=_format_cell(record.get("conversation")) or default_id,
        index=-1 if index is None else int(index),
        utterance=utterance,
        emotion=labels.emotion,
        confidence=parse_number(record, "confidence") if is_predicted else None,
        sentiment=labels.sentiment,
        shift_probability=parse_number(record, "shift_probability"),
        modalities=tuple(re.findall(r"\w+", _format_cell(record.get("modalities")))),
        probabilities=get_probabilities(record),
        valence=labels.valence,
        without=_restore_ablations(record, labels.emotion or "") if is_predicted else {},
        language=(has_model and _format_cell(record["language"])) or None,
        model=(has_model and _format_cell(record["model"])) or None,
        turn=int(record["turn"]) if has_turn else None,
    )


def _restore_clip(record: Record, directory: Path, media_counts: Counter[str]) -> Clip | None:
    if not is_recording(link := _format_cell(record.get("media"))):
        return None
    if media_counts[link] == 1:  # The file is this row's clip, and the times refer to another.
        return Clip(directory / link)
    return Clip(directory / link, parse_number(record, "start"), parse_number(record, "end"))


def _restore_ablations(record: Record, emotion: str) -> dict[str, dict[str, float]]:
    """A flat table lacks the top emotion's probability, so that of `emotion` is its lower bound."""
    if isinstance(nested := record.get("without"), dict):
        return {
            name: get_probabilities({"probabilities": row}) for name, row in nested.items() if row
        }
    ablations = {}
    for column, top_emotion in record.items():
        if top_emotion and (name := column.removeprefix(_ABLATION_PREFIXES[0])) != column:
            probability = parse_number(record, _ABLATION_PREFIXES[1] + name) or 0.0
            ablations[name] = {str(top_emotion): probability, emotion: probability}
    return ablations


def _format_cell(cell: Any) -> str:
    return "" if cell is None else str(cell)
