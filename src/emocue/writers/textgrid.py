"""Praat's TextGrid, in its long text format."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from emocue.core.errors import warn
from emocue.readers.annotations.tiers import Tier, is_speech_tier
from emocue.writers.rows import Group
from emocue.writers.tiers import (
    build_tier_pairs,
    get_only_prediction,
    read_input_tiers,
    rename_input_tiers,
)

_Entry = tuple[float, float, str]


class _OutputTier(NamedTuple):
    name: str
    entries: Sequence[_Entry]
    is_point_tier: bool = False


def write(groups: Iterable[Group], stream: TextIO, output_directory: Path | None) -> None:
    """Write the input's tiers, if it has any, and each speaker's text and emotion tiers.

    The parameters are those of `writers.Format.write`.
    """
    prediction = get_only_prediction(groups)
    pairs = build_tier_pairs(prediction)
    _, input_tiers = read_input_tiers(prediction)
    # A TextGrid has no hierarchy that would tell an ELAN tier's annotations from its speech.
    dependent = [tier.name for tier in input_tiers if tier.is_dependent and is_speech_tier(tier)]
    renamed = rename_input_tiers({tier.name for tier in input_tiers}, pairs, dependent)
    tiers = [_convert_tier(tier, renamed.get(tier.name, tier.name)) for tier in input_tiers]
    for pair in pairs:
        tiers += [
            _OutputTier(pair.text_name, [(i.start, i.end, i.text) for i in pair.intervals]),
            _OutputTier(pair.emotion_name, [(i.start, i.end, i.emotion) for i in pair.intervals]),
        ]
    first = min([0, *(start for tier in tiers for start, _, _ in tier.entries)])
    last = max(end for tier in tiers for _, end, _ in tier.entries)
    stream.write(
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = {first}\nxmax = {last}\n'
        f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    )
    for number, tier in enumerate(tiers, start=1):
        stream.write(f"    item [{number}]:\n")
        stream.writelines(f"        {line}\n" for line in _format_tier(tier, first, last))


def _convert_tier(tier: Tier, name: str) -> _OutputTier:
    """An ELAN tier can subdivide an interval without times; those annotations are joined."""
    entries: list[_Entry] = []
    timed = [
        (i.start, i.end, i.text)
        for i in tier.intervals
        if i.start is not None and i.end is not None
    ]
    for start, end, text in sorted(timed, key=lambda entry: entry[0]):
        if entries and not tier.is_point_tier and (start < entries[-1][1] or start >= end):
            previous_start, previous_end, previous_text = entries.pop()
            start, end, text = (
                previous_start,
                max(previous_end, end),
                f"{previous_text} {text}".strip(),
            )
        entries.append((start, end, text))
    if untimed_count := len(tier.intervals) - len(timed):
        warn(f"The TextGrid omits {untimed_count:,} untimed annotations of the tier {tier.name!r}.")
    return _OutputTier(name, entries, tier.is_point_tier)


def _format_tier(tier: _OutputTier, first: float, last: float) -> Iterator[str]:
    kind, entries = "points", tier.entries
    if not tier.is_point_tier:
        kind, entries = "intervals", list(_fill_gaps(entries, first, last))
    yield f'class = "{"TextTier" if tier.is_point_tier else "IntervalTier"}"'
    yield from (f"name = {_quote_text(tier.name)}", f"xmin = {first}", f"xmax = {last}")
    yield f"{kind}: size = {len(entries)}"
    for number, (start, end, text) in enumerate(entries, start=1):
        yield f"{kind} [{number}]:"
        if tier.is_point_tier:
            yield from (f"    number = {start}", f"    mark = {_quote_text(text)}")
        else:
            yield from (
                f"    xmin = {start}",
                f"    xmax = {end}",
                f"    text = {_quote_text(text)}",
            )


def _fill_gaps(entries: Iterable[_Entry], first: float, last: float) -> Iterator[_Entry]:
    """Praat requires the intervals of a tier to cover its whole duration."""
    position = first
    for start, end, text in entries:
        if start > position:
            yield position, start, ""
        yield start, end, text
        position = end
    if position < last:
        yield position, last, ""


def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""').replace("\0", "") + '"'
