"""DialogueCRN (Hu, Wei and Huai, ACL 2021): contextual reasoning networks."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.networks.bilstm import DualLSTM
from emocue.networks.dropout import Dropout
from emocue.networks.heads import Heads
from emocue.networks.packing import PackedWindows


class DialogueCRN(Network):
    """The perception phase encodes two contexts, and the cognition phase reasons over each."""

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        self.reach = settings.window // 2
        self.perception = DualLSTM(widths, settings)
        width = self.perception.width
        self.query = nn.Linear(width, 2 * width)
        self.cognition = nn.ModuleList(
            Reasoning(width, steps) for steps in (settings.situation_steps, settings.speaker_steps)
        )
        self.dropout = Dropout(settings.dropout)
        self.heads = Heads(4 * width, labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        windows = PackedWindows.from_batch(batch, self.settings.window)
        contexts, mask = self.perception(batch, windows), windows.same_window
        clues = [
            reasoning(self.query(context), context, mask)
            for reasoning, context in zip(self.cognition, contexts, strict=True)
        ]
        fused: Tensor = self.dropout(F.relu(windows.unpack_rows(torch.cat(clues, dim=-1))))
        return fused


class Reasoning(nn.Module):
    """The multi-turn reasoning module: an LSTM updates a query, and attention retrieves context."""

    def __init__(self, width: int, step_count: int) -> None:
        super().__init__()
        self.step_count = step_count
        if step_count:
            self.cell = nn.LSTMCell(2 * width, width)

    def forward(self, query: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        """Update `query`, [L, T, 2D], from `memory`, [L, T, D], where `mask`, [L, T, T], allows."""
        state = None
        for _ in range(self.step_count):
            state = self.cell(query.flatten(0, 1), state)  # The working memory.
            updated = state[0].view_as(memory)
            attention = (updated @ memory.mT).masked_fill(~mask, -torch.inf).softmax(-1)
            query = torch.cat([updated, attention @ memory], dim=-1)
        return query
