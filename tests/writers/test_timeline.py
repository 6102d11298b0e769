"""The layout that the report computes, without a browser."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.analysis.moments import find_moments
from emocue.core.conversation import Utterance
from emocue.writers import report
from emocue.writers.formatting import format_time
from emocue.writers.palette import assign_styles
from emocue.writers.timeline import build_timeline
from tests.writers.samples import EMOTIONS, build_conversation, build_meeting, build_prediction

TIMES = st.none() | st.floats(-100, 200) | st.floats(0, 1e12)
LABEL = st.none() | st.sampled_from(EMOTIONS)


@given(st.lists(st.tuples(TIMES, TIMES, LABEL), max_size=6), st.sampled_from([1, 60]))
def test_timeline_keeps_marks_in_bounds_for_any_times(rows, repeats):
    rows *= repeats
    prediction = build_prediction(
        build_conversation(*(Utterance("a", None, *r[:2]) for r in rows)), [r[2] for r in rows]
    )
    assert report.render([[prediction]]).count('<p class="words"') == len(rows)
    if any(label for *_, label in rows):
        [lane] = build_timeline(prediction.turns, []).lanes
        assert all(0 <= mark.x < mark.x + mark.width <= 100.02 for mark in lane.marks)


@pytest.mark.parametrize(
    ("starts", "timed"),
    [([0, 5, 9], True), ([0, 0, 0], False), ([0, 60, 900_000], False), ([None] * 3, False)],
)
def test_timeline_uses_time_axis_only_for_advancing_times(starts, timed):
    turns = build_prediction(
        build_conversation(*(Utterance("a", start=start) for start in starts))
    ).turns
    assert build_timeline(turns, []).has_time_axis is timed


def test_timeline_merges_speakers_beyond_max_lanes():
    lanes = build_timeline(build_prediction(build_meeting(100, 100)).turns, []).lanes
    assert (len(lanes), lanes[-1].name, len(lanes[-1].marks)) == (61, "40 more", 40)


def test_find_moments_selects_extremes_and_shifts():
    labels = [("neutral", 0.9), ("fear", 0.6), ("anger", 0.95), ("joy", 0.6), ("joy", 0.9)]
    found = find_moments(build_prediction(build_meeting(5), labels).turns)
    assert [(moment.turn.index, moment.reason) for moment in found] == [
        (1, "Turn for the worse"),
        (2, "Most negative"),
        (3, "Turn for the better"),
        (4, "Most positive"),
    ]
    assert find_moments(build_prediction(build_meeting(3), ["neutral"] * 3).turns) == []


def test_assign_styles_is_distinct_and_stable():
    own = assign_styles(["angry", "anger", "joy", *(f"mood {n}" for n in range(40))])
    assert len(set(own.values())) == 43
    assert (own["angry"], own["joy"]) == (
        assign_styles(EMOTIONS)["anger"],
        assign_styles(EMOTIONS)["joy"],
    )


def test_render_disambiguates_equal_file_names():
    page = report.render(
        [build_prediction(build_conversation("Hi", source=Path(f"/a/{d}/call.txt")))] for d in "xy"
    )
    assert ">x/call.txt<" in page
    assert ">y/call.txt<" in page


def test_render_frame_reports_truncation():
    one = build_prediction(build_meeting(1))
    long = replace(one, turns=one.turns * (report.MAX_NOTEBOOK_TURNS + 7))
    assert "omits the last 7 turns" in report.render_frame([[long]])
    assert "omits" not in report.render_frame([[one]])


def test_format_time_matches_player_notation():
    assert list(map(format_time, [5.9, 3725, 90_000, -61])) == [
        "0:05",
        "1:02:05",
        "1d 1:00",
        "-1:01",
    ]


@given(st.integers(0, 20))
def test_smoothed_curve_links_to_turn_on_its_side_of_the_axis(seed):
    emotions = ("anger", "joy", "neutral")
    turns = build_prediction(build_meeting(300), emotions=emotions, seed=seed).turns
    curve = build_timeline(turns).curve
    assert {point.turn.sentiment for point in curve if point.y > 50} == {"negative"}
    assert {point.turn.sentiment for point in curve if point.y < 50} == {"positive"}
