import os

import numpy as np
import pytest

from emocue.encoders.store import ClipOutcome, open_store
from emocue.infra import cache

ROW = np.ones(1000, dtype=np.float32)


@pytest.fixture(autouse=True)
def _limit_cache_to_two_rows(tmp_path, monkeypatch):
    monkeypatch.setenv("EMOCUE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * ROW.nbytes)


def test_get_or_compute_evicts_least_recently_used_arrays():
    computed = []
    for name in "abacab":
        cache.get_or_compute(
            "text", [name.encode()], lambda name=name: computed.append(name) or ROW
        )
        for path in cache.get_directory("text").iterdir():
            os.utime(path, (path.stat().st_mtime - 1,) * 2)
    assert computed == list("abcb")
    assert len(list(cache.get_directory("text").iterdir())) == 2


def list_misses(directory, *runs):
    """Return the clips that each run does not find in the store."""
    missed = []
    for clips in runs:
        with open_store(directory) as store:
            missed.append("".join(clip for clip in clips if not store.get(clip.encode())))
            for clip in missed[-1]:
                store.put(clip.encode(), ClipOutcome(ROW))
    return missed


def test_default_store_evicts_least_recently_used_rows():
    assert list_misses(cache.get_directory("features"), *"abacab") == ["a", "b", "", "c", "", "b"]


def test_default_store_keeps_the_rows_of_the_current_run():
    assert list_misses(cache.get_directory("features"), "z", "abcd", "abcd", "z") == [
        "z",
        "abcd",
        "",
        "z",
    ]


def test_explicit_store_is_never_evicted(tmp_path):
    assert list_misses(tmp_path / "mine", *"abcd", "abcd")[-1] == ""
