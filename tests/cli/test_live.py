"""`emocue live --audio`, and the session's audio methods behind it."""

import io
import json
import subprocess
import wave

import numpy as np
import pytest

from emocue.media.audio import read_blocks
from tests import toys


@pytest.fixture(scope="module")
def speech(shared):
    """The first 16 s of a telephone call between two people, as 16-bit samples at 16 kHz."""
    samples = np.concatenate(list(read_blocks(shared / "data/calls/sample.flac")))
    return (samples[: 16 * 16_000] * 32767).astype("<i2")


def test_push_audio_labels_each_utterance_from_words_and_voice(base, speech):
    session = base.live(whisper="tiny")
    data = speech.tobytes()
    early = [t for i in range(0, len(data), 8001) for t in session.push_audio(data[i : i + 8001])]
    turns = [*early, *session.finish_audio()]
    assert early
    assert [turn.index for turn in turns] == list(range(len(turns)))
    assert "hello" in turns[0].text.lower()
    assert all(turn.emotion and turn.speaker and turn.start < turn.end for turn in turns)
    assert ("text", "audio") in {turn.modalities for turn in turns}


def test_truncated_stream_gives_its_rows_and_an_error(speech):
    with wave.open(stream := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(speech.tobytes())
    command = toys.build_command("live", "--audio", "--whisper", "tiny")
    process = subprocess.run(command, input=stream.getvalue()[:320_044], capture_output=True)
    rows = list(map(json.loads, process.stdout.splitlines()))
    assert process.returncode == 2
    assert b"error: Standard input was cut off after 10.0 s" in process.stderr
    assert "hello" in rows[0]["text"].lower()
    assert rows[-1]["end"] > 9


def test_stream_that_is_not_wav_is_refused():
    process = toys.run_cli("live", "--audio", input="Ann: This is text.\n")
    assert (process.returncode, process.stdout) == (2, "")
    assert "is not WAV" in process.stderr
