"""Validating a corpus before training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from emocue.core.conversation import MODALITIES, SPLITS, Conversation, Corpus, Utterance
from emocue.core.errors import InputError
from emocue.core.labels import Labels
from emocue.core.progress import Progress, ignore_progress
from emocue.corpora.overlap import find_shared_conversations
from emocue.corpora.relabelling import apply_label_map

_MIN_UTTERANCE_SECONDS = 0.25
_MAX_UTTERANCE_SECONDS = 120.0
_END_TOLERANCE_SECONDS = 0.5
"""Times are rounded, and codecs trim: a clip may end this far past its recording."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One kind of problem, and every location that has it."""

    problem: str
    places: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class SplitCounts:
    conversations: int
    utterances: int
    speakers: int
    emotions: Mapping[str, int]
    sentiments: Mapping[str, int]
    modalities: Mapping[str, int]
    """The utterances that have words, a clip ("media"), or features of each modality."""


@dataclass(frozen=True, slots=True)
class CorpusReport:
    name: str
    splits: Mapping[str, SplitCounts]
    faults: tuple[Finding, ...]
    """Invalid or missing data, and whatever would bias a score."""
    notes: tuple[Finding, ...]
    """Unusual data that may be intentional."""


_Findings = Iterator[tuple[str, str]]
"""Pairs of a problem and a location."""


def check(
    corpus: Corpus,
    *,
    media: bool = True,
    label_map: Mapping[str, str] | None = None,
    progress: Progress = ignore_progress,
) -> CorpusReport:
    """Count a corpus and list its faults.

    Args:
        corpus: The labelled data.
        media: Whether to decode every recording once.
        label_map: The new label for each of some labels.
        progress: Called with a task's name, the amount done and the total.
    """
    corpus = apply_label_map(corpus, label_map)
    splits = {name: _count_split(part) for name in SPLITS if (part := corpus.split(name))}
    shared = (
        (
            "conversations that are also in another split",
            f"{_format_name(one)} = {_format_name(other)}",
        )
        for one, other in find_shared_conversations(corpus.conversations)
    )
    faults = _group_findings(
        _find_label_faults(corpus, splits),
        _find_time_faults(corpus),
        _find_feature_gaps(corpus),
        _find_missing_media(corpus),
        _find_unreadable_media(corpus, progress) if media else (),
        shared,
    )
    return CorpusReport(corpus.name, splits, faults, _group_findings(_find_notes(corpus, splits)))


def _group_findings(*found: Iterable[tuple[str, str]]) -> tuple[Finding, ...]:
    places: dict[str, list[str]] = defaultdict(list)
    for pairs in found:
        for problem, location in pairs:
            places[problem].append(location)
    return tuple(Finding(problem, tuple(where)) for problem, where in places.items())


def _format_name(conversation: Conversation) -> str:
    return f"{conversation.split or 'train'} {conversation.id}"


def _format_location(conversation: Conversation, index: int) -> str:
    return f"{_format_name(conversation)}, turn {index}"


def _iterate_turns(corpus: Corpus) -> Iterator[tuple[Conversation, int, Utterance]]:
    return ((c, i, u) for c in corpus.conversations for i, u in enumerate(c.utterances))


def _count_split(conversations: Sequence[Conversation]) -> SplitCounts:
    utterances = [u for conversation in conversations for u in conversation.utterances]
    modalities = Counter(
        words=sum(bool(u.text.strip()) for u in utterances),
        media=sum(u.media is not None for u in utterances),
    )
    for conversation in conversations:
        for modality, features in conversation.features.items():
            modalities[f"{modality} features"] += int(features.present.sum())
    return SplitCounts(
        conversations=len(conversations),
        utterances=len(utterances),
        speakers=len({u.speaker for u in utterances if u.speaker}),
        emotions=dict(Counter(u.emotion for u in utterances if u.emotion).most_common()),
        sentiments=dict(Counter(u.sentiment for u in utterances if u.sentiment).most_common()),
        modalities=dict(+modalities),
    )


