"""Small files that claim or unpack to far too much, each read under a cap on memory and time."""

import struct
import subprocess
import sys
import wave
from fractions import Fraction

import av
import numpy as np
import pytest

from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import EmocueWarning
from emocue.media.recording import pair
from tests.encoders.clips import extract_clips, voice
from tests.media.signals import read_audio, split_speakers, write_audio

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

CHILD = """
import os, resource, sys
from pathlib import Path
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Each thread reserves memory.
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
from emocue.core.errors import InputError
from emocue.media.audio import read_blocks
from emocue.media.video import read_frames
try:
    for index, _ in enumerate(globals()[sys.argv[1]](Path(sys.argv[2]))):
        assert index < 100, "the refusal is late"
except InputError as error:
    print(error)
"""


def capture_refusal(reader, path):
    command = [sys.executable, "-c", CHILD, reader, path]
    child = subprocess.run(command, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return child.stdout


def repeat_frame(file, stream, frame, seconds, hours):
    """Encode one frame, and write it every so many seconds."""
    data = bytes([*stream.encode(frame), *stream.encode(None)][0])
    for start in range(0, round(hours * 3600), seconds):
        packet = av.Packet(data)
        packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1), True
        packet.pts, packet.dts, packet.duration = start, start, seconds
        file.mux(packet)


def write_long_silence(path, hours, **options):
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream("flac", 8000, {"frame_size": "64000"}, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 64_000), np.int16), layout="mono")
        frame.sample_rate = 8000
        repeat_frame(file, stream, frame, 8, hours)
    return path


def write_still_video(path, side, hours, **options):
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream("mjpeg", 1, width=side, height=side, pix_fmt="yuvj420p")
        frame = av.VideoFrame.from_ndarray(np.zeros((side * 3 // 2, side), np.uint8), "yuvj420p")
        repeat_frame(file, stream, frame, 10, hours)
    return path


def set_stated_duration(path, seconds):
    """Rewrite the duration in a Matroska file's header."""
    head, tag, rest = path.read_bytes().partition(b"\x44\x89\x88")
    path.write_bytes(head + tag + struct.pack(">d", seconds * 1000) + rest[8:])
    return path


@pytest.mark.parametrize("header", ["true", "false", "missing"])
@pytest.mark.parametrize("reader", ["read_blocks", "read_frames"])
def test_readers_reject_overlong_track_early(tmp_path, reader, header):
    path, live = tmp_path / "a.mkv", str(int(header == "missing"))
    if reader == "read_blocks":
        write_long_silence(path, 25, live=live)
    else:
        write_still_video(path, 16, 25, live=live)
    if header == "false":
        set_stated_duration(path, 5)
    assert "more than 24 hours" in capture_refusal(reader, path)


def test_read_blocks_reads_past_stated_duration(tmp_path):
    assert (
        len(read_audio(set_stated_duration(write_long_silence(tmp_path / "a.mkv", 1 / 30), 5)))
        == 120 * 16_000
    )


@pytest.mark.parametrize("rate", [1, 2_000_000_000])
def test_read_blocks_rejects_invalid_sample_rate(tmp_path, rate):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 1, rate, 0, "NONE", ""))
        file.writeframes(bytes(80_000))
    assert f"its sample rate is {rate} Hz" in capture_refusal("read_blocks", tmp_path / "a.wav")


def test_read_frames_rejects_frames_over_8k(tmp_path):
    assert "larger than 8K" in capture_refusal(
        "read_frames", write_still_video(tmp_path / "a.mkv", 6400, 0.003)
    )


@pytest.mark.parametrize("far", [1e9, 1e308, float("inf")])
def test_pair_isolates_times_past_the_end(tmp_path, calls, turns, far):
    call = write_audio(
        tmp_path / "call.wav", split_speakers(read_audio(calls / "sample.flac"), turns)
    )
    mono = write_audio(tmp_path / "mono.wav", voice(2))
    times = [(0, 1), (1, far), (far, far)]
    conversation = Conversation("c", tuple(Utterance("Hi", None, *each) for each in times))
    assert pair(conversation, call).utterances[2].speaker is None
    clips = [each.media for each in pair(conversation, mono).utterances]
    with pytest.warns(EmocueWarning, match="past the end"):
        assert extract_clips(*clips).present.tolist() == [True, True, False]
