"""The bundled voice and face classifiers and their encoders, which need no PyTorch."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from emocue.encoders.base import Encoder, Row
from emocue.inference.batching import Floats, Integers
from emocue.inference.config import ModelConfig
from emocue.inference.fusion import MediaClassifier
from emocue.inference.graph_files import VOICE_ENCODER
from emocue.infra.fingerprints import hash_file
from emocue.speech import voice_classifier, voice_encoder
from emocue.speech.samples import Samples
from emocue.speech.voice_weights import ENCODER_WEIGHTS
from emocue.vision import face_classifier
from emocue.vision.face_tracking import find_speaking_face
from emocue.vision.images import FramePair

FACES_PER_CHUNK = 8


class SpeechEmotionEncoder(Encoder):
    """The embedding that the voice classifier reads."""

    modality, input_type = "audio", "samples"

    def compute_revision(self) -> str | None:
        return hash_file(ENCODER_WEIGHTS)

    def encode(self, chunk: Samples) -> tuple[int, Row] | None:
        embedding = _load_voice_encoder(self.export_directory).embed(chunk)
        return None if embedding is None else (len(chunk), embedding)


class FaceEncoder(Encoder):
    """The face classifier's logits and embedding for the speaking face."""

    modality, input_type = "visual", "frames"

    def compute_revision(self) -> str | None:
        return hash_file(face_classifier.MODEL_PATH)

    def encode(self, chunk: Sequence[FramePair]) -> tuple[int, Row] | None:
        faces = find_speaking_face(chunk, FACES_PER_CHUNK)
        return (len(faces), face_classifier.embed_faces(faces)) if faces else None


def select_classifiers(
    config: ModelConfig, modalities: Collection[str] | None = None
) -> dict[str, MediaClassifier]:
    """Return the classifiers that `config` fuses, for each of `modalities` or by default all."""
    classifiers = {
        "voice": MediaClassifier(("neutral", *voice_classifier.EMOTIONS), _compute_voice_log_odds),
        "face": MediaClassifier(face_classifier.EMOTIONS, face_classifier.compute_face_log_odds),
    }
    return {
        modality: classifiers[fusion.encoder]
        for modality, fusion in config.fusion.classifiers.items()
        if modalities is None or modality in modalities
    }


def _compute_voice_log_odds(rows: Floats, speakers: Integers) -> Floats:
    """Prepend the log-odds of neutral against itself."""
    return np.pad(voice_classifier.compute_voice_log_odds(rows, speakers), [(0, 0), (1, 0)])


@lru_cache(maxsize=2)
def _load_voice_encoder(export_directory: Path | None) -> voice_encoder.VoiceEncoder:
    if export_directory and (path := export_directory / VOICE_ENCODER).exists():
        return voice_encoder.VoiceEncoder(path)
    return voice_encoder.VoiceEncoder()
