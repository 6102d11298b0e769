import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emocue.inference.prosody import normalise_prosody

TYPICAL = np.array([2, 65, 8, 180, 30, 120, 4, 8], dtype=np.float32)


@given(st.integers(0, 1000), st.floats(-30, 30), st.floats(0.5, 2))
def test_normalise_prosody_removes_speaker_gain_and_register(seed, gain, register):
    rng = np.random.default_rng(seed)
    measures = (TYPICAL * rng.uniform(0.7, 1.3, (9, 8))).astype(np.float32)
    measures[rng.random(measures.shape) < 0.1] = np.nan
    speakers = rng.integers(0, 3, 9)
    changed = measures.copy()
    changed[speakers == 0, 1] += gain
    changed[speakers == 0, 3:6] *= register
    np.testing.assert_allclose(
        normalise_prosody(changed, speakers), normalise_prosody(measures, speakers), atol=1e-3
    )


def test_normalise_prosody_keeps_raised_voice():
    measures = np.tile(TYPICAL, (3, 1))
    measures[2, 1] += 10
    measures[2, 3] *= 2
    loudness, semitones = normalise_prosody(measures, np.zeros(3, dtype=np.int64))[2, :2]
    np.testing.assert_allclose([loudness, semitones], [10, 12], atol=1e-4)
