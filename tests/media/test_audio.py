import numpy as np
import pytest

from emocue.core.errors import EmocueWarning, InputError
from emocue.media.audio import BLOCK_SAMPLES, probe_audio, read_blocks
from emocue.media.container import AMBIGUOUS_SUFFIXES, HEADERLESS_FORMATS
from emocue.readers.recordings import is_recording
from emocue.speech.samples import SAMPLE_RATE
from tests.media.signals import make_silence, make_tone, read_audio, run_ffmpeg, write_audio


def find_onset(samples):
    return np.argmax(np.abs(samples) > 0.1) / SAMPLE_RATE


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels"),
    [
        ("a.wav", "pcm_mulaw", 8_000, 1),
        ("a.wav", "pcm_s24le", 96_000, 8),
        ("a.flac", "flac", 22_050, 2),
        ("a.aiff", "pcm_s16be", 44_100, 1),
        ("a.mp3", "mp3", 44_100, 2),
        ("a.m4a", "aac", 48_000, 6),
        ("a.ogg", "libopus", 48_000, 1),
        ("a.webm", "libopus", 48_000, 2),
    ],
)
def test_read_blocks_preserves_time_pitch_and_level(tmp_path, name, codec, rate, channels):
    sound = np.concatenate([make_silence(0.5, rate), make_tone(1, rate=rate)])
    source = write_audio(tmp_path / "source.wav", np.tile(sound[:, None], channels), rate=rate)
    path = run_ffmpeg("-i", source, "-c:a", codec, tmp_path / name)
    samples = read_audio(path)
    assert probe_audio(path).channels == channels
    assert probe_audio(path).duration == pytest.approx(1.5, abs=0.06)
    assert len(samples) / SAMPLE_RATE == pytest.approx(1.5, abs=0.03)
    assert find_onset(samples) == pytest.approx(0.5, abs=0.01)
    steady = samples[12_000:20_000]
    assert np.abs(np.fft.rfft(steady)).argmax() * 2 == 440
    assert steady.std() == pytest.approx(0.3 / 2**0.5, rel=0.1)


def test_read_blocks_yields_bounded_blocks_with_all_samples(tmp_path):
    path = write_audio(tmp_path / "a.wav", make_tone(21, rate=8_000), rate=8_000)
    assert [len(block) for block in read_blocks(path)] == [
        BLOCK_SAMPLES,
        BLOCK_SAMPLES,
        SAMPLE_RATE,
    ]


def test_read_blocks_selects_channel(tmp_path):
    path = write_audio(tmp_path / "a.wav", np.c_[make_silence(1), make_tone(1)])
    assert not read_audio(path, 0).any()
    assert read_audio(path, 1) == pytest.approx(make_tone(1), abs=1e-3)
    with pytest.raises(InputError, match="no channel 2"):
        read_audio(path, 2)


def test_probe_audio_measures_missing_duration(tmp_path):
    path = write_audio(tmp_path / "a.webm", make_tone(2), codec="libopus", options={"live": "1"})
    assert probe_audio(path).duration == pytest.approx(2, abs=0.05)


def test_read_blocks_fills_dropout_with_silence(tmp_path):
    first = write_audio(
        tmp_path / "1.ts", make_silence(1, 48_000), rate=48_000, codec="mp2", delay=1
    )
    second = write_audio(
        tmp_path / "2.ts", make_tone(1, rate=48_000), rate=48_000, codec="mp2", delay=4
    )
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert find_onset(read_audio(tmp_path / "a.ts")) == pytest.approx(3, abs=0.03)


def test_read_blocks_skips_corrupt_packets(tmp_path):
    path = write_audio(
        tmp_path / "a.m4a",
        np.concatenate([make_tone(3), make_silence(1), make_tone(1)]),
        codec="aac",
    )
    data = bytearray(path.read_bytes())
    data[3000:5000] = b"\xff" * 2000
    path.write_bytes(data)
    with pytest.warns(EmocueWarning, match="damaged"):
        samples = read_audio(path)
    assert find_onset(samples[round(3.5 * SAMPLE_RATE) :]) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("content", [b"", b"Ann: hello\n", b"RIFF\0\0\0\0WAVEfmt "])
