import io
from datetime import datetime, timedelta
from pathlib import Path

import polars
import pytest

from emocue.core.errors import InputError
from tests.readers.reading import read_timed_turns

SAMPLE = (Path(__file__).parents[1] / "exports" / "table.parquet").read_bytes()
ABORTING_SAMPLE = SAMPLE[:12] + bytes([0]) + SAMPLE[13:]
"""Fuzzing found that arro3 0.9 aborts its process on this file."""


@pytest.mark.parametrize(
    "starts",
    [
        [timedelta(0), timedelta(seconds=2.5)],
        [datetime(2025, 3, 14), datetime(2025, 3, 14, 0, 0, 2, 500_000)],
    ],
)
def test_parquet_types_become_cells(starts):
    frame = polars.DataFrame(
        {"start": starts, "end": [float("nan"), None], "text": ["é", None]}
        | {"speaker": polars.Series(["Ann", "Bo"], dtype=polars.Categorical)}
    )
    frame.write_parquet(stream := io.BytesIO())
    turns = read_timed_turns(stream.getvalue(), "upload")
    assert turns == [("Ann", 0, None, "é"), ("Bo", 2.5, None, "")]


@pytest.mark.parametrize("data", [SAMPLE[:-20], ABORTING_SAMPLE], ids=["truncated", "aborting"])
def test_damaged_parquet_is_rejected(data):
    with pytest.raises(InputError, match="damaged or truncated"):
        read_timed_turns(data, "a.parquet")
