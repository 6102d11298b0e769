"""The bundled model with its voice and face classifiers, on real recordings."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import emocue
from emocue.core.conversation import Clip, Conversation, Features, Utterance
from emocue.encoders.extraction import encode_samples
from emocue.inference.checkpoint import BUNDLED
from emocue.inference.prosody import PROSODY_COLUMNS
from emocue.media.audio import read_blocks
from emocue.speech import voice_encoder
from tests.encoders.clips import write_openface, write_wav

NEUTRAL_WORDS = "The report is on the table."


@pytest.fixture(scope="module")
def clips(shared):
    """Two calm sentences and an angry one, by one speaker."""
    return [shared / f"data/emodb/{name}.opus" for name in ("03a01Nc", "03a02Nc", "03a01Wa")]


def build_conversation(paths, text=NEUTRAL_WORDS):
    return Conversation("talk", tuple(Utterance(text, "Ann", media=Clip(path)) for path in paths))


def get_probabilities(turns):
    return np.array([list(turn.probabilities.values()) for turn in turns])


def test_every_bundled_model_has_same_fusion():
    blocks = [json.loads(path.read_bytes())["fusion"] for path in BUNDLED.glob("*/config.json")]
    assert blocks[0]["classifiers"]
    assert all(block == blocks[0] for block in blocks)


def test_angry_voice_overrides_neutral_words_without_praat(base, clips, monkeypatch):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    _, calm, angry = base.predict(build_conversation(clips))
    assert (calm.emotion, calm.sentiment, calm.shift) == ("neutral", "neutral", False)
    assert (angry.emotion, angry.sentiment, angry.shift) == ("anger", "negative", True)
    assert angry.valence < -0.4 < calm.valence
    assert angry.shift_probability > 0.5 > calm.shift_probability
    assert angry.modalities == ("text", "audio")
    assert angry.without["audio"]["neutral"] > 0.5
    assert angry.probabilities["surprise"] == angry.without["audio"]["surprise"]


def test_calm_voice_keeps_emotional_words(base, clips):
    turns = base.predict(build_conversation(clips[:2], "I am so happy, this is wonderful!"))
    assert [turn.emotion for turn in turns] == ["joy", "joy"]


def test_explain_matches_predictions_with_fewer_modalities(base, clips):
    conversation = build_conversation(clips)
    turns = list(base.predict(conversation, explain=True))
    for omitted, kept in (("audio", "text"), ("text", "audio")):
        for turn, expected in zip(turns, base.predict(conversation, modalities=kept), strict=True):
            assert expected.modalities == (kept,)
            assert turn.without[omitted] == pytest.approx(expected.probabilities)
    (alone,) = base.predict(build_conversation(clips[2:]))
    assert turns[2].without["context"] == pytest.approx(alone.probabilities, abs=0.02)


def test_voice_labels_turns_without_words(base, clips):
    wordless = build_conversation(clips, "")
    conversation = replace(wordless, utterances=(Utterance(), *wordless.utterances))
    turns = list(base.predict(conversation, explain=True))
    assert [turn.emotion for turn in turns] == [None, "neutral", "neutral", "anger"]
    assert [turn.shift for turn in turns] == [None, None, False, True]


def test_live_session_matches_batch_prediction(base, clips):
    session = base.live()
    *_, live = (session.push(NEUTRAL_WORDS, "Ann", audio=path) for path in clips)
    *_, expected = base.predict(build_conversation(clips))
    assert live.probabilities == pytest.approx(expected.probabilities, abs=1e-4)


def test_encode_samples_matches_extraction_from_file(base, clips):
    config = base.checkpoint.config
    (conversation,) = base.prepare_inputs([build_conversation(clips[:1])], ["audio"])
    actual = encode_samples(np.concatenate(list(read_blocks(clips[0]))), config)["audio"]
    assert actual.values == pytest.approx(conversation.features["audio"].values)
    assert encode_samples(np.zeros(16_000, np.float32), config) == {}


def test_gain_of_15_db_moves_no_probability_by_more_than_2_percent(base, clips, tmp_path):
    results = []
    for gain in (0.5, 0.5 * 10 ** (-15 / 20)):
        paths = [
            write_wav(tmp_path / f"{gain}{p.stem}.wav", gain * np.concatenate(list(read_blocks(p))))
            for p in clips
        ]
        results.append(get_probabilities(base.predict(build_conversation(paths))))
    assert np.abs(results[0] - results[1]).max() <= 0.02


def test_precomputed_features_take_precedence_over_voice(base, clips):
    if "audio" not in base.checkpoint.config.modalities:
        pytest.skip("the network takes no Praat features")
    values = np.tile(np.float32([2, 65, 8, 180, 30, 120, 4, 8]), (3, 1))
    features = {"audio": Features(values, np.ones(3, bool), PROSODY_COLUMNS)}
    *_, turn = base.predict(replace(build_conversation(clips), features=features))
    assert (turn.emotion, turn.modalities) == ("neutral", ("text", "audio"))


def test_export_runs_voice_encoder_from_its_own_directory(base, clips, tmp_path, monkeypatch):
    expected = get_probabilities(base.predict(build_conversation(clips)))
    base.export(tmp_path / "export")
    monkeypatch.setattr(voice_encoder, "get_voice_encoder_path", None)
    actual = get_probabilities(emocue.load(tmp_path / "export").predict(build_conversation(clips)))
    assert actual == pytest.approx(expected, abs=0.02)


def build_video_turn(path):
    return Conversation("video", (Utterance("Don't forget a jacket.", media=Clip(path)),))


def test_smile_overrides_neutral_words_and_neutral_face_does_not(base, shared):
    smiling, neutral = (
        next(iter(base.predict(build_video_turn(path), modalities="text,visual")))
        for path in (shared / f"data/faces/1001_DFA_{code}_XX.flv" for code in ("HAP", "NEU"))
    )
    assert (smiling.emotion, smiling.sentiment) == ("joy", "positive")
    assert smiling.without["visual"]["neutral"] > 0.5
    assert (neutral.emotion, neutral.modalities) == ("neutral", ("text", "visual"))


@pytest.mark.filterwarnings("error::emocue.core.errors.EmocueWarning")
@pytest.mark.parametrize("name", ["no_face.mp4", "1002_DFA_SAD_XX.mp3"])
def test_media_without_face_is_labelled_from_words_without_warning(base, shared, name):
    conversation = build_video_turn(shared / "data/faces" / name)
    (turn,) = base.predict(conversation, modalities="text,visual")
    assert turn.modalities == ("text",)


def test_openface_companion_file_takes_precedence_over_face(base, shared, tmp_path):
    if "visual" not in base.checkpoint.config.modalities:
        pytest.skip("the network takes no action units")
    paths = [(shared / "data/faces/1001_DFA_HAP_XX.flv").copy(tmp_path / f"{n}.flv") for n in "ab"]
    write_openface(tmp_path / "a.csv")
    conversations = base.prepare_inputs(list(map(build_video_turn, paths)), ["visual"])
    assert [c.features["visual"].encoder for c in conversations] == ["openface", "face"]
