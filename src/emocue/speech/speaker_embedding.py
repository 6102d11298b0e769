"""Speaker embeddings, from the bundled model or from a user's WeSpeaker-style ONNX model."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import ModelError
from emocue.infra.onnx import create_session
from emocue.speech.encoder_cache import Weights, get_or_build_graph
from emocue.speech.mel import MEL_BIN_COUNT, compute_kaldi_fbank, compute_log_mel, remove_silence
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.voice_weights import SPEAKER_WEIGHTS

logger = logging.getLogger(__name__)

MAX_INPUT_SECONDS = 8.0
"""Only the start of a longer clip is embedded."""
MIN_INPUT_SECONDS = 0.8
"""A shorter clip is repeated to this duration."""


@dataclass(frozen=True, slots=True, eq=False)
class SpeakerEmbedding:
    """A unit `vector`, and the `seconds` of sound that it was computed from."""

    vector: NDArray[np.float32]
    seconds: float


class SpeakerEncoder:
    """Embeds clips so that the cosine of two embeddings is high when one person speaks both.

    Args:
        speaker_model: An ONNX file that maps `[batch, frames, 80]` Kaldi filterbank features to
            `[batch, width]`, as WeSpeaker and 3D-Speaker export them. The default is the bundled
            model.
        threads: The thread count. The default is one for each usable core.

    Raises:
        ModelError: `speaker_model` cannot be loaded, or has another interface.
    """

    def __init__(self, speaker_model: str | Path | None = None, threads: int | None = None) -> None:
        self.is_bundled = speaker_model is None
        path = (
            get_speaker_encoder_path()
            if speaker_model is None
            else Path(speaker_model).expanduser()
        )
        logger.info("Speaker model: %s.", path)
        if not path.is_file():
            raise ModelError(f"`speaker_model` is {path}, which is not a file. Give an ONNX file.")
        try:
            self._session = create_session(path, threads)
            rng = np.random.default_rng(0)
            shapes = {
                self._run_model(rng.standard_normal(size, np.float32)).shape
                for size in (SAMPLE_RATE, 2 * SAMPLE_RATE)
            }
        except Exception as error:  # onnxruntime's errors have no common base class.
            raise _build_interface_error(path, str(error)) from error
        if len(shapes) > 1 or any(len(shape) != 2 or shape[1] < 2 for shape in shapes):
            raise _build_interface_error(path, f"its output has shape {min(shapes)} for 1 s")

    def embed(self, samples: Samples) -> SpeakerEmbedding | None:
        """Return the clip's embedding, or None if it is silent or shorter than 0.1 s.

        Args:
            samples: Mono audio at `SAMPLE_RATE`.
        """
        samples = remove_silence(samples)[: round(MAX_INPUT_SECONDS * SAMPLE_RATE)]
        if not len(samples):
            return None
        size = max(len(samples), round(MIN_INPUT_SECONDS * SAMPLE_RATE))
        vector = self._run_model(np.resize(samples, size))[0]
        if not 0 < (norm := np.linalg.norm(vector)) < np.inf:
            return None
        return SpeakerEmbedding(vector / norm, len(samples) / SAMPLE_RATE)

    def _run_model(self, samples: Samples) -> NDArray[np.float32]:
        features = compute_log_mel(samples) if self.is_bundled else compute_kaldi_fbank(samples)
        name = self._session.get_inputs()[0].name
        return np.asarray(self._session.run(None, {name: features[None]})[0], np.float32)


def get_speaker_encoder_path() -> Path:
    """Return the bundled encoder's ONNX file. The first call downloads and builds it."""

    def build_graph(weights: Weights) -> Any:
        from emocue.speech.speaker_graph import build_speaker_graph

        return build_speaker_graph(weights)

    return get_or_build_graph(SPEAKER_WEIGHTS, build_graph)


def _build_interface_error(path: Path, cause: str) -> ModelError:
    return ModelError(
        f"`speaker_model` {path} is not an ONNX model from [batch, frames, {MEL_BIN_COUNT}] "
        f"filterbank features to [batch, width] embeddings: {' '.join(cause.split())}"
    )
