"""TS-GCL written plainly: padded conversations, packed sequences, one whole matrix for each.

It shares only the parameters, and has no windows.
"""

import math
from itertools import combinations

import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence, pack_sequence, pad_packed_sequence, pad_sequence

from emocue.networks.batch import IGNORE
from emocue.networks.projections import MAX_SPEAKERS
from emocue.networks.tsgcl import MAX_CONTRASTED_ROWS, TSGCL
from tests.networks.dense_graphsmile import compute_soft_cross_entropy


class PaddedTSGCL(TSGCL):
    def encode_nodes(self, batch):
        present = torch.stack([batch.present[name] for name in self.modalities], dim=1)
        rows = int(torch.stack(list(batch.present.values())).any(0).nonzero().max()) + 1
        lengths = batch.conversation[:rows].bincount().tolist()  # Padding rows are left out.

        def split_rows(x):
            return x[:rows].split(lengths)

        speaker = self.speakers[batch.speaker.clamp(max=MAX_SPEAKERS - 1)]  # Eq. 5
        speaker = pad_sequence(split_rows(speaker), batch_first=True)
        v = []
        for name, linear in self.projections.items():
            x = (
                self.apply_dropout(F.leaky_relu(linear(batch.features[name])))
                * batch.present[name][:, None]
            )
            h = self.run_bilstm(name, split_rows(x))
            if self.settings.skip:
                h = h + pad_sequence(split_rows(x), batch_first=True)
            v.append(torch.cat([h, speaker], dim=-1))
        v = torch.stack(v, dim=1)  # [B, M, T, D]
        mask = pad_sequence(split_rows(present), batch_first=True).mT
        p = self.build_laplacian(v, mask)

        h = h0 = F.relu(self.gcn.entry(self.apply_dropout(v.flatten(1, 2))))
        kappa = self.settings.kappa
        for layer, w in enumerate(self.gcn.w, 1):  # Eq. 9
            rho = math.log(0.5 / layer + 1)
            mixed = (1 - kappa) * (p @ self.apply_dropout(h)) + kappa * h0
            h = F.relu((1 - rho) * mixed + rho * (mixed @ w))

        both = torch.cat([v, h.unflatten(1, mask.shape[1:])], dim=-1).transpose(1, 2)
        real = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(v.device)
        return F.pad(both[real], (0, 0, 0, 0, 0, len(present) - rows)) * present[..., None]

    def run_bilstm(self, name, conversations):
        """Eq. 2 to 4. The input that marks padding is always zero here."""
        x = pack_sequence(conversations, enforce_sorted=False)
        for number, layer in enumerate(self.lstms[name].layers):
            data = self.apply_dropout(x.data) if number else x.data
            x, _ = layer(PackedSequence(F.pad(data, (0, 1)), *x[1:]))
        return pad_packed_sequence(x, batch_first=True)[0]

    def build_laplacian(self, v, mask):
        """Eq. 6 to 8: [B, MT, MT]."""
        _, modalities, slots = mask.shape
        unit, mask = F.normalize(v.flatten(1, 2), dim=-1), mask.flatten(1)
        angular = 1 - torch.acos((unit @ unit.mT).float().clamp(-0.99999, 0.99999)) / math.pi
        node = torch.arange(modalities * slots, device=v.device)
        one_modality = node[:, None] // slots == node // slots
        one_utterance = node[:, None] % slots == node % slots
        kind = one_modality * 1.0 + one_utterance * self.settings.omega
        identity = torch.eye(len(node), device=v.device)
        a = angular * (kind * (1 - identity)) * (mask[:, None] & mask[..., None])
        scale = (a.sum(-1) + 1) ** -0.5
        return scale[..., None] * (a + identity) * scale[:, None]

    def fuse_nodes(self, nodes):
        return self.apply_dropout(nodes.flatten(1))

    def loss(self, batch, targets):
        settings, nodes = self.settings, self.encode_nodes(batch)
        emotion, polarity = self.compute_logits(self.fuse_nodes(nodes))
        loss = settings.zeta * (
            settings.emotion_weight * compute_soft_cross_entropy(emotion, targets.distribution)
            + settings.sentiment_weight * F.cross_entropy(polarity, targets.sentiment)
        )
        labels = getattr(targets, settings.task)
        return loss + self.compute_contrast(nodes, batch, labels) if settings.contrastive else loss

    def compute_logits(self, chi):
        """Eq. 12 and 13, as logits."""
        first, second = F.relu(self.heads.hidden(chi)).chunk(2, dim=1)
        polarity, emotion = self.heads.sentiment(first), self.heads.emotion(second)
        if not self.settings.two_stage:
            return emotion, polarity
        mixture = sum(
            probability[:, None] * emotion.masked_fill(allowed == 0, -math.inf).softmax(1)
            for probability, allowed in zip(
                polarity.softmax(1).T, self.heads.compatible.T, strict=True
            )
            if allowed.any()
        )
        return mixture.log(), polarity

    def compute_contrast(self, nodes, batch, labels):
        """Eq. 10 for each pair of classes."""
        rows = (labels != IGNORE).nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows))[:MAX_CONTRASTED_ROWS]]
        present = torch.stack([batch.present[name][rows] for name in self.modalities], dim=1)
        unit = F.normalize(nodes[rows][present][:, -self.graph_width :].float(), dim=1, eps=1e-3)
        labels = labels[rows, None].expand_as(present)[present]
        classes = [unit[labels == label] for label in labels.unique()]

        def mean_kernel(x, y):
            return torch.exp(2 * x @ y.T - 2).mean()

        mmd = [
            mean_kernel(p, p) - 2 * mean_kernel(p, n) + mean_kernel(n, n)
            for p, n in combinations(classes, 2)
        ]
        return 1 - torch.stack(mmd).mean() / 2

    def apply_dropout(self, x):
        return F.dropout(x, self.settings.dropout, self.training)
