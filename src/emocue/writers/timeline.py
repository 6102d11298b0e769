"""The geometry of a conversation's timeline, for the report and the SVG figure.

x is a percentage of the timeline's width, and y of its strip's height. A short conversation has a
mark for each turn. A long one is divided into equal columns, each with the distribution of its
turns, so that the drawing stays legible and its size is bounded.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from emocue.analysis.ablations import find_deciding_modalities
from emocue.analysis.moments import Moment, get_valence
from emocue.core.prediction import Turn
from emocue.writers.formatting import MODALITY_SYMBOLS, format_time, is_uncertain
from emocue.writers.spans import Span, compute_spans

MAX_INDIVIDUAL_MARKS = 120
MAX_LANES = 60
COLUMN_COUNT = 100
MIN_MARK_WIDTH_PERCENT = 0.5
MAX_CURVE_GAP_PERCENT = 4
"""The curve of a long conversation breaks at a longer silence."""
PIN_WIDTH_PERCENT = 2.2
MAX_TIME_AXIS_SECONDS = 24 * 3600
MIN_ADVANCING_SHARE = 0.7
"""The share of turns that must start after their predecessor for time to be the axis."""
MAX_TICKS = 7
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600)
_TURN_STEPS = tuple(digit * 10**power for power in range(8) for digit in (1, 2, 5))
_SENTIMENT_BANDS = {"positive": (6, 54), "neutral": (35, 30), "negative": (40, 54)}
"""A mark's top and height, which show its sentiment without colour."""


@dataclass(frozen=True, slots=True)
class Mark:
    x: float
    width: float
    y: float
    height: float
    turn: Turn
    """The turn that the mark represents, or the most confident of them."""
    is_uncertain: bool


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    marks: list[Mark]
    modality_markers: list[tuple[float, str]]
    """The x and the symbols of the labels that the voice or the face decided."""


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    turn: Turn
    """The turn that best explains the point's valence."""
    shifts: Sequence[Turn] = ()


@dataclass(frozen=True, slots=True)
class Timeline:
    has_time_axis: bool
    is_binned: bool
    ticks: list[tuple[float, str]]
    lanes: list[Lane]
    curve: list[Point]
    pins: list[Point]
    """Each key moment, at its own valence."""

    def split_curve(self) -> list[list[Point]]:
        """Return the curve's continuous segments."""
        segments = [self.curve[:1]]
        for previous, point in pairwise(self.curve):
            if self.is_binned and point.x - previous.x > MAX_CURVE_GAP_PERCENT:
                segments.append([])
            segments[-1].append(point)
        return segments

    @property
    def max_shift_count(self) -> int:
        return max((len(point.shifts) for point in self.curve), default=0)


@dataclass(slots=True)
class _PositionedTurn:
    turn: Turn
    x: float
    width: float

    @property
    def centre(self) -> float:
        return round(self.x + self.width / 2, 2)

    @property
    def column(self) -> int:
        return min(int((self.x + self.width / 2) * COLUMN_COUNT / 100), COLUMN_COUNT - 1)


def build_timeline(turns: Sequence[Turn], moments: Sequence[Moment] = ()) -> Timeline:
    """Lay out a conversation.

    Args:
        turns: Its turns in order; at least one.
        moments: The key moments to pin on the curve.
    """
    times = _select_time_spans(turns)
    spans = times or [(index + 0.5, index + 1.5) for index in range(len(turns))]
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    scale = 100 / (last - first)
    positioned = [
        _PositionedTurn(turn, (start - first) * scale, (end - start) * scale)
        for turn, (start, end) in zip(turns, spans, strict=True)
        if turn.sentiment
    ]
    is_binned = len(positioned) > MAX_INDIVIDUAL_MARKS
    by_index = {item.turn.index: item for item in positioned}
    steps, format_tick = (_TIME_STEPS, format_time) if times else (_TURN_STEPS, str)
    return Timeline(
        has_time_axis=bool(times),
        is_binned=is_binned,
        ticks=_build_ticks(first, last, steps, format_tick),
        lanes=[_build_lane(*lane, is_binned) for lane in _group_by_lane(positioned).items()],
        curve=(
            _build_smoothed_curve(positioned)
            if is_binned
            else sorted(map(_build_point, positioned), key=lambda point: point.x)
        ),
        pins=_separate_pins([_build_point(by_index[moment.turn.index]) for moment in moments]),
    )


def _select_time_spans(turns: Sequence[Turn]) -> list[Span] | None:
    """Return None if the turn number is the better axis.

    That is so in a chat that lasts for days, and where each time is relative to its own clip.
    """
    spans = compute_spans(turns)
    advancing_count = sum(bool(a and b and a[0] < b[0]) for a, b in pairwise(spans))
    if not any(spans) or advancing_count < MIN_ADVANCING_SHARE * (len(spans) - 1):
        return None
    filled, previous = [], next(filter(None, spans))
    for span in spans:
        previous = span or previous
        filled.append(previous)
    duration = max(end for _, end in filled) - min(filled)[0]
    return filled if 0 < duration <= MAX_TIME_AXIS_SECONDS else None


