"""Networks with no graph, as baselines."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.networks.bilstm import BiLSTM
from emocue.networks.dropout import Dropout
from emocue.networks.heads import Heads
from emocue.networks.packing import PackedWindows
from emocue.networks.projections import Projections


class LinearHead(Network):
    """The classifiers alone, on one utterance's concatenated modalities."""

    reach = 0

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        self.heads = Heads(sum(widths.values()), labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        return batch.concatenate_features(self.modalities)


class UtteranceOnly(Network):
    """An MLP on one utterance's modalities, with no context."""

    reach = 0

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        hidden = settings.hidden
        self.projections = Projections(widths, hidden, settings.dropout)
        self.fusion = nn.Sequential(
            nn.Linear(len(widths) * hidden, hidden), nn.LeakyReLU(), Dropout(settings.dropout)
        )
        self.heads = Heads(hidden, labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        fused: Tensor = self.fusion(torch.cat(list(self.projections(batch).values()), dim=-1))
        return fused


class BcLSTM(UtteranceOnly):
    """bc-LSTM (Poria et al.): a BiLSTM over the fused utterances, added to them."""

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        self.reach = settings.window // 2
        self.lstm = BiLSTM(settings.hidden, settings.hidden, settings)
        self.dense = nn.Linear(self.lstm.width, settings.hidden)

    def encode(self, batch: Batch) -> Tensor:
        windows = PackedWindows.from_batch(batch, self.settings.window)
        fused = super().encode(batch)
        states = self.lstm(windows.pack_rows(fused), windows.padding)
        context: Tensor = self.dense(windows.unpack_rows(states))
        return fused + context
