"""M3Net (Chen, Shao, Zhu and Shen, CVPR 2023): multivariate and multi-frequency propagation."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.networks.bilstm import BiLSTM
from emocue.networks.dropout import Dropout
from emocue.networks.heads import Heads
from emocue.networks.packing import PackedWindows
from emocue.networks.projections import MAX_SPEAKERS, Projections, build_text_norm, embed_speakers


class M3Net(Network):
    """A node for each utterance and modality, propagated over a hypergraph and over a graph.

    The node of an absent modality has no edges, and is zero in the fused vector.
    """

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        self.reach = settings.window // 2
        hidden = settings.hidden + settings.hidden % 2
        self.text_norm = build_text_norm(widths, settings)
        self.projections = Projections(widths, hidden, settings.dropout)
        if "text" in widths:
            self.text_lstm = BiLSTM(hidden, hidden, settings)
            self.speakers = nn.Parameter(torch.zeros(MAX_SPEAKERS, hidden))
        self.entry = nn.Linear(hidden, hidden)
        self.multivariate = MultivariatePropagation(len(widths), hidden, settings.depth)
        self.multifrequency = MultiFrequencyPropagation(hidden, settings.frequency_depth)
        self.dropout = Dropout(settings.dropout)
        self.heads = Heads(len(widths) * (2 + settings.skip) * hidden, labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        windows = PackedWindows.from_batch(batch, self.settings.window)
        projected = self.projections(self.text_norm(batch))
        inputs = {name: windows.pack_rows(rows) for name, rows in projected.items()}
        if (text := inputs.get("text")) is not None:
            context = self.text_lstm(text, windows.padding)
            context = context + windows.pack_rows(embed_speakers(batch.speaker, self.speakers))
            inputs["text"] = text + context if self.settings.skip else context
        x = torch.stack(list(inputs.values()))  # [M, L, T, D]
        present = batch.stack_presence(self.modalities)
        mask = windows.pack_presence(present)[..., None].float()
        v, same_window = self.entry(x), windows.same_window.float()
        parts = [
            module(v, mask, same_window) for module in (self.multivariate, self.multifrequency)
        ]
        nodes = torch.cat([x, *parts] if self.settings.skip else parts, dim=-1)
        fused: Tensor = self.dropout(F.relu(windows.unpack_nodes(nodes, present).flatten(1)))
        return fused


class MultivariatePropagation(nn.Module):
    """Hypergraph convolution. One hyperedge joins each modality's nodes, and one each utterance's.

    A hyperedge takes the weighted mean of its nodes, and a node that of its two hyperedges.
    """

    def __init__(self, modality_count: int, width: int, depth: int) -> None:
        super().__init__()
        # A node's weight in its utterance's hyperedge, and that of its modality's hyperedge
        # relative to its utterance's. As logarithms, they start at 1 and stay positive.
        self.log_node_weights = nn.Parameter(torch.zeros(modality_count, 1, 1, 1))
        self.log_edge_weights = nn.Parameter(torch.zeros(modality_count, 1, 1, 1))
        self.biases = nn.Parameter(torch.zeros(depth, width))

    def forward(self, v: Tensor, mask: Tensor, same_window: Tensor) -> Tensor:
        """`v` is [M, L, T, D], `mask` [M, L, T, 1] and `same_window` [L, T, T]."""
        modality_mean = F.normalize(same_window * mask.mT, p=1, dim=-1)
        utterance_mean = F.normalize(self.log_node_weights.exp() * mask, p=1, dim=0)
        share = self.log_edge_weights.sigmoid()
        for bias in self.biases:
            v = share * (modality_mean @ v) + (1 - share) * (utterance_mean * v).sum(0)
            v = F.leaky_relu(v + bias)
        return v


class MultiFrequencyPropagation(nn.Module):
    """Each edge has a gate in (-1, 1), which mixes a low-pass and a high-pass filter.

    A node is connected to the other nodes of its modality and to the others of its utterance.
    """

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        # A gate is linear in [f_i, f_j], so it is the sum of a target score and a source score.
        self.gates = nn.ModuleList(nn.Linear(width, 2) for _ in range(depth))

    def forward(self, f: Tensor, mask: Tensor, same_window: Tensor) -> Tensor:
        """`f` is [M, L, T, D], `mask` [M, L, T, 1] and `same_window` [L, T, T]."""
        edges = same_window * (1 - torch.eye(f.shape[2], device=f.device))
        degree = (edges * mask.mT).sum(-1, keepdim=True) + mask.sum(0) - 1
        scale = degree.clamp(min=1).rsqrt() * mask
        within = scale * edges * scale.mT
        for gate in self.gates:
            target, source = gate(f).chunk(2, dim=-1)
            update = (within * (target + source.mT).tanh()) @ f
            for offset in range(1, len(f)):
                weight = scale * scale.roll(offset, 0) * (target + source.roll(offset, 0)).tanh()
                update = update + weight * f.roll(offset, 0)
            f = f + update
        return f
