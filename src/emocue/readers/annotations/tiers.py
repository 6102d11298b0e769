"""Converting an annotation tool's tiers to utterances with their emotion labels."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from emocue.core.conversation import Conversation, LabelOrigin, Utterance
from emocue.infra.results import is_unedited_result
from emocue.readers.document import Document
from emocue.text.segmentation import Fragment, iterate_sentences, merge_by_start_time

INPUT_TIER_SUFFIX = " (input)"
"""Marks a tier that a result kept from its input, and that is not read beside the result's."""
_SPEECH_LEVEL = re.compile(
    r"(?:utt|utterance|sentence|phrase|transcript|transcription|text|tx|speech|ipu|turn|segment"
    r"|default)s?"
)
_WORD_LEVEL = re.compile(r"(?:word|wrd|ort|ortho|token|mot)s?")
_EMOTION_LEVEL = re.compile(r"(?:emotion|emo|affect)s?")
_METADATA_LEVEL = re.compile(
    r"(?:phon|phone|phoneme|phonetic|syll?|syllable|ipa|morph|gloss|translation|ft|note|comment"
    r"|gesture|gaze|noise|event|sentiment|ref|misc)s?"
)
_SCHEME_LEVEL = re.compile(r"(?:segment|mau|kan|tone|tobi|pitch|stress|pos)s?")
"""Annotation schemes whose names can also be a speaker's, so that the content decides."""
_PAIRED_NAME = re.compile(r"(?:(?P<speaker>.*) - )?(?P<level>text|emotion)(?: \d+)?", re.DOTALL)
"""The names of the tiers that emocue writes."""
_PROSE = re.compile(r"[a-z]{2}(?:,? [a-z]{2}|[.!?]$)")
_SILENCES = frozenset(["", "#", "_", "sil", "sp", "spn", "<sil>", "<eps>", "<p:>", "{sl}"])
_MAX_LABELS_PER_UTTERANCE = 100
"""Bounds the search for an overlapping label, so that it takes linear time."""
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True, slots=True)
class Tier:
    """A named sequence of annotated intervals."""

    name: str
    intervals: list[Fragment]
    participant: str | None = None
    is_point_tier: bool = False
    """Whether its intervals are points in time, which are never speech."""
    is_dependent: bool = False
    """Whether it annotates another tier. Only ELAN's `read_tiers` sets it."""


def is_emotion_tier(tier: Tier) -> bool:
    """Return whether the name of `tier` says that it holds emotion labels."""
    paired = _PAIRED_NAME.fullmatch(tier.name)
    return paired["level"] == "emotion" if paired else _has_level(tier.name, _EMOTION_LEVEL)


def is_speech_tier(tier: Tier) -> bool:
    """Return False for a `tier` of phones, translations, comments, labels and the like."""
    if is_emotion_tier(tier):
        return False
    if _PAIRED_NAME.fullmatch(tier.name):
        return True
    if _has_level(tier.name, _SCHEME_LEVEL) and not _has_level(tier.name, _WORD_LEVEL):
        texts = [interval.text.strip() for interval in tier.intervals if interval.text.strip()]
        if 2 * sum(bool(_PROSE.search(text)) for text in texts) < max(len(texts), 1):
            return False
    return not _has_level(tier.name, _METADATA_LEVEL)


def get_speaker(tier: Tier) -> str | None:
    """Return the speaker of `tier`: "Ann - words" and "tx@Ann" are Ann's, and "words" has none."""
    if tier.participant:
        return tier.participant
    if paired := _PAIRED_NAME.fullmatch(tier.name):
        return paired["speaker"]

    def remove_level(match: re.Match[str]) -> str:
        levels = (_SPEECH_LEVEL, _WORD_LEVEL, _EMOTION_LEVEL)
        return "" if any(level.fullmatch(match[0].lower()) for level in levels) else match[0]

    name = tier.name.removesuffix(INPUT_TIER_SUFFIX)
    return _WORD.sub(remove_level, name).strip(" -_@:./()[]") or None


def has_speaker_pair(tiers: Iterable[Tier]) -> bool:
    """Return whether `tiers` include both `NAME - text` and `NAME - emotion`, as a result does."""
    matches = filter(None, (_PAIRED_NAME.fullmatch(tier.name) for tier in tiers))
    levels = {(match["speaker"], match["level"]) for match in matches}
    return any(name and (name, "text") in levels for name, level in levels if level == "emotion")


def build_conversation(
    document: Document, tiers: Iterable[Tier], *, is_result: bool
) -> list[Conversation]:
    """Return the conversation of an annotation file, with the origin of its labels.

    Args:
        document: The file. If the caller selected an `emotion` column, its labels are trusted.
        tiers: The tiers to read.
        is_result: Whether the file has tiers that emocue wrote, edited since or not.
    """
    origin: LabelOrigin = "input"
    if "emotion" not in document.columns:
        if document.path and is_unedited_result(document.path):
            origin = "model"
        elif is_result:
            origin = "corrected"
    conversations = document.build_conversation(_build_utterances(tiers))
    return [replace(conversation, label_origin=origin) for conversation in conversations]