def _build_ticks(
    first: float, last: float, steps: Sequence[int], format_tick: Callable[[int], str]
) -> list[tuple[float, str]]:
    step = next(step for step in steps if (last - first) / step <= MAX_TICKS)
    values = range(-int(-first // step) * step, int(last) + 1, step)
    return [(round(100 * (v - first) / (last - first), 2), format_tick(v)) for v in values]


def _group_by_lane(positioned: Sequence[_PositionedTurn]) -> dict[str, list[_PositionedTurn]]:
    counts = Counter(item.turn.speaker for item in positioned)
    frequent = {speaker for speaker, _ in counts.most_common(MAX_LANES)}
    unnamed = "Unnamed" if any(counts) else "All turns"
    lanes: dict[str, list[_PositionedTurn]] = defaultdict(list)
    for item in positioned:
        if item.turn.speaker in frequent:
            lanes[item.turn.speaker or unnamed].append(item)
    if others := [item for item in positioned if item.turn.speaker not in frequent]:
        lanes[f"{len(counts) - len(frequent):,} more"] += others
    return lanes


def _build_lane(name: str, positioned: Sequence[_PositionedTurn], is_binned: bool) -> Lane:
    markers: dict[float, set[str]] = defaultdict(set)
    for item in positioned:
        for modality in find_deciding_modalities(item.turn) if item.turn.without else ():
            x = _get_column_centre(item.column) if is_binned else item.centre
            markers[x].add(MODALITY_SYMBOLS[modality])
    marks = _build_stacked_marks(positioned) if is_binned else map(_build_mark, positioned)
    return Lane(
        name, list(marks), [(x, "".join(sorted(symbols))) for x, symbols in markers.items()]
    )


def _build_mark(item: _PositionedTurn) -> Mark:
    width = max(item.width, MIN_MARK_WIDTH_PERCENT)
    top, height = _SENTIMENT_BANDS[item.turn.sentiment or "neutral"]
    x = min(item.x, 100 - width)
    return Mark(round(x, 2), round(width, 2), top, height, item.turn, is_uncertain(item.turn))


def _build_stacked_marks(positioned: Sequence[_PositionedTurn]) -> Iterator[Mark]:
    """Stack each column's positive shares above a thin neutral bar, and negative ones below."""
    width = 100 / COLUMN_COUNT
    for column, turns in _group_by_column(positioned).items():
        by_label: dict[tuple[str | None, str | None], list[Turn]] = defaultdict(list)
        for turn in turns:
            by_label[turn.sentiment, turn.emotion].append(turn)
        upper_edge, lower_edge = 42.0, 58.0
        for (sentiment, _), members in sorted(by_label.items()):
            height = 38 * len(members) / len(turns)
            if sentiment == "positive":
                top = upper_edge = upper_edge - height
            elif sentiment == "negative":
                top, lower_edge = lower_edge, lower_edge + height
            else:
                top, height = 42, 16
            turn = max(members, key=lambda member: member.confidence or 1)
            yield Mark(
                column * width, width, round(top, 1), round(height, 1), turn, is_uncertain(turn)
            )


def _group_by_column(positioned: Sequence[_PositionedTurn]) -> dict[int, list[Turn]]:
    columns: dict[int, list[Turn]] = defaultdict(list)
    for item in positioned:
        columns[item.column].append(item.turn)
    return dict(sorted(columns.items()))


def _get_column_centre(column: int) -> float:
    return (column + 0.5) * 100 / COLUMN_COUNT


def _scale_valence(valence: float) -> float:
    return round(50 - 42 * valence, 1)


def _build_point(item: _PositionedTurn) -> Point:
    turn = item.turn
    return Point(item.centre, _scale_valence(get_valence(turn)), turn, [turn] if turn.shift else ())


def _build_smoothed_curve(positioned: Sequence[_PositionedTurn]) -> list[Point]:
    """Average each column with its two neighbours.

    A point links to the column's most extreme turn on its side of the axis, or else a neighbour's.
    """
    columns = _group_by_column(positioned)
    points = []
    for column, turns in columns.items():
        window = [turn for offset in (-1, 0, 1) for turn in columns.get(column + offset, ())]
        mean = sum(map(get_valence, window)) / len(window)
        select_extreme, sentiment = (min, "negative") if mean < 0 else (max, "positive")
        candidates = (
            [turn for turn in turns if turn.sentiment == sentiment]
            or [turn for turn in window if turn.sentiment == sentiment]
            or turns
        )
        extreme = select_extreme(candidates, key=get_valence)
        shifts = [turn for turn in turns if turn.shift]
        points.append(Point(_get_column_centre(column), _scale_valence(mean), extreme, shifts))
    return points


def _separate_pins(pins: Sequence[Point]) -> list[Point]:
    """Move a pin to the right where it would cover an earlier one on its side of the axis."""
    separated: list[Point] = []
    for pin in pins:
        x = pin.x
        for other in separated:
            if (other.y > 50) == (pin.y > 50) and abs(other.x - x) < PIN_WIDTH_PERCENT:
                x = round(other.x + PIN_WIDTH_PERCENT, 2)
        separated.append(replace(pin, x=x))
    return separated
