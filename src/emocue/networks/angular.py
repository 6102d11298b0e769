"""The graph and the deep graph layers of MMGCN, TS-GCL and MM-DFN. Equations are TS-GCL's."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocue.core.settings import Settings
from emocue.networks.dropout import Dropout

_MAX_COSINE = 0.99999
"""arccos has no finite slope at 1."""


class AngularGraph:
    """Eq. 6 to 8 for M modalities on L sequences of T slots.

    The matrix is never built whole. Within a modality it has one dense block for each sequence, and
    between two modalities it is a diagonal.
    """

    def __init__(self, nodes: Tensor, present: Tensor, window: Tensor, omega: float) -> None:
        """`nodes` is [M, L, T, D], `present` [M, L, T] and `window` [L, T]."""
        modalities, _, slots, _ = nodes.shape
        # Half precision cannot resolve small angles.
        with torch.autocast(nodes.device.type, enabled=False):
            v = F.normalize(nodes.to(torch.promote_types(nodes.dtype, torch.float32)), dim=-1)
            identity = torch.eye(slots, dtype=v.dtype, device=v.device)
            connected = present[..., None] & present[..., None, :]
            connected = connected & (window[..., None] == window[:, None]) & (identity == 0)
            within = (
                _compute_similarity(v @ v.mT) * connected + identity
            )  # Eq. 6, and I: [M, L, T, T]
            between = [  # Eq. 7, for the modality that is `offset` indexes earlier: [M, L, T]
                omega
                * _compute_similarity((v * v.roll(offset, 0)).sum(-1))
                * (present & present.roll(offset, 0))
                for offset in range(1, modalities)
            ]
            scale = sum(between, within.sum(-1)).rsqrt()  # Eq. 8
        self.within = (scale[..., None] * within * scale[..., None, :]).to(nodes.dtype)
        self.between = [
            (scale * weights * scale.roll(offset, 0))[..., None].to(nodes.dtype)
            for offset, weights in enumerate(between, 1)
        ]

    def __matmul__(self, h: Tensor) -> Tensor:
        """[M, L, T, D] to the same."""
        product = self.within @ h
        for offset, weights in enumerate(self.between, 1):
            product = product.addcmul(weights, h.roll(offset, 0))
        return product


def _compute_similarity(cosine: Tensor) -> Tensor:
    return 1 - torch.acos(cosine.clamp(-_MAX_COSINE, _MAX_COSINE)) / math.pi


class DeepGraphLayers(nn.Module):
    """Eq. 9: each layer keeps a share κ of H(0), and deeper layers change their input less."""

    def __init__(self, inputs: int, width: int, settings: Settings) -> None:
        super().__init__()
        self.kappa = settings.kappa
        self.dropout = Dropout(settings.dropout)
        self.entry = nn.Linear(inputs, width)
        bound = width**-0.5
        self.w = nn.ParameterList(
            torch.empty(width, width).uniform_(-bound, bound) for _ in range(settings.depth)
        )

    def forward(self, nodes: Tensor, p: AngularGraph) -> Tensor:
        """[M, L, T, inputs] to [M, L, T, width]."""
        h = h0 = F.relu(self.entry(self.dropout(nodes)))
        for layer, w in enumerate(self.w, 1):
            rho = math.log(0.5 / layer + 1)
            identity = torch.eye(len(w), dtype=w.dtype, device=w.device)
            mixed = (p @ self.dropout(h)).lerp(h0, self.kappa)
            h = F.relu(mixed @ identity.lerp(w, rho))
        return h
