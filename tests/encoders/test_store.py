import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from emocue.core.conversation import Clip
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import EmocueWarning, InputError, OutputError
from emocue.encoders import audio_slicing
from emocue.encoders.store import DATABASE_NAME, FORMAT_VERSION, open_store
from tests.encoders.clips import extract_clips, voice, write_wav

RELEASED = Path(__file__).parent / "store-format-1"


@pytest.fixture
def speech(tmp_path):
    return write_wav(tmp_path / "speech.wav", voice(2))


@pytest.fixture
def decoded_clips(monkeypatch):
    """The clips that were really decoded."""
    seen, real = [], audio_slicing.slice_clips
    monkeypatch.setattr(
        audio_slicing, "slice_clips", lambda path, clips: seen.extend(clips) or real(path, clips)
    )
    return seen


def test_store_finds_rows_of_moved_file(tmp_path, speech, decoded_clips):
    first = extract_clips(speech, store=tmp_path / "store")
    second = extract_clips(speech.rename(tmp_path / "moved.wav"), store=tmp_path / "store")
    assert np.array_equal(first.values, second.values)
    assert len(decoded_clips) == 1


def test_store_misses_on_other_content_times_channel_or_settings(tmp_path, speech, decoded_clips):
    store = tmp_path / "store"
    extract_clips(Clip(speech, 0, 1), store=store)
    extract_clips(Clip(speech, 0.0, 1.0), Clip(speech, 0, 2), Clip(speech, 0, 1, 0), store=store)
    extract_clips(speech, specs={"audio": EncoderSpec(name="prosody", revision="b")}, store=store)
    extract_clips(speech, store=store)
    assert extract_clips(write_wav(speech, voice(2, 220)), store=store).values[0, 3] > 210
    assert len(decoded_clips) == 6


def test_store_repeats_fault_warning(tmp_path, speech):
    for _ in range(2):
        with pytest.warns(EmocueWarning, match="past the end"):
            extract_clips(speech, Clip(speech, 8, 9), store=tmp_path / "store")


def test_interrupted_run_resumes_within_recording(tmp_path, speech, decoded_clips):
    def interrupt(task, done, total):
        if done == 2:
            raise KeyboardInterrupt

    clips = [Clip(speech, n / 2, n / 2 + 0.5) for n in range(4)]
    with pytest.raises(KeyboardInterrupt):
        extract_clips(*clips, store=tmp_path / "store", progress=interrupt)
    decoded_clips.clear()
    resumed = extract_clips(*clips, store=tmp_path / "store")
    assert decoded_clips == clips[2:]
    assert np.array_equal(resumed.values, extract_clips(*clips).values)


WRITER = """
import sys
from pathlib import Path
import numpy as np
from emocue.encoders.store import ClipOutcome, open_store
from emocue.core.errors import OutputError

{}
try:
    with open_store(Path(sys.argv[1])) as store:
        for n in range(int(sys.argv[2])):
            store.put(b"%d" % n, ClipOutcome(np.full(3000, n, np.float32)))
            store.commit_rows()
            print(n, flush=True)
except OutputError as error:
    sys.exit(str(error))
"""


def start_writer(directory, count, setup=""):
    command = [sys.executable, "-c", WRITER.format(setup), directory, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def count_intact_rows(directory):
    """Check each of the writer's rows, and return their number."""
    with open_store(directory) as store:
        count = 0
        while outcome := store.get(b"%d" % count):
            assert np.array_equal(outcome.row, np.full(3000, count))
            count += 1
    return count


def test_kill_leaves_committed_rows_intact(tmp_path):
    with start_writer(tmp_path, 10**6) as process:
        for _ in range(20):
            process.stdout.readline()
        process.kill()
    assert count_intact_rows(tmp_path) >= 20


def test_concurrent_runs_fill_one_store(tmp_path):
    processes = [start_writer(tmp_path, 40) for _ in range(2)]
    assert [process.communicate()[1] for process in processes] == ["", ""]
    assert count_intact_rows(tmp_path) == 40


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_full_disk_raises_output_error_and_keeps_rows(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    saved, error = start_writer(tmp_path, 100, limit).communicate()
    assert "the feature store cannot be written" in error
    assert 0 < count_intact_rows(tmp_path) == len(saved.split())


def test_newer_store_is_rejected_unchanged(tmp_path, speech):
    with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (tmp_path / DATABASE_NAME).read_bytes()
    with pytest.raises(InputError, match=r"newer emocue.*Upgrade"):
        extract_clips(speech, store=tmp_path)
    assert (tmp_path / DATABASE_NAME).read_bytes() == before


def test_damaged_store_and_file_path_are_explained(tmp_path, speech):
    (tmp_path / DATABASE_NAME).write_text("something else entirely" * 20)
    with pytest.raises(InputError, match="Delete it"):
        extract_clips(speech, store=tmp_path)
    with pytest.raises(OutputError, match="name another directory"):
        extract_clips(speech, store=speech)


def test_format_1_store_is_reused(tmp_path, decoded_clips):
    store = shutil.copytree(RELEASED, tmp_path / "store")
    actual = extract_clips(store / "voice.wav", store=store)
    assert decoded_clips == []
    assert actual.values[0, [0, 3]] == pytest.approx([0.25, 150], rel=0.01)
