"""The voice encoder: one embedding of how a clip is spoken, from whisper-base's first layers."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.infra.onnx import create_session
from emocue.speech.encoder_cache import Weights, get_or_build_graph
from emocue.speech.mel import compute_log_mel, remove_silence
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.voice_weights import ENCODER_WEIGHTS

EMBEDDING_WIDTH = 128
MAX_WINDOW_SECONDS = 4.5
"""Longer clips are split into equal windows, near the duration of the training clips."""


class VoiceEncoder:
    """Embeds clips for the voice classifier. The embedding does not depend on the gain.

    Args:
        path: The ONNX file. The default is `get_voice_encoder_path()`.
        threads: The thread count. The default is one for each usable core.
    """

    def __init__(self, path: Path | None = None, threads: int | None = None) -> None:
        self._session = create_session(path or get_voice_encoder_path(), threads)

    def embed(self, samples: Samples) -> NDArray[np.float32] | None:
        """Return `[EMBEDDING_WIDTH]`, or None if the clip is silent or shorter than 0.1 s.

        Args:
            samples: Mono audio at `SAMPLE_RATE`.
        """
        samples = remove_silence(samples)
        if not len(samples):
            return None
        windows = np.array_split(samples, -(-len(samples) // int(MAX_WINDOW_SECONDS * SAMPLE_RATE)))
        embeddings = [
            self._session.run(None, {"log_mel": compute_log_mel(window)[None]})[0][0]
            for window in windows
        ]
        return np.asarray(np.mean(embeddings, axis=0), np.float32)


def get_voice_encoder_path() -> Path:
    """Return the encoder's self-contained ONNX file. The first call downloads and builds it."""

    def build_graph(weights: Weights) -> Any:
        from emocue.speech.voice_graph import build_voice_graph

        return build_voice_graph(weights)

    return get_or_build_graph(ENCODER_WEIGHTS, build_graph)
