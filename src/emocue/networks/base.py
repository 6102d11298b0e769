"""The base class of all networks."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.batch import Batch, Output, Targets
from emocue.networks.heads import Heads


class Network(nn.Module):
    """Turns each utterance's features into one vector, which `heads` classifies.

    A subclass is built as `Network(widths, labels, settings)`, with each modality's width. It sets
    `heads` and defines `encode`.
    """

    heads: Heads
    reach: int = 32
    """The turns of context on either side that it needs when a conversation is split in chunks."""

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__()
        self.modalities = tuple(widths)
        self.settings = settings

    def encode(self, batch: Batch) -> Tensor:
        """Return [N, D] for `batch`. A row may depend only on rows of its own conversation."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Output:
        if torch.compiler.is_exporting():
            return self.heads.predict_probabilities(self.encode(batch))
        return self.heads.predict_probabilities(
            self.encode(batch.pad_rows())[: len(batch.position)]
        )

    def loss(self, batch: Batch, targets: Targets) -> Tensor:
        """Return the scalar training loss of `batch` against `targets`."""
        return self.heads.compute_loss(self.encode(batch), batch, targets)

    def for_inference(self) -> Network:
        """Return an equivalent network that is cheaper to run, or this one."""
        return self
