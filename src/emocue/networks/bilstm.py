"""Bidirectional LSTMs over packed windows."""

import warnings
from collections.abc import Mapping
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from emocue.core.settings import Settings
from emocue.networks.batch import Batch
from emocue.networks.dropout import Dropout
from emocue.networks.packing import PackedWindows

_RESET_INPUT = 1e9

type Perturbations = Mapping[Tensor, Tensor]
"""For some parameters, a tensor to add to each during one forward pass."""


class BiLSTM(nn.Module):
    """TS-GCL's Eq. 2 to 4, in `lstm_layers` layers.

    Each layer has one more input, which is zero on an utterance and `_RESET_INPUT` in padding. Its
    weights are negative, so there it closes every gate and the state becomes exactly zero, as at
    the start of a sequence. A closed gate has no gradient, so those weights stay negative. This
    allows the fused kernel, which torch's `PackedSequence` does not get on a CPU.
    """

    def __init__(self, input_width: int, hidden: int, settings: Settings) -> None:
        super().__init__()
        half = (hidden + 1) // 2
        self.width = 2 * half
        self.dropout = Dropout(settings.dropout)
        self.layers = nn.ModuleList(
            nn.LSTM(width + 1, half, batch_first=True, bidirectional=True)
            for width in [input_width] + [self.width] * (settings.lstm_layers - 1)
        )
        for name, weight in self.layers.named_parameters():
            if "weight_ih" in name:
                nn.init.constant_(weight[:, -1], -1)

    def forward(
        self, x: Tensor, padding: Tensor, perturbations: Perturbations | None = None
    ) -> Tensor:
        """[L, T, input_width] to [L, T, self.width]; `padding` is [L, T] booleans."""
        # Autocast runs cuDNN's LSTM in fp16 even for bf16, and _RESET_INPUT overflows fp16.
        with torch.autocast("cuda", enabled=False) if x.is_cuda else nullcontext():
            h = x.float() if x.is_cuda else x
            reset = padding[..., None].to(h.dtype) * _RESET_INPUT
            for index, layer in enumerate(self.layers):
                h = torch.cat([self.dropout(h) if index else h, reset], dim=-1)
                h = _run_perturbed(layer, h, perturbations) if perturbations else layer(h)[0]
        return h.to(x.dtype) if x.is_cuda else h

    def run_by_speaker(
        self, x: Tensor, grouping: Tensor, perturbations: Perturbations | None = None
    ) -> Tensor:
        """Run over each speaker's turns as a sequence of their own.

        Args:
            x: [L, T, input_width].
            grouping: [L, S, T], from `PackedWindows.group_by_speaker`.
            perturbations: Added to the parameters for this pass.
        """
        matrix = grouping.to(x.dtype)
        states: Tensor = self(matrix @ x, matrix.sum(-1) == 0, perturbations)
        return matrix.mT @ states


def _run_perturbed(layer: nn.Module, x: Tensor, perturbations: Perturbations) -> Tensor:
    """`torch.func.functional_call` would make cuDNN reallocate the layer's own parameters."""
    weights = [p + perturbations[p] if p in perturbations else p for p in layer.parameters()]
    state = x.new_zeros(2, len(x), weights[1].shape[1])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous")
        return torch.lstm(x, (state, state), weights, True, 1, 0.0, layer.training, True, True)[0]


class DualLSTM(nn.Module):
    """The situation-level and speaker-level contexts of DialogueCRN and SACL-LSTM.

    Both BiLSTMs read the concatenated modalities. With `skip`, they read a projection of them,
    which is also added to their outputs.
    """

    def __init__(self, widths: Mapping[str, int], settings: Settings) -> None:
        super().__init__()
        self.modalities, self.skip = tuple(widths), settings.skip
        self.width = settings.hidden + settings.hidden % 2
        input_width = sum(widths.values())
        self.projection = nn.Sequential()
        if self.skip:
            self.projection.extend(
                [nn.Linear(input_width, self.width), nn.LeakyReLU(), Dropout(settings.dropout)]
            )
            input_width = self.width
        self.situation = BiLSTM(input_width, self.width, settings)
        self.speaker = BiLSTM(input_width, self.width, settings)

    def forward(
        self, batch: Batch, windows: PackedWindows, perturbations: Perturbations | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return both contexts, each [L, T, self.width]."""
        x = windows.pack_rows(self.projection(batch.concatenate_features(self.modalities)))
        grouping = windows.group_by_speaker(batch.speaker)
        situation = self.situation(x, windows.padding, perturbations)
        speaker = self.speaker.run_by_speaker(x, grouping, perturbations)
        return (x + situation, x + speaker) if self.skip else (situation, speaker)
