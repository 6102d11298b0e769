"""The bundled classifier of facial expressions, which `recipes/face.py` trains on FER+."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.infra.onnx import create_session
from emocue.vision.images import Box, Image, convert_to_grayscale, crop_box

EMOTIONS = ("neutral", "joy", "surprise", "sadness", "anger", "fear")
_LOGIT_INDICES = [0, 1, 2, 3, 4, 6]
"""The network has not learnt disgust and contempt, which are rare in FER+, so they are unused."""
CROP_PIXELS = 48
CROP_SCALE = 0.91
"""The side of a FER+ image, relative to the detector's box for the same face."""
MIN_BASELINE_TURNS = 3
"""The turns that a speaker needs before their usual expression is subtracted."""

MODEL_PATH = Path(__file__).parents[1] / "bundled/face/classifier.onnx"


def embed_faces(faces: Sequence[tuple[Image, Box]]) -> NDArray[np.float32]:
    """Return the logits of `EMOTIONS` followed by the embedding, averaged over `faces`.

    The mean of logits is a geometric mean of probabilities, so an expression must persist to
    count: a mouth that is open in some frames does not read as surprise.

    Args:
        faces: Images of one person, each with the detector's box.
    """
    crops = [
        convert_to_grayscale(crop_box(image, box, CROP_PIXELS, CROP_SCALE)) for image, box in faces
    ]
    logits, embeddings = _load_session().run(None, {"crops": np.array(crops, np.float32)})
    return np.asarray(np.hstack([logits[:, _LOGIT_INDICES], embeddings]).mean(0), np.float32)


def compute_face_log_odds(
    rows: NDArray[np.float32], speakers: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Return `[turns, len(EMOTIONS)]` log-odds against neutral.

    A face that reads as sad or angry in most of its turns is taken to be that person's usual face,
    and the excess is subtracted. A smile is unambiguous, so joy is exempt.

    Args:
        rows: `[turns, width]` results of `embed_faces` for one conversation.
        speakers: `[turns]` speaker indices.
    """
    log_odds = rows[:, : len(EMOTIONS)] - rows[:, :1]
    is_relative = np.array(EMOTIONS) != "joy"
    for speaker in np.unique(speakers):
        turns = speakers == speaker
        if turns.sum() >= MIN_BASELINE_TURNS:
            log_odds[turns] -= np.median(log_odds[turns], axis=0).clip(0) * is_relative
    return log_odds


@cache
def _load_session() -> Any:
    return create_session(MODEL_PATH)