def test_read_blocks_rejects_non_audio(tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.wav: it is damaged"):
        read_audio(tmp_path / "a.wav")


def test_probe_audio_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.mp3: there is no such"):
        probe_audio(tmp_path / "gone.mp3")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mp3", "ffconcat version 1.0\nfile other.ts\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_read_blocks_rejects_playlist(tmp_path, name, text):
    write_audio(tmp_path / "other.ts", make_tone(1), codec="mp2")
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="playlist"):
        read_audio(tmp_path / name)


def test_read_blocks_ignores_protocol_in_file_name(tmp_path, monkeypatch):
    write_audio(tmp_path / "a.wav", make_tone(1)).rename(tmp_path / "concat:10%d é.wav")
    monkeypatch.chdir(tmp_path)
    assert len(read_audio("concat:10%d é.wav")) == SAMPLE_RATE


def test_probe_audio_ignores_estimated_duration(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 10 * SAMPLE_RATE)
    source = write_audio(tmp_path / "a.wav", np.concatenate([make_silence(10), noise]))
    path = run_ffmpeg("-i", source, tmp_path / "a.aac")
    assert probe_audio(path).duration == pytest.approx(20, abs=0.2)


def test_read_blocks_keeps_level_of_out_of_phase_stereo(tmp_path):
    path = write_audio(tmp_path / "a.wav", np.c_[make_tone(3), -make_tone(3)])
    assert read_audio(path) == pytest.approx(make_tone(3), abs=1e-3)


@pytest.mark.parametrize("second_start", [1, 3_600, 40_000, 90_000])
def test_read_blocks_removes_timestamp_jump(tmp_path, second_start):
    parts = [(make_silence(2, 48_000), 100), (make_tone(1, rate=48_000), second_start)]
    path = tmp_path / "a.ts"
    path.write_bytes(
        b"".join(
            write_audio(path, samples, rate=48_000, codec="mp2", delay=start).read_bytes()
            for samples, start in parts
        )
    )
    assert probe_audio(path).duration == pytest.approx(3, abs=0.1)
    assert find_onset(read_audio(path)) == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize(
    ("suffix", "muxer", "rate"),
    [
        (".ulaw", "mulaw", 8_000),
        (".ALAW", "alaw", 8_000),
        (".gsm", "gsm", 8_000),
        (".g722", "g722", 16_000),
        (".g723", "g723_1", 8_000),
        (".sln", "s16le", 8_000),
        (".sln16", "s16le", 16_000),
        (".ulaw", "wav", 44_100),
    ],
)
def test_read_blocks_decodes_headerless_format(tmp_path, suffix, muxer, rate):
    source = write_audio(tmp_path / "a.wav", np.r_[make_silence(1), make_tone(2)])
    path = run_ffmpeg("-i", source, "-ar", rate, "-f", muxer, tmp_path / f"call{suffix}")
    samples = read_audio(path)
    assert is_recording(path)
    assert probe_audio(path).duration == pytest.approx(3, abs=0.05)
    assert find_onset(samples) == pytest.approx(1, abs=0.05)
    assert np.abs(np.fft.rfft(samples[24_000:40_000])).argmax() == 440


def test_read_blocks_rejects_ambiguous_headerless_format(tmp_path):
    (tmp_path / "a.pcm").write_bytes(bytes(8_000))
    with pytest.raises(InputError, match="sample rate and encoding are unknown"):
        read_audio(tmp_path / "a.pcm")


def test_is_recording_accepts_all_headerless_suffixes():
    assert all(is_recording(f"a{suffix}") for suffix in [*HEADERLESS_FORMATS, *AMBIGUOUS_SUFFIXES])


def test_is_recording_distinguishes_transport_stream_from_source_code(tmp_path):
    (tmp_path / "code.ts").write_text("export const a = 1;\n")
    assert not is_recording(tmp_path / "code.ts")
    assert is_recording(write_audio(tmp_path / "a.ts", make_tone(1), codec="mp2"))
