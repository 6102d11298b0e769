"""The voice classifier: emotion log-odds from the embeddings of a conversation's turns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors.numpy import load_file

from emocue.speech.voice_weights import CLASSIFIER_WEIGHTS

type Array = NDArray[np.floating]

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness")
"""The classifier has no evidence for or against any other emotion, such as surprise."""

BASELINE_ITERATIONS = 2


@dataclass(frozen=True, slots=True)
class VoiceClassifier:
    """An absolute head, and a relative head that reads a turn less its speaker's baseline.

    The baseline is the mean of the speaker's other turns, each weighted by its probability of being
    neutral. The relative head counts in proportion to that weight, so the absolute head decides
    for a single turn and for a speaker who is emotional throughout.

    Attributes:
        weights: The two heads, and the calibration that `recipes/voice/calibrate.py` fits.
    """

    weights: Mapping[str, Array]

    def compute_log_odds(self, embeddings: Array, speakers: ArrayLike) -> Array:
        """See `compute_voice_log_odds`."""
        absolute = self._apply_head("absolute", embeddings)
        log_odds = alone = absolute * self.weights["alone.scale"] + self.weights["alone.bias"]
        speakers = np.unique(speakers, return_inverse=True)[1]
        for _ in range(BASELINE_ITERATIONS):
            posterior = log_odds + self.weights["context.log_prior"]
            neutral = np.exp(-np.logaddexp.reduce(posterior, axis=1, keepdims=True, initial=0))
            support = _sum_other_turns(neutral, speakers)
            baselines = _sum_other_turns(neutral * embeddings, speakers) / (support + 1e-9)
            relative = self._apply_head("relative", embeddings - baselines)
            absolute_scale, relative_scale = self.weights["context.scale"]
            in_context = absolute_scale * absolute + relative_scale * relative
            share = support / (support + self.weights["context.half_support"])
            log_odds = share * (in_context + self.weights["context.bias"]) + (1 - share) * alone
        return log_odds

    def _apply_head(self, name: str, features: Array) -> Array:
        weights = self.weights
        hidden = np.maximum(features @ weights[f"{name}.0.weight"].T + weights[f"{name}.0.bias"], 0)
        logits = hidden @ weights[f"{name}.3.weight"].T + weights[f"{name}.3.bias"]
        return np.asarray(logits[:, 1:] - logits[:, :1])


def _sum_other_turns(values: Array, speakers: NDArray[np.intp]) -> Array:
    totals = np.zeros((speakers.max(initial=0) + 1, values.shape[1]))
    np.add.at(totals, speakers, values)
    return totals[speakers] - values


@cache
def load_voice_classifier() -> VoiceClassifier:
    """Return the bundled classifier."""
    return VoiceClassifier(load_file(CLASSIFIER_WEIGHTS))


def compute_voice_log_odds(embeddings: Array, speakers: ArrayLike) -> NDArray[np.float32]:
    """Return `[turns, len(EMOTIONS)]` log-likelihood ratios of each emotion against neutral.

    Args:
        embeddings: `[turns, width]`, from `VoiceEncoder`, for the turns of one conversation.
        speakers: `[turns]` speaker ids.
    """
    embeddings = np.asarray(embeddings, np.float64)
    return load_voice_classifier().compute_log_odds(embeddings, speakers).astype(np.float32)
