"""MM-DFN (Hu, Hou, Wei, Jiang and Mo, ICASSP 2022): a multimodal dynamic fusion network."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.angular import AngularGraph
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.networks.bilstm import BiLSTM
from emocue.networks.dropout import Dropout
from emocue.networks.heads import Heads
from emocue.networks.packing import PackedWindows
from emocue.networks.projections import Projections


class MMDFN(Network):
    """MMGCN's graph over context and speaker encodings, with gates between its layers."""

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        self.reach = settings.window // 2
        graph_width = (settings.hidden + 1) // 2
        hidden = 2 * graph_width
        self.projections = Projections(widths, hidden, settings.dropout)
        if "text" in widths:
            self.text_lstm = BiLSTM(hidden, hidden, settings)
        self.speaker_lstm = BiLSTM(hidden, hidden, settings)
        self.fusion = DynamicFusion(hidden, graph_width, settings)
        self.dropout = Dropout(settings.dropout)
        self.heads = Heads(len(widths) * (hidden + graph_width), labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        windows = PackedWindows.from_batch(batch, self.settings.window)
        v = self._encode_modalities(batch, windows)
        present = batch.stack_presence(self.modalities)
        graph = AngularGraph(v, windows.pack_presence(present), windows.window, self.settings.omega)
        nodes = windows.unpack_nodes(torch.cat([v, self.fusion(v, graph)], dim=-1), present)
        fused: Tensor = self.dropout(F.relu(nodes.flatten(1)))
        return fused

    def _encode_modalities(self, batch: Batch, windows: PackedWindows) -> Tensor:
        """[M, L, T, D]: each modality's context encoding plus its weighted speaker encoding."""
        inputs = [windows.pack_rows(rows) for rows in self.projections(batch).values()]
        grouping = windows.group_by_speaker(batch.speaker).repeat(len(inputs), 1, 1)
        speakers = self.speaker_lstm.run_by_speaker(torch.cat(inputs), grouping)
        speakers = speakers.view(len(inputs), *inputs[0].shape)
        weights: Mapping[str, float] = dict(self.settings.speaker_weights.items())
        nodes = []
        for name, x, speaker in zip(self.modalities, inputs, speakers.unbind(), strict=True):
            context = x
            if name == "text":
                context = self.text_lstm(x, windows.padding)
                context = x + context if self.settings.skip else context
            nodes.append(context + weights.get(name, 1.0) * speaker)
        return torch.stack(nodes)


class DynamicFusion(nn.Module):
    """Graph-based dynamic fusion: one LSTM cell, run along the layers, gates each convolution."""

    def __init__(self, input_width: int, width: int, settings: Settings) -> None:
        super().__init__()
        self.kappa = settings.kappa
        self.dropout = Dropout(settings.dropout)
        self.entry = nn.Linear(input_width, width)
        self.gates = nn.LSTMCell(width, width)
        self.layers = nn.ModuleList(
            nn.Linear(2 * width, width, bias=False) for _ in range(settings.depth)
        )

    def forward(self, nodes: Tensor, p: AngularGraph) -> Tensor:
        """[M, L, T, input_width] to [M, L, T, width]."""
        h0 = F.relu(self.entry(self.dropout(nodes)))
        h: Tensor = self.dropout(h0)
        state = None
        for number, w in enumerate(self.layers, 1):
            state = self.gates(h.flatten(0, 2), state)
            propagated = (p @ state[0].view_as(h)).to(h0.dtype)
            transformed = w(torch.cat([propagated, h0], dim=-1))
            # The initial residual and the identity mapping, which weaken deeper layers.
            mixed = propagated.lerp(h0, self.kappa).lerp(transformed, math.log(0.5 / number + 1))
            h = h + self.dropout(F.relu(mixed))
        return h