def _find_label_faults(corpus: Corpus, splits: Mapping[str, SplitCounts]) -> _Findings:
    for name, counts in splits.items():
        if not counts.emotions and not counts.sentiments:
            yield "splits with no label", name
        trained = splits.get("train", counts).emotions
        for emotion in sorted(counts.emotions.keys() - trained.keys()):
            yield "emotions that train lacks", f"{emotion!r} in {name}"
    origins = {conversation.label_origin for conversation in corpus.conversations}
    if "model" in origins:
        yield "labels that are a model's uncorrected predictions", corpus.display_name
    if "conflicting" in origins:
        yield "corrections in 'emotion' that contradict 'input_emotion'", corpus.display_name
    try:
        labels = Labels.from_utterances(
            (u for _, _, u in _iterate_turns(corpus)), corpus.sentiments
        )
    except InputError as error:
        yield "emotions with no sentiment", str(error)
        return
    for conversation, index, u in _iterate_turns(corpus):
        if u.emotion and u.sentiment and u.sentiment not in labels.polarities[u.emotion]:
            location = f"{_format_location(conversation, index)} ({u.emotion}, {u.sentiment})"
            yield "sentiments that contradict their emotion", location


def _find_time_faults(corpus: Corpus) -> _Findings:
    for conversation in corpus.conversations:
        previous = None
        for index, utterance in enumerate(conversation.utterances):
            start, end, location = (
                utterance.start,
                utterance.end,
                _format_location(conversation, index),
            )
            if min(start or 0, end or 0) < 0:
                yield "negative times", location
            if start is None:
                continue
            if end is not None and end < start:
                yield (
                    "utterances that end before they start",
                    f"{location} ({start:g} to {end:g} s)",
                )
            if previous is not None and start < previous:
                yield "utterances that start before the one above", location
            previous = start


def _find_feature_gaps(corpus: Corpus) -> _Findings:
    for modality in MODALITIES:
        if not any(modality in conversation.features for conversation in corpus.conversations):
            continue
        for conversation in corpus.conversations:
            features = conversation.features.get(modality)
            for index in range(len(conversation)):
                location = _format_location(conversation, index)
                if features is None or not features.present[index]:
                    yield f"utterances with no {modality} features", location
                elif (features.values[index] != features.values[index]).any():  # NaN
                    yield f"utterances with empty cells in their {modality} features", location


def _find_missing_media(corpus: Corpus) -> _Findings:
    if not any(utterance.media for _, _, utterance in _iterate_turns(corpus)):
        return
    for conversation, index, utterance in _iterate_turns(corpus):
        location = _format_location(conversation, index)
        if utterance.media and not utterance.media.path.is_file():
            yield "utterances whose media file is missing", f"{location} ({utterance.media.path})"
        elif not utterance.media and (utterance.emotion or utterance.sentiment):
            yield "utterances whose media file is missing", location


def _find_unreadable_media(corpus: Corpus, progress: Progress) -> _Findings:
    ends: dict[Path, list[tuple[str, float]]] = defaultdict(list)
    for conversation, index, utterance in _iterate_turns(corpus):
        if (clip := utterance.media) and clip.path.is_file():
            ends[clip.path].append(
                (_format_location(conversation, index), clip.end or clip.start or 0)
            )
    if not ends:
        return
    from emocue.media.audio import read_blocks
    from emocue.speech.samples import SAMPLE_RATE

    for done, (path, uses) in enumerate(ends.items(), start=1):
        try:
            seconds = sum(map(len, read_blocks(path))) / SAMPLE_RATE
        except InputError as error:
            yield "media files that cannot be decoded", str(error)
        else:
            for location, end in uses:
                if end > seconds + _END_TOLERANCE_SECONDS:
                    where = f"{location} ({end:g} s; {path.name} lasts {seconds:.1f} s)"
                    yield "utterances that end after their recording", where
        progress("Decoding media", done, len(ends))


def _find_notes(corpus: Corpus, splits: Mapping[str, SplitCounts]) -> _Findings:
    for name in SPLITS:
        if name not in splits:
            yield "splits that are absent", name
        elif "train" in splits:
            for emotion in sorted(splits["train"].emotions.keys() - splits[name].emotions.keys()):
                yield "emotions that dev or test lacks", f"{emotion!r} in {name}"
    has_words = any("words" in counts.modalities for counts in splits.values())
    for conversation, index, utterance in _iterate_turns(corpus):
        location = _format_location(conversation, index)
        if not utterance.emotion and not utterance.sentiment:
            yield "unlabelled utterances, which serve as context only", location
        if has_words and not utterance.text.strip():
            yield "utterances with no words", location
        if utterance.start is not None and utterance.end is not None:
            seconds = utterance.end - utterance.start
            if 0 <= seconds < _MIN_UTTERANCE_SECONDS:
                yield f"utterances shorter than {_MIN_UTTERANCE_SECONDS:g} s", location
            elif seconds > _MAX_UTTERANCE_SECONDS:
                yield (
                    f"utterances longer than {_MAX_UTTERANCE_SECONDS:g} s",
                    f"{location} ({seconds:.0f} s)",
                )
