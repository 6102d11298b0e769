"""The sample format that all speech code takes."""

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000

type Samples = NDArray[np.float32]
"""Audio at `SAMPLE_RATE`, with full scale at 1."""
