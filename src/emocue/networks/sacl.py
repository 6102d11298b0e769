"""SACL-LSTM (Hu, Bao, Wei, Zhou and Hu, ACL 2023): supervised adversarial contrastive learning."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.base import Network
from emocue.networks.batch import IGNORE, Batch, Targets
from emocue.networks.bilstm import DualLSTM, Perturbations
from emocue.networks.dropout import Dropout
from emocue.networks.heads import Heads
from emocue.networks.packing import PackedWindows


class SACL(Network):
    """Dual-LSTM, trained with a soft contrastive loss on a clean and an adversarial pass."""

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        self.reach = settings.window // 2
        self.contexts = DualLSTM(widths, settings)
        self.dropout = Dropout(settings.dropout)
        self.heads = Heads(2 * self.contexts.width, labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        return self._activate_contexts(self._encode_contexts(batch))

    def loss(self, batch: Batch, targets: Targets) -> Tensor:
        settings = self.settings
        clean = self._compute_soft_scl(batch, targets, settings.contrastive_weight)
        if not (settings.perturbation_norm and clean.requires_grad):
            return clean
        weight = settings.adversarial_contrastive_weight
        return clean + self._compute_soft_scl(
            batch, targets, weight, self._find_perturbations(clean)
        )

    def _encode_contexts(self, batch: Batch, perturbations: Perturbations | None = None) -> Tensor:
        windows = PackedWindows.from_batch(batch, self.settings.window)
        return windows.unpack_rows(torch.cat(self.contexts(batch, windows, perturbations), dim=-1))

    def _activate_contexts(self, z: Tensor) -> Tensor:
        activated: Tensor = self.dropout(F.relu(z))
        return activated

    def _compute_soft_scl(
        self,
        batch: Batch,
        targets: Targets,
        weight: float,
        perturbations: Perturbations | None = None,
    ) -> Tensor:
        """The classification loss plus `weight` times the supervised contrastive loss."""
        z, labels = (
            self._encode_contexts(batch, perturbations),
            getattr(targets, self.settings.task),
        )
        contrastive = compute_supcon_loss(z, labels, self.settings.contrastive_temperature)
        return (
            self.heads.compute_loss(self._activate_contexts(z), batch, targets)
            + weight * contrastive
        )

    def _find_perturbations(self, loss: Tensor) -> Perturbations:
        """Contextual adversarial training: a fast-gradient step on the gates' input weights."""
        parameters = [
            parameter
            for name, parameter in self.contexts.named_parameters()
            if "layers.0." in name and "_ih_" in name
        ]
        gradients = torch.autograd.grad(loss, parameters, retain_graph=True)
        return {
            parameter: self.settings.perturbation_norm * gradient / gradient.norm().clamp(min=1e-12)
            for parameter, gradient in zip(parameters, gradients, strict=True)
        }


def compute_supcon_loss(z: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """The supervised contrastive loss, averaged over the rows that share a label with another.

    Args:
        z: [N, D] representations, compared by cosine similarity.
        labels: [N] class indexes, or `IGNORE`.
        temperature: Divides the similarities.
    """
    with torch.autocast(z.device.type, enabled=False):
        unit = F.normalize(z.float(), dim=-1, eps=1e-3)
        similarity = unit @ unit.T / temperature
    labelled = labels != IGNORE
    compared = labelled & labelled[:, None] & ~torch.eye(len(z), dtype=torch.bool, device=z.device)
    positive = compared & (labels == labels[:, None])
    # A finite fill value keeps the gradient of a row with no comparison finite.
    log_probability = similarity.masked_fill(~compared, -1e9).log_softmax(-1)
    counts = positive.sum(-1)
    losses = -(log_probability * positive).sum(-1) / counts.clamp(min=1)
    return losses.sum() / (counts > 0).sum().clamp(min=1)
