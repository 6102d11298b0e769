"""Simulated recording conditions, for waveforms."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from emocue.speech.samples import SAMPLE_RATE


def normalize_rms(samples: Tensor) -> Tensor:
    return samples * (samples.square().mean(1, keepdim=True) + 1e-12).rsqrt()


def augment_channel(samples: Tensor, group_size: int = 1) -> Tensor:
    """Apply a random room, microphone, noise, bandwidth and codec to each group of rows."""
    count, width = len(samples) // group_size, samples.shape[1]

    def repeat_groups(values: Tensor) -> Tensor:
        return values.repeat_interleave(group_size, 0, output_size=len(samples))

    def draw_uniform(low: float, high: float, columns: int = 1) -> Tensor:
        return repeat_groups(torch.empty(count, columns).uniform_(low, high))

    def draw_mask(probability: float) -> Tensor:
        return draw_uniform(0, 1) < probability

    def draw_response(decibels: float, knots: int) -> Tensor:
        gains = draw_uniform(-decibels, decibels, knots)[:, None]
        return 10 ** (functional.interpolate(gains, len(hertz), mode="linear")[:, 0] / 20)

    hertz = torch.fft.rfftfreq(width, 1 / SAMPLE_RATE).clamp(min=1)
    seconds = torch.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    tail = draw_uniform(-1, 1, len(seconds)) * torch.exp(-6.9 * seconds / draw_uniform(0.1, 0.8))
    tail = functional.normalize(tail * (seconds > 0.003)) * 10 ** (draw_uniform(-15, 3) / 20)
    room = 1 + torch.fft.rfft(tail * draw_mask(0.35), width)
    samples = normalize_rms(torch.fft.irfft(torch.fft.rfft(samples) * room, width))

    color = draw_response(8, 8) * (hertz + 50) ** draw_uniform(-1.2, 0.2)
    noise = normalize_rms(torch.fft.irfft(torch.fft.rfft(torch.randn_like(samples)) * color, width))
    samples = samples + noise * draw_mask(0.5) * 10 ** (-draw_uniform(6, 36) / 20)

    is_telephone = draw_mask(0.3)
    low = torch.where(is_telephone, draw_uniform(60, 350), draw_uniform(10, 120))
    high = torch.where(is_telephone, draw_uniform(3300, 3900), draw_uniform(5000, 16000))
    band = torch.sigmoid((high - hertz) / 40) * (1 + (low / hertz) ** 6).rsqrt()
    tilt = (hertz + 300) ** draw_uniform(-0.3, 0.3)
    microphone = torch.where(draw_mask(0.7), draw_response(6, 10) * tilt, 1.0)
    samples = torch.fft.irfft(torch.fft.rfft(samples) * band * microphone, width)

    samples = samples / (samples.abs().amax(1, keepdim=True) + 1e-12)
    drive = draw_uniform(1, 3)
    samples = torch.where(draw_mask(0.1), torch.tanh(samples * drive), samples)
    mu_law = (torch.log1p(255 * samples.abs()) / np.log(256) * 127).round() / 127
    return torch.where(draw_mask(0.15), samples.sign() * (256**mu_law - 1) / 255, samples)
