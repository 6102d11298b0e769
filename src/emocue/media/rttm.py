"""Speakers from an RTTM file, as diarization tools write it."""

import math
from collections.abc import Sequence
from pathlib import Path

from emocue.core.errors import InputError
from emocue.speech.spans import Span
from emocue.speech.turns import Turns
from emocue.text.charset import decode_text


def read_turns(path: Path, recording: Path) -> Turns:
    """Read the turns of `recording` from `path`. Among several, its file name selects it."""
    try:
        text = decode_text(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(
            f"{path}: it cannot be read ({error.strerror}). Check the path."
        ) from error
    recordings: dict[str, dict[str, list[Span]]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if fields and fields[0].upper() == "SPEAKER":
            span = _parse_span(fields, f"{path}, line {number}")
            recordings.setdefault(fields[1], {}).setdefault(fields[7], []).append(span)
    if not recordings:
        raise InputError(f"{path}: it has no SPEAKER lines. Give an RTTM file of who speaks when.")
    # A field cannot hold a space, so tools write an underscore.
    names = [name.replace(" ", "_") for name in (recording.stem, recording.name)]
    found = [name for name in names if name in recordings] or list(recordings)
    if found[0] not in names and len(found) > 1:
        raise InputError(
            f"{path}: none of its recordings ({', '.join(found[:5])}) is '{names[0]}'. "
            "Name the recording's file as in the second field of its lines."
        )
    return {speaker: _merge_spans(spans) for speaker, spans in recordings[found[0]].items()}


def _parse_span(fields: Sequence[str], location: str) -> Span:
    try:
        start, seconds = float(fields[3]), float(fields[4])
    except ValueError, IndexError:
        start = seconds = math.nan
    # A space in a name would shift the fields after it, or make "Speaker 1" and "Speaker 2" one.
    is_named = 8 <= len(fields) <= 10 and fields[7] != "<NA>"
    if not is_named or not math.isfinite(start + seconds) or seconds < 0:
        raise InputError(
            f"{location}: this is not a turn. Write it as "
            "'SPEAKER recording 1 START SECONDS <NA> <NA> NAME <NA> <NA>', with no space in a name."
        )
    return Span(start, start + seconds)


def _merge_spans(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged
