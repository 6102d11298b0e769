"""Rescoring segments with a Gaussian of each speaker's cepstra, fitted on the recording itself.

A speaker embedding is trained to ignore the channel. Within one recording, a speaker's microphone
and line are evidence too.
"""

import numpy as np

from emocue.speech.clustering import Array
from emocue.speech.mel import FRAME_SAMPLES, compute_log_mel
from emocue.speech.samples import Samples

CEPSTRUM_SIZE = 20
QUIET_FRAME_SHARE = 0.3
"""The quietest frames are left out, since they describe the room more than the voice."""
PRIOR_FRAME_COUNT = 200
"""Each speaker's Gaussian is shrunk toward the whole recording's by this many frames."""
LIKELIHOOD_WEIGHT = 0.03
"""The cosine that one nat of log-likelihood per frame is worth."""
ITERATION_COUNT = 3


def compute_moments(samples: Samples) -> Array:
    """Return the sum over the frames of `samples` of x xᵀ, where x is 1 and then the cepstrum."""
    from scipy.fft import dct

    if len(samples) < FRAME_SAMPLES:
        return np.zeros((CEPSTRUM_SIZE + 1, CEPSTRUM_SIZE + 1))
    log_mel = compute_log_mel(samples).T.astype(np.float64)
    level = log_mel.mean(axis=1)
    frames = dct(log_mel[level >= np.quantile(level, QUIET_FRAME_SHARE)], norm="ortho")
    cepstra = frames[:, : CEPSTRUM_SIZE + 1]
    cepstra[:, 0] = 1  # In place of the level, which does not identify a speaker.
    return np.asarray(cepstra.T @ cepstra)


def compute_score_offsets(cosines: Array, moments: Array) -> Array:
    """Return what to add to `cosines`, with each segment scored by Gaussians that exclude it.

    Args:
        cosines: `[segments, speakers]` similarities to the speakers' centroids.
        moments: `[segments, size, size]`, from `compute_moments`.
    """
    offsets, labels = np.zeros(cosines.shape), cosines.argmax(axis=1)
    speaker_count = cosines.shape[1]
    if speaker_count < 2:
        return offsets
    totals = np.stack([moments[labels == speaker].sum(axis=0) for speaker in range(speaker_count)])
    prior = PRIOR_FRAME_COUNT * totals.sum(axis=0) / totals[:, 0, 0].sum()
    for _ in range(ITERATION_COUNT):
        for index in np.flatnonzero(cosines.any(axis=1) & (moments[:, 0, 0] > 0)):
            # A speaker's only segment has nothing to be compared with.
            if totals[labels[index], 0, 0] - moments[index, 0, 0] < 1:
                continue
            totals[labels[index]] -= moments[index]
            likelihoods = _compute_log_likelihoods(moments[index], totals + prior)
            offsets[index] = LIKELIHOOD_WEIGHT * (likelihoods - likelihoods.mean())
            labels[index] = (cosines[index] + offsets[index]).argmax()
            totals[labels[index]] += moments[index]
    return offsets


def _compute_log_likelihoods(segment: Array, speakers: Array) -> Array:
    """With the leading 1, a matrix of second moments holds both the mean and the covariance."""
    second_moments = speakers / speakers[:, :1, :1] + 1e-5 * np.eye(len(segment))
    distances = (np.linalg.inv(second_moments) * segment).sum(axis=(1, 2)) / segment[0, 0]
    return np.asarray(-(distances + np.linalg.slogdet(second_moments)[1]) / 2)
