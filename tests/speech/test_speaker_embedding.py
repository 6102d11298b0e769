import numpy as np
import onnx_ir as ir
import pytest

from emocue.core.errors import ModelError
from emocue.speech.mel import compute_kaldi_fbank
from emocue.speech.samples import SAMPLE_RATE
from emocue.speech.speaker_embedding import SpeakerEncoder, get_speaker_encoder_path
from tests.speech.clips import read_every_emotion

NOISE = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)


def save_pooling_model(path, axis, keepdims=0):
    """Save a model with WeSpeaker's input that takes the L2 norm over `axis`."""
    features = ir.val("feats", ir.DataType.FLOAT, ["batch", "frames", 80])
    output = ir.val("embs", ir.DataType.FLOAT)
    attributes = {"axes": [axis], "keepdims": keepdims}
    node = ir.node("ReduceL2", [features], attributes, outputs=[output])
    graph = ir.Graph([features], [output], nodes=[node], opset_imports={"": 14}, name="pooling")
    ir.save(ir.Model(graph, ir_version=8), path)
    return path


def test_nearest_clip_in_another_emotion_has_same_speaker(shared):
    encoder = SpeakerEncoder()
    clips = [clip for name in ("13", "14", "15") for clip in read_every_emotion(shared, name)]
    vectors = np.stack([encoder.embed(clip).vector for clip in clips])
    speakers, emotions = np.divmod(np.arange(len(clips)) // 2, 5)
    nearest = np.where(emotions[:, None] == emotions, -1, vectors @ vectors.T).argmax(axis=1)
    assert (speakers[nearest] == speakers).mean() >= 0.75  # Chance is 1/3.


def test_embed_ignores_gain_and_rejects_silence():
    encoder = SpeakerEncoder()
    assert encoder.embed(NOISE).vector @ encoder.embed(NOISE / 100).vector > 0.9999
    assert encoder.embed(NOISE[:2000]).seconds == pytest.approx(0.12)
    assert encoder.embed(NOISE * 0) is None


def test_speaker_model_receives_kaldi_features(tmp_path):
    encoder = SpeakerEncoder(save_pooling_model(tmp_path / "model.onnx", axis=1))
    expected = np.linalg.norm(compute_kaldi_fbank(NOISE), axis=0)
    np.testing.assert_allclose(
        encoder.embed(NOISE).vector, expected / np.linalg.norm(expected), 1e-4
    )


def test_invalid_speaker_model_is_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("not a model")
    for path, cause in [
        (tmp_path / "missing.onnx", "not a file"),
        (tmp_path / "text.onnx", "not an ONNX model"),
        (get_speaker_encoder_path(), "not an ONNX model from"),
        (save_pooling_model(tmp_path / "frames.onnx", axis=2), "output has shape"),
        (save_pooling_model(tmp_path / "rank.onnx", axis=1, keepdims=1), "output has shape"),
    ]:
        with pytest.raises(ModelError, match=f"`speaker_model`.*{cause}"):
            SpeakerEncoder(path)
