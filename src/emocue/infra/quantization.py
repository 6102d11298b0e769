"""Int8 weights for linear layers whose input channels differ widely in mean and magnitude.

A transformer has a few channels that are tens of times larger than the rest, and would use up the
256 levels. So each input channel is centred, and half of its magnitude is moved into the weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]

_MAGNITUDE_FLOOR_RATIO = 0.3
"""Added to each channel's magnitude, as a fraction of the median: a sample may miss a channel."""
_ERROR_SAMPLE_ROWS = 32


class Smoothing(NamedTuple):
    """Transforms a layer's input as `(x - center) * gain`. Both are [K], and exact in float16."""

    center: Floats
    gain: Floats


class QuantizedLinear(NamedTuple):
    """A layer on the smoothed input: `x @ (levels * scales) + offsets[1]`."""

    levels: NDArray[np.int8]
    """[K, O]"""
    scales: Floats
    """[O]"""
    offsets: Floats
    """[2, O]: the column sums of `levels * scales`, for the input's zero point, and the bias."""


def fit_smoothing(weight: Floats, sample: Floats) -> Smoothing:
    """Balance the magnitudes of the input channels against those of their weights.

    Args:
        weight: [O, K], for all the layers that share the input.
        sample: [rows, K] of typical inputs.
    """
    center = sample.mean(0)
    gain = np.sqrt(_measure_magnitudes(weight) / _measure_magnitudes(sample - center))
    rounded = np.stack([center.clip(-6e4, 6e4), gain.clip(1e-4, 6e4)]).astype(np.float16)
    return Smoothing(*rounded.astype(np.float32))


def quantize_linear(weight: Floats, bias: Floats | None, smoothing: Smoothing) -> QuantizedLinear:
    """Quantise a layer so that the fast uint8 x int8 kernel is exact on every processor.

    Without VNNI, x86 adds the products of input channels 2i and 2i + 1 in a saturating int16. That
    cannot overflow if the two weights sum to at most 128 in magnitude, as 255 * 128 < 2 ** 15.
    Bounding these sums costs less than half a bit, where 7-bit weights would cost a whole one.

    Args:
        weight: [O, K].
        bias: [O], if the layer has one.
        smoothing: The transformation of the layer's input.
    """
    scaled = weight / smoothing.gain
    pair_sums = scaled[:, :-1:2] + scaled[:, 1::2]
    scales = np.maximum(_find_row_peaks(scaled), _find_row_peaks(pair_sums)) / 127
    scaled /= scales[:, None]
    np.rint(scaled, out=scaled)
    shift = np.einsum("ok,k->o", weight, smoothing.center)  # BLAS rounds by its thread count.
    offsets = np.stack([scaled.sum(1) * scales, shift if bias is None else shift + bias])
    return QuantizedLinear(np.ascontiguousarray(scaled.astype(np.int8).T), scales, offsets)


def estimate_error(weight: Floats, sample: Floats, smoothing: Smoothing) -> float:
    """Return the relative output error that rounding `sample` to 256 levels a row would cause."""
    rows = sample[:: max(len(sample) // _ERROR_SAMPLE_ROWS, 1)] - smoothing.center
    smoothed = rows * smoothing.gain
    step = np.maximum(np.ptp(smoothed, axis=1, keepdims=True), 1e-20) / 255
    residual = (np.rint(smoothed / step) * step - smoothed) / smoothing.gain
    return float(np.linalg.norm(residual @ weight.T) / (np.linalg.norm(rows @ weight.T) + 1e-20))


def _find_row_peaks(matrix: Floats) -> Floats:
    peaks: Floats = np.maximum(matrix.max(1, initial=1e-20), -matrix.min(1, initial=0))
    return peaks


def _measure_magnitudes(matrix: Floats) -> Floats:
    """Return each column's root mean square, bounded away from zero."""
    rms = np.sqrt(np.square(matrix).mean(0))
    magnitudes: Floats = rms + _MAGNITUDE_FLOOR_RATIO * np.median(rms) + 1e-12
    return magnitudes
