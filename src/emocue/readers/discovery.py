"""Grouping the files of a directory into calls, so that each call is labelled once."""

import logging
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from emocue.core.conversation import Utterance
from emocue.core.errors import EmocueWarning, InputError
from emocue.readers.formats import read
from emocue.readers.inputs import list_directory
from emocue.readers.recordings import is_recording

logger = logging.getLogger(__name__)

MIN_DUPLICATE_SIMILARITY = 0.7
"""The Jaccard similarity of word pairs from which two transcripts of one name are the same call."""

_PREFERRED_SUFFIXES = (
    *(".vtt", ".srt", ".sbv", ".eaf", ".textgrid", ".cha", ".stm", ".csv", ".tsv", ".xlsx"),
    *(".json", ".jsonl", ".mp4", ".mov", ".mkv", ".webm", ".avi", ".wav", ".flac"),
)
"""Transcripts that usually have times come first, as do recordings with video."""
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
_NAME_TAG = re.compile(r"\.([a-z]{2}(-\w+)?|transcript)$")
"""As in call.en-GB.vtt."""
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
"""A word, or one character of a script that has no spaces."""


@dataclass(frozen=True, slots=True)
class Call:
    """A recording, or a transcript with the recording of the same name if there is one."""

    path: Path
    recording: Path | None = None

    def __str__(self) -> str:
        return str(self.path)


@dataclass(slots=True)
class Discovery:
    """What became of every file under some paths."""

    calls: list[Call] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    """The files that belong to no call, each with the reason."""
    errors: list[str] = field(default_factory=list)
    """A message for each directory that cannot be read."""
    candidates: list[Path] = field(default_factory=list)
    """Every file that was named or has the suffix of an input, even if it is skipped."""

    def describe_skipped(self) -> list[str]:
        """Return a sentence for each skipped file."""
        return [f"{path} {reason}." for path, reason in sorted(self.skipped.items())]


class _Transcript(NamedTuple):
    path: Path
    word_pairs: frozenset[tuple[str, str]]
    has_speakers: bool = False
    has_times: bool = False


def discover_calls(
    paths: Iterable[str | Path], explain_exclusion: Callable[[Path], str | None]
) -> Discovery:
    """Find a call for each file that is named, and for each call that a directory contains.

    Args:
        paths: Files and directories. A missing file is kept, so that it fails like other inputs.
        explain_exclusion: Returns why a file in a directory is not an input, or None if it is one.

    Raises:
        InputError: If there is no call at all.
    """
    discovery = Discovery()
    calls: dict[str, Call] = {}
    paths = [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112
            found = list(_discover_directory(path, explain_exclusion, discovery))
        else:
            found = [Call(path)]
            discovery.candidates.append(path)
        for call in found:
            first = calls.setdefault(os.path.realpath(call.path), call)
            if first.path != call.path:
                discovery.skipped[call.path] = f"is the same file as {first.path}"
    discovery.calls = list(calls.values())
    for path in [*paths, *(call.path for call in discovery.calls)]:
        if not discovery.skipped.get(path, "").startswith("is the same file"):
            discovery.skipped.pop(path, None)  # It was named as well.
    if paths and not calls:
        details = [*discovery.errors, *discovery.describe_skipped()][:5]
        raise InputError(" ".join([f"{paths[0]} holds no transcript or recording.", *details]))
    logger.debug("Calls found: %d; files skipped: %d", len(calls), len(discovery.skipped))
    return discovery


def _discover_directory(
    directory: Path, explain_exclusion: Callable[[Path], str | None], discovery: Discovery
) -> Iterator[Call]:
    listing = list_directory(directory)
    discovery.skipped |= listing.skipped
    discovery.errors += listing.errors
    discovery.candidates += listing.files
    groups: dict[Path, list[Path]] = defaultdict(list)
    for path in listing.files:
        if reason := explain_exclusion(path):
            discovery.skipped[path] = reason
        else:
            groups[_get_base_name(path)].append(path)
    tables = _find_referring_tables([path for group in groups.values() for path in group])
    for group in groups.values():
        for call, duplicates in _split_group(group):
            if tables and (table := tables.get(os.path.realpath(call.path))):
                discovery.skipped[call.path] = f"is labelled as the media of {table.name}"
            else:
                yield call
            discovery.skipped |= dict.fromkeys(duplicates, f"is the same call as {call.path.name}")


def _find_referring_tables(files: Sequence[Path]) -> dict[str, Path]:
    """Return the table whose `media` column names a recording, by the recording's real path."""
    if not any(map(is_recording, files)):
        return {}
    return {
        os.path.realpath(media): table
        for table in files
        if table.suffix.lower() in _TABLE_SUFFIXES
        for media in {u.media.path for u in _read_utterances(table) if u.media}
        if is_recording(media)
    }


def _get_base_name(path: Path) -> Path:
    """Return `call` for call.mp4, call.vtt, call.en.vtt and call.mp4.vtt."""
    name = path.with_suffix("")
    has_tag = not is_recording(path) and (is_recording(name) or _NAME_TAG.search(name.name))
    return name.with_suffix("") if has_tag else name


def _split_group(group: Sequence[Path]) -> Iterator[tuple[Call, list[Path]]]:
    """Yield the calls among files of one base name, each with its redundant files."""
    if len(group) == 1:
        yield Call(group[0]), []
        return
    ranked = sorted(group, key=_rank_path)
    recordings = [path for path in ranked if is_recording(path)]
    transcripts = [_summarise_transcript(path) for path in ranked if not is_recording(path)]
    transcripts.sort(key=lambda one: (not one.word_pairs, not one.has_speakers, not one.has_times))
    if recordings:
        # Transcripts of one recording may differ in every word, as translations do.
        transcripts.sort(key=lambda one: not one.has_times)
        call = Call(transcripts[0].path, recordings[0]) if transcripts else Call(recordings[0])
        yield call, [path for path in group if path not in (call.path, call.recording)]
        return
    while transcripts:
        first, *rest = transcripts
        duplicates = [other.path for other in rest if _is_same_text(first, other)]
        transcripts = [other for other in rest if other.path not in duplicates]
        yield Call(first.path), duplicates


def _read_utterances(path: Path) -> list[Utterance]:
    """The warnings and errors of a file are reported when it is labelled, not here."""
    with warnings.catch_warnings(action="ignore", category=EmocueWarning):
        try:
            conversations = read(path) if path.is_file() else []
        except InputError:
            conversations = []
    return [utterance for conversation in conversations for utterance in conversation.utterances]


def _summarise_transcript(path: Path) -> _Transcript:
    utterances = _read_utterances(path)
    tokens = [token for u in utterances for token in _TOKEN.findall(u.text.casefold())]
    return _Transcript(
        path,
        frozenset(pairwise(["", *tokens])),
        has_speakers=any(u.speaker for u in utterances),
        has_times=any(u.start is not None for u in utterances),
    )


def _is_same_text(first: _Transcript, second: _Transcript) -> bool:
    shared, total = first.word_pairs & second.word_pairs, first.word_pairs | second.word_pairs
    return bool(shared) and len(shared) >= MIN_DUPLICATE_SIMILARITY * len(total)


def _rank_path(path: Path) -> tuple[int, int]:
    suffixes = (*_PREFERRED_SUFFIXES, path.suffix.lower())
    return suffixes.index(suffixes[-1]), len(path.name)
