"""Dropout with cheap masks."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return apply_dropout(x, self.rate if self.training else 0)


def apply_dropout(x: Tensor, rate: float) -> Tensor:
    """Zero each element of `x` with probability `rate`, and rescale the others."""
    if not rate:
        return x
    if x.is_cuda:
        return nn.functional.dropout(x, rate)
    mask, scale = draw_dropout_mask(x, rate)
    return x * mask.mul_(scale)


def draw_dropout_mask(like: Tensor, rate: float) -> tuple[Tensor, float]:
    """Return a mask of zeros and ones, shaped as `like`, and the factor that restores the mean.

    On a CPU, torch's masks cost more than a layer's matrix product. There each random 64-bit word
    decides eight elements, so `rate` is rounded to a multiple of 1/256.
    """
    if like.is_cuda:
        return torch.empty_like(like).bernoulli_(1 - rate), 1 / (1 - rate)
    threshold = min(round(rate * 256), 255)
    words = torch.empty(like.numel() // 8 + 1, dtype=torch.int64, device=like.device)
    draws = words.random_(-(2**63), None).view(torch.uint8)[: like.numel()].view(like.shape)
    return draws.ge_(threshold).to(like.dtype), 256 / (256 - threshold)
