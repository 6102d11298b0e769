"""Running the manual's examples in a directory that has the files that they name."""

import csv
import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas

import emocue
from emocue.cli import build_command
from tests.batch.samples import SUBTITLES, write_calls
from tests.encoders.clips import voice, write_openface, write_wav
from tests.studies.data import write_corpus, write_study

SERVER_ADDRESS = "127.0.0.1:8000"
NOT_RUNNABLE = re.compile(
    r"^emocue (serve|compile|study)\b"  # These take long, and have tests of their own.
    r"| --ray |\.pkl\b|\.onnx\b| data/|_encoder=\w+/"  # a cluster, licensed data or a download
    r"|\$|^emocue .*(\[|\.\.\.| [A-Z]+\b(?![./]))"  # a variable or a placeholder
)
"""The commands of which only the options are checked."""
_EMOTIONS = ["neutral", "joy", "anger", "sadness", "fear", "surprise", "disgust"]
_PATH = re.compile(r"[\w./-]+(?:/|\.[a-z]\w{1,7})")


def list_code_blocks(page):
    """Return the language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def list_commands(block):
    """Return each emocue or curl command of a shell block, without its pipes and comments."""
    lines = re.findall(r"(?:'[^']*'|[^\n])+", re.sub(r"(^|\s)#.*", "", block.replace("\\\n", " ")))
    parts = (part.partition(" > ")[0].strip() for line in lines for part in line.split(" | "))
    return [part for part in parts if part.startswith(("emocue ", "curl "))]


def run_python(code, scope):
    """Execute a Python example, after creating the input files that its strings name."""
    for name in re.findall(r'"([^"\n]+)"', re.sub(r".*(save|export)\(.*", "", code)):
        is_output = re.search(rf'predict_files\(.*, "{re.escape(name)}"', code)
        if not is_output:
            create_input(name)
    exec(code, scope)


def run_command(line, monkeypatch):
    """Run a command, after creating its input files. Raise unless its exit status is 0."""
    program, *arguments = shlex.split(line)
    for option, argument in zip(["", *arguments], arguments, strict=False):
        if option == "--model" and argument not in ("base", "large", "multilingual"):
            if not Path(argument).exists():
                emocue.load("base").save(argument)
        elif option == "-o" and arguments[0] == "train":
            shutil.rmtree(argument, ignore_errors=True)  # A page may show alternatives.
        elif option not in ("-o", "--output") and not argument.startswith(("http", "{")):
            create_input(argument.rpartition("=")[2].removeprefix("@"))
    if program == "curl":
        subprocess.run([program, "--fail", "--noproxy", "*", *arguments], check=True)
        return
    data = write_wav(Path("stdin.wav"), voice(1)).read_bytes() if "--audio" in arguments else b""
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data or b"Ann: Hello.\n")))
    assert not build_command().main(arguments, standalone_mode=False), line


def create_input(name):
    """Create a small file or directory of the kind that its name suggests, unless it exists."""
    if not _PATH.fullmatch(name) or (path := Path(name)).exists() or path.is_absolute():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.stem, path.suffix:
        case "MELD", _:
            _write_meld(path)
        case _, "":
            write_calls(path, 2)
        case _, ".toml":
            write_corpus(path.parent)
            write_study(path.parent, "confusion = false", name=path.stem)
        case _, ".wav" | ".flac" | ".mp3" | ".mp4":
            write_wav(path, voice(3))  # Decoders go by content.
        case _, ".rttm":
            path.write_text(f"SPEAKER {path.stem} 1 0 2 <NA> <NA> Ann <NA> <NA>\n")
        case _, ".vtt":
            path.write_text(SUBTITLES)
        case _, ".txt":
            path.write_text("[00:01] Ann: You came!\n[00:03] Bo: I had to.\n")
        case "openface", ".csv":
            write_openface(path)
        case "audio", ".csv":
            rows = (f"{split},0,0,1.5\n" for split in ("train", "dev", "test"))
            path.write_text("".join(["split,Dialogue_ID,Utterance_ID,loudness\n", *rows]))
        case stem, ".csv" | ".xlsx" if re.search("result|corrected|saved|^all$", stem):
            emocue.load().predict(_build_table(False)).save(path)
        case stem, ".csv":
            _build_table(stem in ("clips", "new")).to_csv(path, index=False)
        case _, ".xlsx":
            _build_table(False).to_excel(path, index=False, engine="xlsxwriter")


def _build_table(has_media):
    rows = [
        {
            "conversation": split,
            "split": split,
            "speaker": ["customer", "agent"][index % 2],
            "start": index,
            "text": f"This is {emotion}, says {split}.",
            "emotion": emotion,
            "agent": "Kim",
            "week": 1,
        }
        for split in ("train", "dev", "test")
        for index, emotion in enumerate(_EMOTIONS)
    ]
    table = pandas.DataFrame(rows)
    if has_media:
        table["media"] = write_wav(Path("clips.wav"), voice(7.5)).name
    return table


def _write_meld(directory):
    directory.mkdir()
    for split in ("train", "dev", "test"):
        with (directory / f"{split}_sent_emo.csv").open("w", newline="") as file:
            header = ["Utterance", "Speaker", "Emotion", "Sentiment", "Dialogue_ID", "Utterance_ID"]
            csv.writer(file).writerows([header, [f"Hi, {split}!", "Ann", "joy", "positive", 0, 0]])