def _build_utterances(tiers: Iterable[Tier]) -> list[Utterance]:
    """Return each speaker's annotated utterances or, without those, their words as sentences."""
    tiers = [tier for tier in tiers if not tier.is_point_tier]
    emotion_tiers = list(filter(is_emotion_tier, tiers))
    speech_tiers = list(filter(is_speech_tier, tiers))
    tracks: list[list[Utterance]] = []
    if paired_emotions := [tier for tier in emotion_tiers if _PAIRED_NAME.fullmatch(tier.name)]:
        paired = [tier for tier in speech_tiers if _PAIRED_NAME.fullmatch(tier.name)]
        tracks = [_read_verbatim(tier, paired_emotions) for tier in paired]
        # A result keeps its input's tiers, whose text the paired tiers repeat.
        words = set().union(*map(_collect_words, paired))
        speech_tiers = [t for t in speech_tiers if not paired or not _is_repeat(t, words)]
        emotion_tiers.sort(key=lambda tier: not _PAIRED_NAME.fullmatch(tier.name))
    utterances = merge_by_start_time(tracks + _build_tracks(speech_tiers))
    return _attach_emotions(utterances, emotion_tiers) if emotion_tiers else utterances


def _has_level(name: str, level: re.Pattern[str]) -> bool:
    return any(level.fullmatch(word) for word in _WORD.findall(name.lower()))


def _collect_words(tier: Tier) -> set[str]:
    texts = (interval.text.lower() for interval in tier.intervals)
    return {word for text in texts if text.strip() not in _SILENCES for word in _WORD.findall(text)}


def _is_repeat(tier: Tier, words: set[str]) -> bool:
    own = _collect_words(tier)
    is_marked = _PAIRED_NAME.fullmatch(tier.name) or tier.name.endswith(INPUT_TIER_SUFFIX)
    return bool(is_marked) or 5 * len(own - words) <= len(own)


def _read_verbatim(tier: Tier, emotion_tiers: Sequence[Tier]) -> list[Utterance]:
    """Return a paired tier's intervals. One without text is a turn if it has a label."""
    name = "emotion".join(tier.name.rsplit("text", 1))
    labels = {
        (interval.start, interval.end): interval.text.strip().lower()
        for emotion_tier in emotion_tiers
        if emotion_tier.name == name
        for interval in emotion_tier.intervals
        if interval.text.strip()
    }
    speaker = get_speaker(tier)
    return [
        Utterance(each.text.strip(), speaker, each.start, each.end, label)
        for each in tier.intervals
        if (label := labels.get((each.start, each.end))) or each.text.strip()
    ]


def _build_tracks(tiers: Iterable[Tier]) -> list[list[Utterance]]:
    phrases: dict[str | None, list[list[Utterance]]] = defaultdict(list)
    words: dict[str | None, list[Fragment]] = {}
    for tier in tiers:
        speaker = get_speaker(tier)
        fragments = [
            Fragment(text, interval.start, interval.end, speaker)
            for interval in tier.intervals
            if (text := " ".join(interval.text.split())).lower() not in _SILENCES
        ]
        are_words = len(fragments) > 3 and not any(" " in fragment.text for fragment in fragments)
        if _has_level(tier.name, _WORD_LEVEL) or (
            are_words and not _has_level(tier.name, _SPEECH_LEVEL)
        ):
            words[speaker] = words.get(speaker) or fragments
        elif fragments:
            phrases[speaker].append([Utterance(f.text, speaker, f.start, f.end) for f in fragments])
    if phrases:
        words.pop(None, None)  # It repeats every speaker's words.
    tracks = [track for own in phrases.values() for track in own]
    return tracks + [list(iterate_sentences(w)) for name, w in words.items() if name not in phrases]


def _attach_emotions(utterances: list[Utterance], tiers: Sequence[Tier]) -> list[Utterance]:
    """Label each utterance from its speaker's tiers, or else from tiers that name no speaker."""
    indexes: dict[str | None, list[int]] = defaultdict(list)
    for index, utterance in enumerate(utterances):
        indexes[utterance.speaker].append(index)
    intervals: dict[str | None, list[Fragment]] = defaultdict(list)
    for tier in reversed(tiers):  # For equal times, the interval of the earlier tier is used.
        intervals[get_speaker(tier)] += (each for each in tier.intervals if each.text.strip())
    labels: dict[int, str] = {}
    for speaker in sorted(intervals, key=lambda speaker: speaker not in indexes):
        if speaker in indexes or not speaker or len(indexes) == 1:
            own = indexes.get(speaker) or range(len(utterances))
            unlabelled = {index: utterances[index] for index in own if index not in labels}
            labels |= _match_intervals(intervals[speaker], unlabelled)
    return [replace(u, emotion=u.emotion or labels.get(i)) for i, u in enumerate(utterances)]


def _match_intervals(intervals: list[Fragment], utterances: dict[int, Utterance]) -> dict[int, str]:
    """Return the label with each utterance's times, or else the one that overlaps it most."""
    by_span = {(interval.start, interval.end): interval for interval in intervals}
    matches = {
        i: by_span[u.start, u.end] for i, u in utterances.items() if (u.start, u.end) in by_span
    }
    used = set(matches.values())
    spans = sorted(
        (interval.start, interval.end, interval.text)
        for interval in by_span.values()
        if interval.start is not None and interval.end is not None and interval not in used
    )
    labels = {index: interval.text for index, interval in matches.items()}
    for index, u in utterances.items():
        if index in labels or u.start is None or u.end is None:
            continue
        first, stop = max(bisect_left(spans, (u.start,)) - 1, 0), bisect_left(spans, (u.end,))
        overlaps = [
            (overlap, text)
            for start, end, text in spans[first : min(stop, first + _MAX_LABELS_PER_UTTERANCE)]
            if 2 * (overlap := min(end, u.end) - max(start, u.start))
            > min(end - start, u.end - u.start)
        ]
        if overlaps:
            labels[index] = max(overlaps)[1]
    return {index: label.strip().lower() for index, label in labels.items()}
