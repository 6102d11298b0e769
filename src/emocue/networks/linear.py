"""The dense layer that most of GraphSmile's time goes into."""

import torch
from torch import Tensor
from torch.nn import functional as F

from emocue.networks.batch import ROW_MULTIPLE

NEGATIVE_SLOPE = 0.01


def apply_leaky_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """LeakyReLU of `F.linear`."""
    if not _can_use_onednn(x):
        return F.leaky_relu_(F.linear(x, weight, bias), NEGATIVE_SLOPE)
    fused: Tensor = torch.ops.mkldnn._linear_pointwise(
        x, weight, bias, "leaky_relu", [NEGATIVE_SLOPE], ""
    )
    return fused


def apply_grouped_leaky_linear(x: Tensor, theta: Tensor, bias: Tensor) -> Tensor:
    """LeakyReLU(xΘ + b) for G groups at once: [G, N, D], [G, D, D] and [G, 1, D] to [G, N, D]."""
    if not _can_use_onednn(x):
        return F.leaky_relu_(torch.baddbmm(bias, x, theta), NEGATIVE_SLOPE)
    return torch.stack(list(map(apply_leaky_linear, x, theta.mT, bias[:, 0], strict=True)))


def _can_use_onednn(x: Tensor) -> bool:
    """Whether this is a prediction in fp32 on a CPU.

    There torch multiplies with MKL, which on AMD processors has half the speed of oneDNN. But
    oneDNN's layer has no gradient, cannot be exported, and keeps a kernel for each shape.
    """
    return (
        not (torch.is_grad_enabled() or torch.compiler.is_exporting())
        and x.is_cpu
        and x.dtype == torch.float32
        and x.shape[-2] % ROW_MULTIPLE == 0
        and torch.backends.mkldnn.is_available()
    )
