"""MMGCN (Hu, Liu, Zhao and Jin), which TS-GCL builds on. Equation numbers are TS-GCL's."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.angular import AngularGraph, DeepGraphLayers
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.networks.bilstm import BiLSTM
from emocue.networks.dropout import Dropout
from emocue.networks.heads import Heads
from emocue.networks.packing import PackedWindows
from emocue.networks.projections import MAX_SPEAKERS, Projections, embed_speakers


class MMGCN(Network):
    """A node for each utterance and modality, linked to all of its modality and of its utterance.

    The node of an absent modality has no edges, and is zero in the fused vector.
    """

    recurrent: tuple[str, ...] = ("text",)
    """The modalities that a BiLSTM reads first."""
    head_type: type[Heads] = Heads

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        self.reach = settings.window // 2
        self.graph_width = (settings.hidden + 1) // 2
        hidden, speaker = 2 * self.graph_width, settings.hidden // 8 + 1
        self.projections = Projections(widths, hidden, settings.dropout)
        self.lstms = nn.ModuleDict(
            {m: BiLSTM(hidden, hidden, settings) for m in widths if m in self.recurrent}
        )
        # It starts at zero, so a speaker index that is absent from training adds no noise.
        self.speakers = nn.Parameter(torch.zeros(MAX_SPEAKERS, speaker))
        self.gcn = DeepGraphLayers(hidden + speaker, self.graph_width, settings)
        self.dropout = Dropout(settings.dropout)
        fused = len(widths) * (hidden + speaker + self.graph_width)
        self.heads = self.head_type(fused, labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        return self.fuse_nodes(self.encode_nodes(batch))

    def encode_nodes(self, batch: Batch) -> Tensor:
        """Return [N, M, D] for `batch`: each node's input to the graph, then its output."""
        windows = PackedWindows.from_batch(batch, self.settings.window)
        embedded = windows.pack_rows(embed_speakers(batch.speaker, self.speakers))  # Eq. 5
        modalities = []
        for name, rows in self.projections(batch).items():
            h = windows.pack_rows(rows)
            if name in self.lstms:
                context = self.lstms[name](h, windows.padding)  # Eq. 2 to 4
                h = h + context if self.settings.skip else context
            modalities.append(torch.cat([h, embedded.to(h.dtype)], dim=-1))
        v = torch.stack(modalities)  # [M, L, T, D]
        present = batch.stack_presence(self.modalities)
        graph = AngularGraph(v, windows.pack_presence(present), windows.window, self.settings.omega)
        return windows.unpack_nodes(torch.cat([v, self.gcn(v, graph)], dim=-1), present)

    def fuse_nodes(self, nodes: Tensor) -> Tensor:
        """The paper's χ: concatenate each utterance's `nodes`, [N, M, D]."""
        fused: Tensor = self.dropout(nodes.flatten(1))
        return fused
