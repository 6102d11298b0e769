"""TS-GCL: MMGCN with a contrastive loss and two stages. Equation numbers are the paper's."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocue.core.conversation import MODALITIES
from emocue.core.labels import SENTIMENTS, Labels
from emocue.core.settings import Settings
from emocue.networks.batch import IGNORE, Batch, Targets
from emocue.networks.heads import Heads
from emocue.networks.mmgcn import MMGCN

MAX_CONTRASTED_ROWS = 128
"""The contrastive loss compares all pairs, so it is taken on a sample of this many utterances."""
_MASKED_LOGIT = -1e4
"""Gives a probability of zero and, unlike minus infinity, a finite gradient."""


class TwoStageHeads(Heads):
    """One MLP predicts the polarity, and another the emotion within each polarity."""

    def __init__(self, width: int, labels: Labels, settings: Settings) -> None:
        super().__init__(width, labels, settings)
        inner = (settings.hidden + 1) // 2
        self.hidden = nn.Linear(width, 2 * inner)  # The first layers of both, concatenated.
        self.sentiment = nn.Linear(inner, len(SENTIMENTS))
        self.emotion = nn.Linear(inner, len(labels.emotions))

    def compute_logits(self, h: Tensor) -> tuple[Tensor, Tensor]:
        first, second = F.relu(self.hidden(h)).chunk(2, dim=-1)
        polarity = self.sentiment(first).float()  # Eq. 12: [N, 3]
        emotion = self.emotion(second).float()  # Eq. 13: [N, E]
        if not self.settings.two_stage:
            return emotion, polarity
        # P(emotion) = Σ P(polarity) P(emotion | polarity). The second mask is for a polarity that
        # has no emotion, whose share the caller's softmax redistributes.
        mask = (1 - self.compatible) * _MASKED_LOGIT  # [E, 3]
        conditional = (emotion[..., None] + mask).log_softmax(1) + mask
        return (polarity.log_softmax(-1)[:, None] + conditional).logsumexp(-1), polarity


class TSGCL(MMGCN):
    recurrent = MODALITIES
    head_type = TwoStageHeads

    def loss(self, batch: Batch, targets: Targets) -> Tensor:
        """Eq. 11."""
        nodes = self.encode_nodes(batch)
        loss = self.settings.zeta * self.heads.compute_loss(self.fuse_nodes(nodes), batch, targets)
        if not self.settings.contrastive:
            return loss
        labels: Tensor = getattr(targets, self.settings.task)
        priority = torch.rand(len(labels), device=labels.device) + (labels != IGNORE)
        rows = priority.topk(min(MAX_CONTRASTED_ROWS, len(labels))).indices
        class_count = max(self.heads.compatible.shape)  # Enough for either task.
        member = labels[rows, None, None] == torch.arange(class_count, device=labels.device)
        member = member & batch.stack_presence(self.modalities)[rows, :, None]  # [n, M, C]
        outputs = nodes[..., -self.graph_width :].index_select(0, rows)
        return loss + compute_mmd_loss(outputs.flatten(0, 1), member.flatten(0, 1))


def compute_mmd_loss(nodes: Tensor, member: Tensor) -> Tensor:
    """One minus half of Eq. 10's MMD², averaged over the pairs of classes.

    Minimising Eq. 10 itself would make the classes alike. This loss reduces the distances
    within a class, across modalities, and increases those between classes.

    Args:
        nodes: [n, D] the graph's output nodes.
        member: [n, C] booleans that mark each node's class, if it has one.
    """
    with torch.autocast(nodes.device.type, enabled=False):
        unit = F.normalize(nodes.float(), dim=-1, eps=1e-3)  # After a ReLU, a node can be zero.
        kernel = (2 * unit @ unit.T - 2).exp()  # exp(-|x - y|²)
        share = member / member.sum(0).clamp(min=1)
        mean = share.T @ kernel @ share  # [C, C]
    class_count = member.any(0).sum()
    within = (class_count - mean.diagonal().sum()) / class_count.clamp(min=1)
    between = (mean.sum() - mean.diagonal().sum()) / (class_count * (class_count - 1)).clamp(min=1)
    return within + between
