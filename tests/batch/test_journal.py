import os
import resource
import signal
import sqlite3
import stat
import subprocess
from contextlib import closing
from copy import copy
from dataclasses import replace

import pytest

from emocue import writers
from emocue.batch import predict_files
from emocue.core.errors import EmocueWarning, OutputError
from emocue.pipeline.backend import Backend
from emocue.pipeline.model import Model
from tests import toys
from tests.batch.samples import read_rows, write_calls, write_recorded_call
from tests.encoders.clips import voice, write_wav


def interrupt_run(calls, output, **options):
    """Raise KeyboardInterrupt after every input is labelled, before the output is written."""

    def progress(task, done, total):
        if "writing" in task:
            raise KeyboardInterrupt

    with pytest.warns(EmocueWarning, match="same command"), pytest.raises(KeyboardInterrupt):
        predict_files(calls, output, progress=progress, **options)


@pytest.fixture
def calls(tmp_path):
    return write_calls(tmp_path / "calls", 3)


@pytest.fixture
def output(calls):
    return calls / "all.jsonl"


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_run_resumes_after_signal(base, calls, output, signal_number):
    base.warm()
    last = write_calls(calls, 33) / "last.txt"
    os.mkfifo(last)
    command = toys.build_command("predict", calls, "-o", output)
    # The pipe opens once the run has come to it, and holds it there.
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process, last.open("w"):
        with pytest.raises(OutputError, match="another run"):
            predict_files(calls, output, model=base)
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate()[1]
    (state,) = calls.glob(".*")
    assert not output.exists()
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [state, *state.iterdir()])

    last.unlink()
    last.write_text("Ann: At last.\n")
    assert "32 of 34" in toys.run_cli("predict", calls, "-o", output, check=True).stderr
    assert not any(calls.glob(".*"))
    resumed = output.read_bytes()
    assert predict_files(calls, output, model=base).reused == 0
    assert output.read_bytes() == resumed


def test_run_resumes_after_full_disk(base, calls, output):
    base.warm()
    write_calls(calls, 64)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    done = toys.run_cli("predict", calls, "-o", output, preexec_fn=limit_file_size)
    assert (done.returncode, output.exists()) == (2, False)
    assert "Free disk space" in done.stderr
    assert predict_files(calls, output, model=base).reused == 32
    assert len(read_rows(output)) == 128


def test_edited_file_with_same_size_and_mtime_is_relabelled(base, calls, output):
    interrupt_run(calls, output, model=base)
    edited = calls / "001.txt"
    before = edited.stat()
    edited.write_text(edited.read_text().replace("late", "here"))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    (calls / "000.txt").unlink()
    assert predict_files(calls, output, model=base).reused == 1
    assert [row["text"] for row in read_rows(output)[::2]] == [
        "Order 1 is here!",
        "Order 2 is late!",
    ]


def test_file_modified_during_the_run_is_relabelled(base, calls, output):
    class EditingBackend(Backend):
        def predict_conversations(self, *arguments):
            (calls / "001.txt").write_text("Ann: Changed.\n")
            return super().predict_conversations(*arguments)

    model = Model(base.checkpoint, fallbacks=[])
    model.router = copy(base.router)
    model.router.default = EditingBackend(base.checkpoint, base.runtime)
    interrupt_run(calls, output, model=model)
    assert predict_files(calls, output, model=base).reused == 2
    assert read_rows(output)[2]["text"] == "Changed."


def test_call_with_modified_recording_is_relabelled(base, calls, output, tmp_path):
    paired, clip = write_recorded_call(calls), write_wav(tmp_path / "clip.wav", voice(1))
    (calls / "table.csv").write_text("text,media\nHello.,../clip.wav\n")
    interrupt_run(calls, output, model=base)
    for recording in (paired, clip):
        write_wav(recording, voice(2, pitch=220))
    assert predict_files(calls, output, model=base).reused == 3


@pytest.mark.parametrize("option", [{"explain": True}, {"modalities": "text"}, {"sentences": True}])
def test_nothing_is_reused_with_other_options(base, calls, output, option):
    interrupt_run(calls, output, model=base)
    assert predict_files(calls, output, model=base, **option).reused == 0


def test_nothing_is_reused_with_another_model(base, calls, output):
    interrupt_run(calls, output, model=Model(base.checkpoint, base.runtime))
    name = next(name for name in base.checkpoint.weights if name.startswith("scaling."))
    weights = {**base.checkpoint.weights, name: base.checkpoint.weights[name] * 2}
    other = Model(replace(base.checkpoint, weights=weights), base.runtime)
    assert predict_files(calls, output, model=other).reused == 0


def test_resumed_run_repeats_warnings_and_failures(base, calls, output):
    write_wav(calls / "000.wav", voice(1))
    (calls / "empty.txt").touch()
    with pytest.warns(EmocueWarning, match="without 000.wav"):
        interrupt_run(calls, output, model=base)
    with pytest.warns(EmocueWarning, match="without 000.wav"):
        summary = predict_files(calls, output, model=base)
    assert (summary.reused, len(summary.failures)) == (3, 1)
    assert not any(calls.glob(".*"))


def test_damaged_database_is_named(base, calls, output):
    interrupt_run(calls, output, model=base)
    next(calls.glob(".*/*.sqlite")).write_text("Not a database. " * 100)
    with pytest.raises(OutputError, match=r"\.resume: .* Delete"):
        predict_files(calls, output, model=base)


@pytest.mark.parametrize("damage", ["substr(entry, 1, 40)", "'text'", "NULL"])
def test_damaged_entry_is_relabelled(base, calls, output, damage):
    interrupt_run(calls, output, model=base)
    with closing(sqlite3.connect(next(calls.glob(".*/*.sqlite")))) as database, database:
        database.execute(f"UPDATE entries SET entry = {damage} WHERE rowid = 2")
    assert predict_files(calls, output, model=base).reused == 2
    assert len(read_rows(output)) == 6


def test_journal_preserves_every_written_field(base, tmp_path):
    calls = write_calls(tmp_path / "calls", 0)
    write_recorded_call(calls)
    table = "conversation,split,text,emotion,note,media\n1,dev,Olé!,joy,=1,call.wav\n2,dev,,,x,\n"
    (calls / "table.csv").write_text(table, encoding="utf-8")
    (calls / os.fsdecode(b"\xff.jsonl")).write_text('{"text": "Half \\ud83d. Two."}\n')
    options = {"explain": True, "sentences": True}
    predict_files(calls, tmp_path / "journal.jsonl", model=base, **options)
    groups = [result.predictions for result in base.predict_many(calls, **options)]
    writers.save(groups, tmp_path / "direct.jsonl")
    assert read_rows(tmp_path / "journal.jsonl") == read_rows(tmp_path / "direct.jsonl")


def test_journal_keeps_earlier_predictions_out_of_input_labels(base, calls, output, tmp_path):
    predict_files(calls / "000.txt", earlier := tmp_path / "earlier.csv", model=base)
    predict_files([earlier, calls / "001.txt"], output, model=base)
    row = read_rows(output)[0]
    assert ("previous_emotion" in row, "input_emotion" in row) == (True, False)
