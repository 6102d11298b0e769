"""The command in a subprocess."""

import csv
import io
import json
import os
import pty
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from emocue.cli.options import parse_settings
from tests import toys
from tests.pipeline.languages import ENGLISH, FINNISH, write_table

TRANSCRIPT = "Ann: Where is my order?\nBo: Let me look.\nAnn: This is ridiculous!\n"
EXAMPLE = Path(__file__).parents[2] / "examples" / "call.txt"


@pytest.fixture(autouse=True)
def _compile_base(base):
    base.warm()


def run_failing(*arguments, **options):
    process = toys.run_cli(*arguments, **options)
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.startswith("error: ")
    assert process.stderr.count("\n") == 1
    return process.stderr


def test_predict_prints_a_table():
    process = toys.run_cli("predict", EXAMPLE)
    assert (process.returncode, process.stderr) == (0, "")
    assert {"anger", "neutral", "joy"} <= set(process.stdout.split())


def test_predict_reads_standard_input():
    process = toys.run_cli(
        "predict", "-", "--format", "csv", input="Ann: I love it!\nBo: Where is it?\n"
    )
    rows = list(csv.DictReader(io.StringIO(process.stdout)))
    assert [(row["speaker"], row["emotion"]) for row in rows] == [("Ann", "joy"), ("Bo", "neutral")]


def test_directory_run_labels_valid_inputs_and_lists_the_others(tmp_path):
    (tmp_path / "call.txt").write_text(TRANSCRIPT)
    (tmp_path / "empty.txt").touch()
    (tmp_path / "photo.png").touch()
    write_table(tmp_path / "chats.csv", {"kept": ENGLISH, "foreign": FINNISH})
    output = tmp_path / "out" / "all.jsonl"
    process = toys.run_cli("predict", tmp_path, "-o", output, "--model", "base")
    assert process.returncode == 2
    for expected in ("empty.txt", "photo.png", "Finnish", "Omit --model", "2 of 3"):
        assert expected in process.stderr
    rows = map(json.loads, output.read_text(encoding="utf-8").splitlines())
    assert [bool(row["emotion"]) for row in rows] == [True] * 5 + [False] * 2


def test_verbose_logs_decisions_and_sentences_adds_columns():
    arguments = ["predict", "-", "--format=jsonl", "--sentences", "--verbose"]
    process = toys.run_cli(*arguments, input="Ann: I love it! Thank you.\nBo: Where is it?\n")
    rows = list(map(json.loads, process.stdout.splitlines()))
    assert [(row["turn"], row["language"], row["model"]) for row in rows] == [
        (turn, "en", "base") for turn in (0, 0, 1)
    ]
    assert "language en, model base" in process.stderr
    assert "Runtime: " in process.stderr


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_terminal_gets_no_control_characters(tmp_path, format):
    text = "Look \x1b]0;title\x07 and \x9b2J here."
    (tmp_path / "call.jsonl").write_text(json.dumps({"text": text}))
    reader, writer = pty.openpty()
    with os.fdopen(reader, "rb", buffering=0) as terminal, os.fdopen(writer, "wb") as stdout:
        command = toys.build_command("predict", tmp_path / "call.jsonl", "--format", format)
        subprocess.run(command, stdout=stdout, check=True)
        shown = terminal.read(1 << 16).decode()
    assert "here." in shown
    assert not set(shown) & set("\x1b\x07\x9b")


def test_version_matches_the_package():
    assert toys.run_cli("--version").stdout == f"emocue {version('emocue')}\n"


def test_invalid_input_gets_one_message_before_the_encoder_loads(tmp_path):
    np.save(tmp_path / "short.npy", np.ones((2, 8)))
    np.save(tmp_path / "narrow.npy", np.ones((3, 5)))
    (tmp_path / "model").mkdir()
    transcript, out = tmp_path / "call.txt", tmp_path / "new"
    transcript.write_text(TRANSCRIPT)
    table = toys.write_table(toys.build_corpus(), tmp_path / "data.csv")
    # With no encoder and no cache to be had, a run that got as far as the model would report that.
    offline = {"HF_HOME": str(out), "HF_HUB_OFFLINE": "1", "EMOCUE_CACHE": str(tmp_path / "cache")}
    for arguments, expected in [
        (["predict", tmp_path / "missing.txt"], "missing.txt"),
        (["predict", transcript, "--features", f"audio={tmp_path / 'short.npy'}"], "3 utterances"),
        (["predict", transcript, "--features", f"audio={tmp_path / 'narrow.npy'}"], "5 wide"),
        (["predict", transcript, "--features", "voice.npy"], "NAME=VALUE"),
        (["predict", transcript, "--model", tmp_path / "model"], "config.json"),
        (["predict", transcript, "--format", "doc"], "doc"),
        (["predict", transcript, "-o", table], "pass --overwrite to"),
        (
            ["predict", transcript, "-o", tmp_path / "a.vtt", "--format=csv"],
            "--format csv contradicts",
        ),
        (["evaluate", transcript], "--column emotion=NAME"),
        (["train", table, "-o", out, "--set", "epoch=2"], "'epochs'"),
        (["train", table, "-o", tmp_path], "not just a model"),
        (["predict", transcript], "hf download FacebookAI/roberta-base --revision"),
    ]:
        assert expected in run_failing(*arguments, env=os.environ | offline)


def test_corrected_result_trains_and_evaluates(tmp_path, tiny_encoder):
    result, model = tmp_path / "result.csv", tmp_path / "model"
    (tmp_path / "other.txt").write_text(TRANSCRIPT)
    toys.run_cli("predict", EXAMPLE, tmp_path / "other.txt", "-o", result, check=True)
    result.write_bytes(result.read_bytes().replace(b",anger,", b",frustrated,"))
    settings = [f"--set=encoder={tiny_encoder}", "--set=epochs=1"]
    toys.run_cli("train", result, "-o", model, *settings, check=True)
    options = ["--model", model, "--json", "--column", "emotion=emotion"]
    process = toys.run_cli("evaluate", result, *options, check=True)
    figures = json.loads(process.stdout)
    assert "frustrated" in json.dumps(figures["emotion"])
    assert any("was trained on" in note for note in figures["notes"])


def test_live_answers_each_line_before_the_next_arrives():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(toys.build_command("live"), **pipes) as live:

        def send_line(line):
            print(line, file=live.stdin, flush=True)
            return json.loads(live.stdout.readline())

        assert send_line("Ann: I love it!")["emotion"] == "joy"
        assert "error" in send_line('{"words": 1}')
        answer = send_line('{ "speaker": "Bo", "text": "Meet at 10:30."}')
        assert (answer["index"], answer["speaker"], answer["shift"]) == (1, "Bo", True)


def test_closed_pipe_causes_no_traceback(tmp_path):
    (tmp_path / "long.csv").write_text("text,note\n" + f"Yes.,{'x' * 50_000}\n" * 8)
    command = toys.build_command("predict", tmp_path / "long.csv", "--format", "jsonl")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()


def test_parse_settings_applies_overrides_to_the_file(tmp_path):
    (tmp_path / "a.toml").write_text('epochs = 9\n[sentiments]\nmeh = "neutral"\n')
    overrides = ["epochs=2", "tune=false", "encoder=a/b", "sentiments.so so=neutral"]
    assert parse_settings(overrides, tmp_path / "a.toml") == {
        "epochs": 2,
        "tune": False,
        "encoder": "a/b",
        "sentiments": {"meh": "neutral", "so so": "neutral"},
    }
