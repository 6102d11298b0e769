"""Directories of synthetic calls."""

import json

from tests.encoders.clips import voice, write_wav

SUBTITLES = """WEBVTT

00:00.000 --> 00:01.000
<v Ann>I love it!

00:01.000 --> 00:02.000
<v Bo>That is awful.
"""


def write_calls(directory, count):
    directory.mkdir(exist_ok=True)
    for number in range(count):
        (directory / f"{number:03}.txt").write_text(f"Ann: Order {number} is late!\nBo: Sorry.\n")
    return directory


def write_recorded_call(directory, name="call", transcript=".vtt"):
    (directory / f"{name}{transcript}").write_text(SUBTITLES)
    return write_wav(directory / f"{name}.wav", voice(2))


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
