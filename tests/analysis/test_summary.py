import random
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue import writers
from emocue.analysis import saved_results
from emocue.analysis.saved_results import RecordSource, open_saved_result
from emocue.analysis.summary import summarize_records
from emocue.core.errors import InputError, SettingsError
from emocue.pipeline.result import Result
from emocue.pipeline.summary import GroupSummary
from emocue.writers.rows import build_records
from tests.writers.samples import EMOTIONS, build_chat

CHATS = (
    build_chat("calm", [("neutral", 0.9), ("joy", 0.8), ("joy", 0.6)], agent="Ann"),
    build_chat(
        "bad", [("fear", 0.6), ("joy", 0.9), ("anger", 0.9), ("joy", 0.9), None], agent="Bo"
    ),
)


def summarize_file(path, by="conversation", speaker=None):
    return list(GroupSummary(summarize_records([open_saved_result(path)], by, speaker)))


def test_summary_ranks_conversations_for_one_speaker():
    worst, best = Result(CHATS).summarize(speaker="Customer")
    assert worst == {
        "conversation": "bad",
        "turns": 3,
        "negative_share": 1,
        "positive_share": 0,
        **{f"{name}_share": 0.5 * (name in ("anger", "fear")) for name in EMOTIONS},
        "mean_valence": -0.75,
        "opening_valence": -0.6,
        "closing_valence": -0.9,
        "conversations": 1,
        "most_negative_conversation": "bad",
        "most_negative_index": 2,
        "most_negative_speaker": "customer",
        "most_negative_start": 20,
        "most_negative_valence": -0.9,
        "most_negative_text": "bad line 2",
    }
    assert (best["conversation"], best["positive_share"]) == ("calm", 0.5)


@given(
    st.lists(st.lists(st.sampled_from(EMOTIONS), min_size=1, max_size=9), min_size=1, max_size=5)
)
def test_summary_matches_pandas_in_any_row_order(labels):
    chats = [build_chat(str(n), own, agent="AB"[n % 2]) for n, own in enumerate(labels)]
    records = list(build_records([chats], None))
    frame = pandas.DataFrame(records)
    random.Random(0).shuffle(records)
    rows = GroupSummary(
        summarize_records([RecordSource("x", lambda: iter(records))], "agent,speaker")
    )
    groups = frame.groupby(["agent", "speaker"])
    assert len(rows) == groups.ngroups
    for row in rows:
        group = groups.get_group((row["agent"], row["speaker"]))
        endings = [
            v.tail(max(round(len(v) / 4), 1)).mean()
            for _, v in group.groupby("conversation").valence
        ]
        expected = (
            (group.sentiment == "negative").mean(),
            group.valence.mean(),
            sum(endings) / len(endings),
        )
        actual = row["negative_share"], row["mean_valence"], row["closing_valence"]
        assert actual == pytest.approx(expected, abs=1e-5)
        assert (row["most_negative_valence"], row["conversations"]) == (
            group.valence.min(),
            len(endings),
        )


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_saved_result_has_same_summary_as_result(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(saved_results, "BLOCK_BYTES", 600)
    result = Result((*CHATS, build_chat("=é\n\u2028", ["sadness"] * 6, agent="'+1")))
    result.save(tmp_path / f"out{suffix}")
    assert summarize_file(tmp_path / f"out{suffix}", "agent") == list(result.summarize("agent"))


def test_equal_conversation_ids_in_different_sources_stay_separate(tmp_path):
    groups = [
        [replace(CHATS[0], conversation=replace(CHATS[0].conversation, source=Path(n)))]
        for n in "ab"
    ]
    writers.save(groups, tmp_path / "out.csv")
    assert [row["source"] for row in summarize_file(tmp_path / "out.csv")] == ["a", "b"]
    assert summarize_file(tmp_path / "out.csv", "agent")[0]["conversations"] == 2


@pytest.mark.parametrize(
    ("column", "cells", "by"),
    [
        ("Created At", ["2024-12-29T23:30:00-05:00", "2024-12-30 00:10"], "week"),
        ("date", ["29/12/2024 11:30 PM", "02/01/2025"], "week"),
        ("date", ["12/29/24", "1/2/25"], "week"),
        ("ts", ["1735470000", "1735560000123"], "week"),
        ("closed", ["2024-12-29", "2025-01-05"], "week"),
        ("closed", ["29.12.2024", "5.1.2025"], "week:closed"),
        ("week", ["2024-W52", "2025-W01"], "Week"),
    ],
)
def test_week_is_derived_from_dates(column, cells, by):
    chats = [
        build_chat(str(n), ["anger" if n else "joy"], **{column: c}) for n, c in enumerate(cells)
    ]
    assert [row[by] for row in Result(tuple(chats)).summarize(by)] == ["2024-W52", "2025-W01"]


def test_by_prefers_input_column_that_result_displaced():
    chat = build_chat("a", ["joy"], model="Kindle")
    chat = replace(chat, turns=(replace(chat.turns[0], model="base"),))
    assert Result((chat,)).summarize("model")[0]["model"] == "Kindle"


def test_period_falls_back_to_date_in_conversation_id():
    rows = Result((build_chat("call_2024-03-09_1", ["joy"]), build_chat("x", ["joy"]))).summarize(
        "month"
    )
    assert [row["month"] for row in rows] == ["2024-03", None]


def test_summarize_rejects_unknown_column_speaker_and_ambiguous_dates():
    result = Result(CHATS)
    with pytest.raises(InputError, match=r"column 'team'.*agent"):
        result.summarize("team")
    with pytest.raises(InputError, match="No row has a date"):
        result.summarize("week")
    with pytest.raises(InputError, match=r"speaker='client'.*'customer', 'agent'"):
        result.summarize(speaker="client")
    with pytest.raises(SettingsError, match="`by` must be"):
        result.summarize(3)
    with pytest.raises(InputError, match="week:opened"):
        Result((build_chat("a", ["joy"], opened="2024-01-01", shut="2024-02-01"),)).summarize(
            "week"
        )


def test_summary_memory_is_independent_of_row_and_conversation_count(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_results, "BLOCK_BYTES", 1 << 14)
    Result((build_chat("ID", ["joy"], agent="Ann"),)).save(path := tmp_path / "out.csv")
    header, row = path.read_text("utf-8").splitlines(keepends=True)

    def measure_peak(row_count):
        path.write_text(
            header + "".join(row.replace("ID", str(n)) for n in range(row_count)), "utf-8"
        )
        tracemalloc.start()
        assert summarize_file(path, "agent")[0]["conversations"] == row_count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak(200)  # Imports modules.
    assert measure_peak(5000) < measure_peak(500) + 100_000
