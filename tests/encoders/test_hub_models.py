import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from emocue.core.conversation import Clip
from emocue.core.errors import EmocueWarning, ModelError, SettingsError
from emocue.encoders.registry import resolve_encoder
from emocue.infra.hub import locate_model
from emocue.media.video import read_frames
from emocue.torch_backend.media_encoders import _compute_whisper_states
from tests.encoders.clips import extract_clips, voice, write_video, write_wav

WHISPER = "openai/whisper-tiny"


def compute_distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(a)


@pytest.fixture(params=[WHISPER, "facebook/wav2vec2-base-960h"])
def speech_encoder(request):
    return {"audio": resolve_encoder("audio", request.param)}


@pytest.fixture
def local_model(tmp_path):
    """A tiny HuBERT in a user's directory."""
    sizes = {"hidden_size": 32, "intermediate_size": 32, "conv_dim": [8] * 7}
    config = transformers.HubertConfig(num_hidden_layers=3, num_attention_heads=2, **sizes)
    transformers.HubertModel(config).save_pretrained(tmp_path / "model")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def test_speech_row_is_independent_of_gain_and_other_clips(tmp_path, speech_encoder):
    low = write_wav(tmp_path / "low.wav", voice(1, 110))
    quiet = write_wav(tmp_path / "quiet.wav", voice(1, 110) * 10 ** (-15 / 20))
    high = write_wav(tmp_path / "high.wav", voice(1.5, 260))
    rows = extract_clips(high, Clip(high, 0, 0.07), quiet, low, specs=speech_encoder).values
    assert np.isfinite(rows).all()
    assert np.array_equal(rows[3], extract_clips(low, specs=speech_encoder).values[0])
    assert compute_distance(rows[3], rows[2]) < 0.1 * compute_distance(rows[3], rows[0])


def test_speech_row_weights_chunks_by_length(tmp_path):
    path = write_wav(tmp_path / "a.wav", np.r_[voice(20, 110), voice(12, 260)])
    clips = [path, Clip(path, 0, 20), Clip(path, 20, 32)]
    whole, head, tail = extract_clips(
        *clips, specs={"audio": resolve_encoder("audio", WHISPER)}
    ).values
    assert whole == pytest.approx((20 * head + 12 * tail) / 32, abs=1e-5)


def test_unpadded_pass_matches_whisper_on_full_window():
    encoder = transformers.WhisperModel.from_pretrained(locate_model(WHISPER)).encoder
    mel = torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        actual = encoder.layer_norm(_compute_whisper_states(encoder, mel, 4)[-1])
        torch.testing.assert_close(actual, encoder(mel).last_hidden_state)


def test_resolve_encoder_pins_commit_and_layers():
    spec = resolve_encoder("audio", WHISPER)
    assert (spec.revision, spec.options) == (locate_model(WHISPER).name, {"layers": "1,2"})


def test_resolve_encoder_rejects_model_of_other_modality():
    with pytest.raises(SettingsError, match="not an image model"):
        resolve_encoder("visual", WHISPER)
    with pytest.raises(SettingsError, match="not a model of 16 kHz speech"):
        resolve_encoder("audio", "facebook/dinov2-small")


def test_store_ignores_rows_of_replaced_weights(tmp_path, local_model):
    path = write_wav(tmp_path / "a.wav", voice(0.5))
    options = {
        "specs": {"audio": resolve_encoder("audio", str(local_model))},
        "store": tmp_path / "store",
    }
    before = extract_clips(path, **options).values
    weights = {k: 2 * v for k, v in load_file(local_model / "model.safetensors").items()}
    save_file(weights, tmp_path / "new")
    shutil.move(tmp_path / "new", local_model / "model.safetensors")
    assert not np.allclose(extract_clips(path, **options).values, before)


def test_load_rejects_model_with_missing_weights(tmp_path, local_model):
    save_file({"other": torch.ones(1)}, local_model / "model.safetensors")
    specs = {"audio": resolve_encoder("audio", str(local_model))}
    with pytest.raises(ModelError, match="has no weights for"):
        extract_clips(write_wav(tmp_path / "a.wav", voice(0.5)), specs=specs)


@pytest.mark.parametrize(
    ("name", "width"), [("facebook/dinov2-small", 384), ("microsoft/resnet-50", 2048)]
)
def test_image_row_is_present_only_for_clips_with_face(tmp_path, shared, name, width):
    frames = [f.to_image() for f in read_frames(shared / "data/faces/1001_DFA_ANG_XX.flv")][:25]
    path = write_video(tmp_path / "a.mp4", [*frames, *[np.zeros_like(frames[0])] * 25])
    clips = [Clip(path, 1, 2), Clip(path, 0, 0.5), Clip(path, 0.2, 0.3), Clip(path, 7, 8)]
    with pytest.warns(EmocueWarning, match="times past the end"):
        actual = extract_clips(*clips, specs={"visual": resolve_encoder("visual", name)})
    assert actual.present.tolist() == [False, True, True, False]
    assert actual.values.shape == (4, width)
    assert not np.array_equal(actual.values[1], actual.values[2])
