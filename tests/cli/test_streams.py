"""The command with closed, full or unwritable streams and outputs."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests import toys

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")


@pytest.fixture
def call(base, tmp_path):
    base.warm()
    (tmp_path / "call.txt").write_text("Zoë: I love it 😀\nBo: Where is it?\n", encoding="utf-8")
    return tmp_path / "call.txt"


def run_redirected(redirection, *arguments):
    line = f"{shlex.join(toys.build_command(*arguments))} {redirection}"
    return subprocess.run(line, shell=True, capture_output=True, encoding="utf-8")


def test_csv_output_is_utf8_in_any_locale(call):
    process = toys.run_cli(
        "predict", call, "--format=csv", env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert "Zoë,,,I love it 😀" in process.stdout


def test_full_disk_on_stdout_gets_one_message(call):
    process = run_redirected(">/dev/full", "predict", call, "--format=jsonl")
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert "No space left" in process.stderr


def test_closed_streams_do_not_stop_the_job(call, tmp_path):
    process = run_redirected("<&- >&- 2>&-", "predict", call, "-o", tmp_path / "out.csv")
    assert process.returncode == 0
    assert "Zoë" in (tmp_path / "out.csv").read_text(encoding="utf-8")
    assert run_redirected("<&-", "predict", "-").returncode == 2


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("predict", "/proc/new/out.csv"),
        ("evaluate", "/proc/out.html"),
        ("train", "/proc/model"),
        ("train", "data.csv/model"),
        ("train", "m" * 300),
    ],
    ids=lambda value: value[:20],
)
def test_unwritable_output_is_refused_before_the_work(command, output, tmp_path):
    toys.write_table(toys.build_corpus(6), tmp_path / "data.csv")
    model = "--from" if command == "train" else "--model"
    process = toys.run_cli(command, "data.csv", "-o", output, model, "missing", cwd=tmp_path)
    assert process.returncode == 2
    assert process.stderr.startswith(f"error: {output}: cannot be written")
