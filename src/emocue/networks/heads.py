"""The emotion, sentiment and shift classifiers and their joint loss (GraphSmile, Eq. 9 to 16)."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from emocue.core.labels import SENTIMENTS, Labels
from emocue.core.settings import Settings
from emocue.networks.batch import IGNORE, Batch, Layout, Output, Targets


class Heads(nn.Module):
    """A head whose loss has no weight is untrained, so its output is derived from the others."""

    compatible: Tensor
    """[E, 3] whether each emotion can have each sentiment."""

    def __init__(self, width: int, labels: Labels, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.emotion = nn.Linear(width, len(labels.emotions))
        self.sentiment = nn.Linear(width, len(SENTIMENTS))
        self.shift = nn.Linear(2 * width, 2)
        compatible = torch.tensor(labels.build_compatibility_matrix(), dtype=torch.float32)
        self.register_buffer("compatible", compatible, persistent=False)

    def compute_logits(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 9 and 14: [N, D] to emotion [N, E] and sentiment [N, 3]."""
        return self.emotion(h).float(), self.sentiment(h).float()

    def compute_shift_logits(self, earlier: Tensor, later: Tensor) -> Tensor:
        """Eq. 12: two of [pairs, D] to [pairs, 2]."""
        if self.settings.shift_features == "difference":
            earlier, later = (earlier - later).abs(), earlier * later
        logits: Tensor = self.shift(torch.cat([earlier, later], dim=-1))
        return logits.float()

    def predict_probabilities(self, h: Tensor) -> Output:
        """Classify the fused representations `h`, [N, D]."""
        emotion, sentiment = (logits.softmax(-1) for logits in self.compute_logits(h))
        if not self.settings.sentiment_weight:
            sentiment = emotion @ F.normalize(self.compatible, p=1, dim=1)
        if not self.settings.emotion_weight:
            emotion = sentiment @ F.normalize(self.compatible, p=1, dim=0).T
        # A linear layer on a concatenation cannot express "differs": it only serves training.
        if self.settings.shift_weight and self.settings.shift_features == "difference":
            shift = self.compute_shift_logits(h.roll(1, 0), h).softmax(-1)[:, 1]
        else:
            shift = 1 - (sentiment.roll(1, 0) * sentiment).sum(-1)
        return Output(emotion, sentiment, shift, h)

    def compute_loss(self, h: Tensor, batch: Batch, targets: Targets) -> Tensor:
        """Eq. 16. Its L2 term is the optimiser's weight decay.

        Args:
            h: [N, D] the fused representations.
            batch: The batch that they encode.
            targets: Its labels.
        """
        settings, distribution = self.settings, targets.distribution
        emotion, sentiment = self.compute_logits(h)
        if settings.focal_gamma:  # As in the baselines' code, the factor has no gradient.
            distribution = distribution * (1 - emotion.detach().softmax(-1)) ** settings.focal_gamma
        total = F.cross_entropy(emotion, distribution, reduction="sum")  # Eq. 10
        loss = settings.emotion_weight * (total / targets.distribution.sum().clamp(min=1))
        loss += settings.sentiment_weight * _average_nll(sentiment, targets.sentiment)  # Eq. 15
        if settings.shift_weight:
            loss += settings.shift_weight * self._compute_shift_loss(h, batch, targets.sentiment)
        return loss

    def _compute_shift_loss(self, h: Tensor, batch: Batch, sentiment: Tensor) -> Tensor:
        """Eq. 11 and 13, over the pairs of labelled utterances that share a segment."""
        symmetric = self.settings.shift_features == "difference"
        i, j = batch.get_indexes(build_shift_pairs, self.settings.segment, symmetric)
        if symmetric:
            logits = self.compute_shift_logits(h.index_select(0, i), h.index_select(0, j))
        else:  # [hi, hj] Θz = hi Θz' + hj Θz'', so the pairs' features are never built.
            halves = F.linear(h, self.shift.weight.view(4, -1)).float().view(-1, 2, 2)
            first, second = halves.unbind(-1)
            logits = first.index_select(0, i) + second.index_select(0, j) + self.shift.bias
        left, right = sentiment[i], sentiment[j]
        ignored = torch.minimum(left, right) == IGNORE
        return _average_nll(logits, (left != right).long().masked_fill_(ignored, IGNORE))


def build_shift_pairs(layout: Layout, segment: int, symmetric: bool) -> list[NDArray[np.int64]]:
    """List the pairs of rows that share a segment, as (first row, second row).

    Args:
        layout: The batch's structure.
        segment: The turns in a segment, or 0 for the whole conversation.
        symmetric: List only i < j, instead of all ordered pairs.
    """
    rows = np.arange(len(layout.position))
    is_start = layout.position % (segment or len(rows)) == 0
    starts, group = rows[is_start], is_start.cumsum() - 1
    first = rows + 1 if symmetric else starts[group]
    counts = np.append(starts[1:], len(rows))[group] - first
    i = rows.repeat(counts)
    j = np.arange(len(i)) + (first + counts - counts.cumsum())[i]
    return [i, j]


def _average_nll(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy of the labelled rows; zero, not NaN, when there is none."""
    total = F.cross_entropy(logits, targets, ignore_index=IGNORE, reduction="sum")
    return total / (targets != IGNORE).sum().clamp(min=1)
