import numpy as np
import pytest

from emocue.core.errors import EmocueWarning
from emocue.media.audio import probe_audio
from emocue.media.channels import select_channels
from emocue.speech.spans import Span
from tests.media.signals import make_silence, read_audio, run_ffmpeg, split_speakers, write_audio


def write_tracks(tmp_path, tracks, *options):
    paths = [write_audio(tmp_path / f"{index}.wav", track) for index, track in enumerate(tracks)]
    inputs = [argument for path in paths for argument in ("-i", path)]
    maps = [argument for index in range(len(paths)) for argument in ("-map", index)]
    return run_ffmpeg(*inputs, *maps, "-c:a", "flac", *options, tmp_path / "tracks.mka")


def select_from_file(path):
    return select_channels(path, probe_audio(path))


@pytest.mark.parametrize(
    ("layout", "expected"),
    [("mono", [0, 1]), ("dual mono", [0, 2]), ("mix first", [1, 2]), ("silent first", [1, 2])],
)
def test_select_channels_finds_track_of_each_speaker(
    tmp_path, call_samples, turns, layout, expected
):
    both = split_speakers(call_samples, turns)
    tracks = {
        "mono": both.T,
        "dual mono": [both[:, [0, 0]], both[:, [1, 1]]],
        "mix first": [call_samples, *both.T],
        "silent first": [make_silence(30), both],
    }[layout]
    assert select_from_file(write_tracks(tmp_path, tracks)).channels == expected


@pytest.mark.parametrize("default_track", [0, 1])
def test_select_channels_skips_silent_track(tmp_path, call_samples, default_track):
    dispositions = [f"-disposition:a:{1 - default_track}", 0, f"-disposition:a:{default_track}"]
    path = write_tracks(tmp_path, [make_silence(5), call_samples], *dispositions, "default")
    [channel] = select_from_file(path).channels
    assert np.allclose(read_audio(path, channel), call_samples, atol=1e-4)


def test_select_channels_skips_dubbed_track(tmp_path, call_samples):
    tags = ["-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=ger"]
    path = write_tracks(tmp_path, [call_samples, call_samples[::-1]], *tags)
    with pytest.warns(EmocueWarning, match="tracks in ger are taken for dubs"):
        [channel] = select_from_file(path).channels
    assert np.allclose(read_audio(path, channel), call_samples, atol=1e-4)


def test_select_channels_separates_three_microphones(tmp_path, call_samples):
    speakers = {
        name: [Span(start, start + 7)] for name, start in zip("abc", (8, 15, 22), strict=True)
    }
    mixing = np.where(np.eye(3), 1, 0.25)
    path = write_audio(tmp_path / "a.wav", split_speakers(call_samples, speakers) @ mixing)
    selection = select_from_file(path)
    seconds = np.array([selection.measure_speech(span) for [span] in speakers.values()])
    assert selection.channels == [0, 1, 2]
    assert (seconds.diagonal() > 0.9 * seconds.sum(axis=1)).all()


@pytest.mark.parametrize("gains", [(1, 1), (1, 0.4)])
def test_select_channels_lets_louder_channel_decide_crosstalk(
    tmp_path, call_samples, turns, transcript, gains
):
    both = split_speakers(call_samples, turns) * gains
    selection = select_from_file(write_audio(tmp_path / "a.wav", both + 0.316 * both[:, ::-1]))
    spans = [Span(utterance.start, utterance.end) for utterance in transcript.utterances]
    actual = [["Diane", "Sheila"][selection.measure_speech(span).argmax()] for span in spans]
    assert actual == [utterance.speaker for utterance in transcript.utterances]
