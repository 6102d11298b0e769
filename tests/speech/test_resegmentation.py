import numpy as np
from scipy.signal import lfilter

from emocue.speech.resegmentation import compute_moments, compute_score_offsets


def test_offsets_move_ambiguous_segment_to_matching_channel():
    random = np.random.default_rng(0)
    poles = [0.9, -0.9] * 5
    noises = (lfilter([1], [1, pole], random.standard_normal(32_000)) for pole in poles)
    moments = np.stack([compute_moments(noise.astype(np.float32)) for noise in noises])
    cosines = np.tile([[0.8, 0.6], [0.6, 0.8]], (5, 1))
    cosines[0] = 0.70, 0.71
    assert (cosines + compute_score_offsets(cosines, moments)).argmax(1).tolist() == [0, 1] * 5
