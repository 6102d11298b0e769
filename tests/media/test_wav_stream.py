import io
import os
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.errors import InputError
from emocue.media.wav_stream import WavStream
from tests.media.signals import make_tone, write_audio

PCM = np.arange(-400, 400, dtype="<i2")


def build_wav(data_size=PCM.nbytes, tag=1, channels=1, rate=8_000):
    fields = struct.pack("<HHIIHH", tag, channels, rate, 0, 2 * channels, 16)
    header = b"RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0" + fields + b"LIST\x03\0\0\0abc\0"
    return header + b"data" + struct.pack("<I", data_size) + PCM.tobytes()


def read_samples(data):
    return [x for chunk in WavStream(io.BytesIO(data)).read_chunks() for x in chunk[:, 0] * 32768]


@pytest.mark.parametrize(
    "codec", ["u8", "s16le", "s24le", "s32le", "f32le", "f64le", "alaw", "mulaw"]
)
def test_read_chunks_decodes_encoding(tmp_path, codec):
    expected = np.c_[make_tone(1.5, rate=44_100), make_tone(1.5, 200, 44_100)]
    with write_audio(tmp_path / "a.wav", expected, rate=44_100, codec=f"pcm_{codec}").open(
        "rb"
    ) as file:
        stream = WavStream(file)
        assert (stream.sample_rate, stream.channels) == (44_100, 2)
        assert np.allclose(np.concatenate(list(stream.read_chunks())), expected, atol=0.02)


@pytest.mark.parametrize("data_size", [0, 0xFFFFFFFF, 0x7FFFF000, 0x80000000])
def test_read_chunks_accepts_unknown_length(data_size):
    assert read_samples(build_wav(data_size)) == PCM.tolist()


def test_read_chunks_skips_trailing_metadata():
    assert read_samples(build_wav() + b"id3 \x02\0\0\0ab") == PCM.tolist()


def test_read_chunks_yields_samples_before_the_pipe_closes():
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb") as reader, os.fdopen(write_descriptor, "wb", 0) as writer:
        writer.write(build_wav(0))
        assert len(next(WavStream(reader).read_chunks())) == len(PCM)


@pytest.mark.parametrize(
    ("data", "sample_count", "message"),
    [
        (build_wav()[:-200], 700, "cut off after 0.1 s"),
        (build_wav(0)[:-1], 799, "cut off within a sample"),
        (build_wav() * 2, 800, "continues after"),
        (build_wav(800), 400, "continues after"),
    ],
    ids=["truncated", "partial sample", "concatenated", "understated"],
)
def test_read_chunks_raises_after_the_received_samples(data, sample_count, message):
    chunks = []
    with pytest.raises(InputError, match=message):
        chunks.extend(WavStream(io.BytesIO(data)).read_chunks())
    assert sum(map(len, chunks)) == sample_count


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"Ann: hello there\n", "is not WAV"),
        (build_wav()[:30], "cut off within its header"),
        (build_wav(tag=0x55), "unsupported encoding"),
        (build_wav(channels=6), "has 6 channels"),
        (build_wav(rate=0), "0 Hz"),
        (b"RIFF\0\0\0\0WAVEdata\0\0\0\0", "no complete 'fmt ' chunk"),
        (b"RIFF\0\0\0\0WAVEJUNK\xff\xff\xff\xff", "malformed header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wav_stream_rejects_invalid_header(data, message):
    with pytest.raises(InputError, match=message):
        WavStream(io.BytesIO(data))


@given(st.integers(0, 55), st.integers(0, 255))
def test_corrupt_header_gives_the_same_samples_or_input_error(position, value):
    data = bytearray(build_wav())
    data[position] = value
    try:
        samples = read_samples(data)
    except InputError:
        assert data != build_wav()
    else:
        assert samples == PCM.tolist()
