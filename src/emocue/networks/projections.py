"""The input layers that the networks share."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn

from emocue.core.settings import Settings
from emocue.networks.batch import Batch
from emocue.networks.dropout import apply_dropout
from emocue.networks.linear import apply_leaky_linear

MAX_SPEAKERS = 16
"""The size of a speaker embedding table. Later speakers share the last row."""


class Projections(nn.ModuleDict):
    """Projects each modality to a common width."""

    def __init__(self, widths: Mapping[str, int], hidden: int, rate: float) -> None:
        super().__init__({name: nn.Linear(width, hidden) for name, width in widths.items()})
        self.rate = rate

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """[N, hidden] for each modality, zero where it is absent."""
        rate = self.rate if self.training else 0
        nodes = {}
        for name, layer in self.items():
            assert isinstance(layer, nn.Linear)
            x = apply_leaky_linear(batch.features[name], layer.weight, layer.bias)
            nodes[name] = apply_dropout(x, rate) * batch.present[name][:, None]
        return nodes


class TextBatchNorm(nn.Module):
    """Batch normalisation of the text features, with statistics of the rows that have text."""

    running_mean: Tensor
    running_var: Tensor
    momentum, eps = 0.1, 1e-5

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def forward(self, batch: Batch) -> Batch:
        x, mask = batch.features["text"], batch.present["text"][:, None]
        mean, variance = self.running_mean, self.running_var
        if self.training:
            count = mask.sum()
            weights = mask / count.clamp(min=1)
            batch_mean = (weights * x).sum(0)
            batch_variance = (weights * (x - batch_mean).square()).sum(0)
            # Fewer than two rows have no variance, so they use the running statistics.
            mean, variance = (
                batch_mean.where(count > 1, mean),
                batch_variance.where(count > 1, variance),
            )
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_(variance.detach(), self.momentum)
        text = torch.addcmul(self.bias, x - mean, self.weight * (variance + self.eps).rsqrt())
        return replace(batch, features={**batch.features, "text": text})


def build_text_norm(widths: Mapping[str, int], settings: Settings) -> nn.Module:
    """Return `TextBatchNorm` if `settings` enables it and `widths` has text, else the identity."""
    if settings.text_batch_norm and "text" in widths:
        return TextBatchNorm(widths["text"])
    return nn.Identity()


def embed_speakers(speaker: Tensor, table: Tensor) -> Tensor:
    """Look up the indexes `speaker`, [N], in `table`, [MAX_SPEAKERS, D]."""
    return table.index_select(0, speaker.clamp(max=MAX_SPEAKERS - 1))
