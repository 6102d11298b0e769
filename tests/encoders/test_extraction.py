from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.conversation import Clip, Features
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import EmocueWarning, InputError, SettingsError
from emocue.encoders.audio_slicing import slice_clips
from emocue.encoders.extraction import (
    extract,
    find_available_modalities,
)
from emocue.encoders.registry import match_encoder_by_columns, resolve_encoder
from emocue.inference.prosody import PROSODY_COLUMNS
from emocue.media.audio import read_blocks
from emocue.vision.openface import ACTION_UNITS
from tests.encoders.clips import (
    PROSODY,
    RATE,
    build_conversation,
    extract_clips,
    voice,
    write_video,
    write_wav,
)

pytestmark = pytest.mark.filterwarnings("error::emocue.core.errors.EmocueWarning")


@pytest.fixture
def speech(tmp_path):
    return write_wav(tmp_path / "speech.wav", voice(2))


@pytest.fixture
def mute(tmp_path):
    return write_video(tmp_path / "mute.mp4", [np.zeros((64, 64, 3), np.uint8)] * 5)


@pytest.fixture(scope="module")
def long_noise(tmp_path_factory):
    samples = np.random.default_rng(0).normal(0, 0.1, 65 * RATE)
    path = write_wav(tmp_path_factory.mktemp("noise") / "noise.wav", samples)
    return path, np.concatenate(list(read_blocks(path)))


HALF_SECONDS = st.integers(-10, 140).map(lambda n: n / 2)


@given(st.lists(st.tuples(HALF_SECONDS, HALF_SECONDS), min_size=1, max_size=5, unique=True))
def test_slice_clips_yields_exact_samples_in_bounded_chunks(long_noise, times):
    path, samples = long_noise
    clips = [Clip(path, start, end) for start, end in times]
    chunks = list(slice_clips(path, clips))
    for clip in clips:
        clip_chunks = [chunk for chunk in chunks if chunk.clip == clip]
        assert [chunk.last for chunk in clip_chunks] == [False] * (len(clip_chunks) - 1) + [True]
        parts = [chunk.data for chunk in clip_chunks if chunk.data is not None]
        assert all(len(part) <= 30 * RATE for part in parts)
        start, end = (int(max(time, 0) * RATE) for time in (clip.start, clip.end))
        assert np.array_equal(np.concatenate([[], *parts]), samples[start:end])


def test_extract_opens_recording_no_more_often_for_more_clips(speech, monkeypatch):
    opened, real = [], av.open
    monkeypatch.setattr(av, "open", lambda *a, **k: opened.append(a) or real(*a, **k))
    extract_clips(speech)
    single_clip_count = len(opened)
    opened.clear()
    conversations = [
        build_conversation(Clip(speech, 1, 2), Clip(speech, 0, 1, 0)),
        build_conversation(speech),
    ]
    assert all(c.features["audio"].present.all() for c in extract(conversations, PROSODY))
    assert len(opened) == single_clip_count


def test_extract_ends_open_clip_at_next_start(speech):
    actual = extract_clips(Clip(speech, 0.5), Clip(speech, 0), Clip(speech, 1.25))
    assert actual.values[:, 0] == pytest.approx([0.75, 0.5, 0.75])


def test_extract_skips_faulty_media_with_one_warning(tmp_path, speech, mute):
    corrupt = tmp_path / "corrupt.mp4"
    corrupt.write_bytes(b"not a video" * 100)
    expected = {
        Clip(speech): True,
        None: False,
        Clip(write_wav(tmp_path / "brief.wav", voice(0.1))): True,
        Clip(write_wav(tmp_path / "click.wav", voice(0.02))): False,
        Clip(corrupt): False,
        Clip(tmp_path / "gone.wav"): False,
        Clip(write_wav(tmp_path / "hush.wav", np.zeros(RATE))): False,
        Clip(mute): False,
        Clip(speech, -1, 1): True,
        Clip(speech, -2, -1): False,
        Clip(speech, 1.5, 0.5): False,
        Clip(speech, 1, 9): True,
        Clip(speech, 5, 6): False,
    }
    with pytest.warns(EmocueWarning) as caught:
        assert extract_clips(*expected).present.tolist() == list(expected.values())
    (warning,) = (one for one in caught if one.category is EmocueWarning)
    assert set(str(warning.message).replace(f"{tmp_path}/", "").splitlines()[1:]) == {
        "  too short to measure: click.wav",
        "  unreadable: corrupt.mp4",
        "  missing: gone.wav",
        "  silent: hush.wav",
        "  no sound track: mute.mp4",
        "  negative times: speech.wav",
        "  times that run backwards: speech.wav",
        "  times past the end: speech.wav",
    }


@pytest.mark.parametrize(
    "job", [find_available_modalities, lambda conversations: extract(conversations, PROSODY)]
)
def test_extract_fails_when_no_media_is_readable(tmp_path, job):
    with pytest.raises(InputError, match=r"None of the 2 .*a\.wav: there is no such recording"):
        job([build_conversation(tmp_path / "a.wav", tmp_path / "b.wav")])


def test_extract_warns_of_video_without_audio(mute):
    with pytest.warns(EmocueWarning, match="no sound track"):
        assert extract_clips(mute) is None


def test_extract_loads_no_image_model_for_audio_file(speech):
    assert extract_clips(speech, specs={"visual": EncoderSpec(name="/no/such/model")}) is None


def test_extract_keeps_precomputed_features(speech):
    given_features = Features(np.ones((1, 8), np.float32), np.ones(1, bool))
    given = replace(build_conversation(speech), features={"audio": given_features})
    kept, measured, typed = extract(
        [given, build_conversation(speech), build_conversation(None)], PROSODY
    )
    assert kept.features["audio"] is given_features
    assert measured.features["audio"].columns == PROSODY_COLUMNS
    assert typed.features["audio"].present.tolist() == [False]


def test_extract_reports_progress_in_clips(speech):
    seen = []
    extract_clips(Clip(speech, 0, 1), Clip(speech, 1, 2), progress=lambda _, *n: seen.append(n))
    assert list(dict.fromkeys(seen)) == [(0, 2), (1, 2), (2, 2)]


def test_find_available_modalities_lists_tracks(tmp_path, speech, mute):
    assert find_available_modalities([build_conversation(None)]) == ()
    assert find_available_modalities([build_conversation(tmp_path / "gone.mp4", speech)]) == (
        "audio",
    )
    assert find_available_modalities([build_conversation(mute)]) == ("visual",)
    assert find_available_modalities([build_conversation(speech), build_conversation(mute)]) == (
        "audio",
        "visual",
    )


def test_match_encoder_by_columns_requires_order():
    assert match_encoder_by_columns("audio", list(PROSODY_COLUMNS)) == resolve_encoder(
        "audio", "prosody"
    )
    assert match_encoder_by_columns("visual", ACTION_UNITS) == resolve_encoder("visual", "openface")
    assert match_encoder_by_columns("audio", PROSODY_COLUMNS[::-1]) is None
    assert match_encoder_by_columns("visual", PROSODY_COLUMNS) is None
    assert match_encoder_by_columns("audio", None) is None


def test_resolve_encoder_rejects_other_modality():
    with pytest.raises(SettingsError, match="visual_encoder"):
        resolve_encoder("audio", "openface")
