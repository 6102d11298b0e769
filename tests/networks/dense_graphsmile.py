"""GraphSmile as its paper writes it, with whole matrices. It shares only the parameters."""

import torch
from torch.nn import functional as F

from emocue.networks.batch import IGNORE
from emocue.networks.graphsmile import GraphSmile


class DenseGraphSmile(GraphSmile):
    def encode(self, batch):
        batch = self.text_norm(batch)
        nodes = {
            name: self.apply_dropout(F.leaky_relu(linear(batch.features[name])))
            * batch.present[name][:, None]
            for name, linear in self.projections.items()
        }
        outputs = []
        for graph, (one, other) in enumerate(self.pairs):
            x = torch.cat([nodes[one], nodes[other]])
            outputs += self.propagate_nodes(graph, self.build_adjacency(graph, batch), x).chunk(2)
        h = sum(F.leaky_relu(self.theta_h(x)) for x in outputs) / len(outputs)  # Eq. 8
        return h + nodes[self.modalities[0]] if self.settings.skip else h

    def build_adjacency(self, graph, batch):
        """[2N, 2N], normalised."""
        past, future = self.settings.past, self.settings.future
        offset = batch.position - batch.position[:, None]
        linked = compare_pairs(batch.conversation) & (-past <= offset) & (offset <= future)
        target, source = linked.nonzero(as_tuple=True)
        weights = self.gsf.log_edges[graph].exp()[:, offset[target, source] + past]
        rows = len(offset)
        a = weights.new_zeros(2 * rows, 2 * rows)
        a[target, rows + source], a[rows + target, source] = weights
        degree = a.sum(1)
        return degree[:, None] ** -0.5 * a * degree**-0.5

    def propagate_nodes(self, graph, a, x):
        settings, gsf = self.settings, self.gsf
        total = x
        x = F.pad(x, (0, gsf.bias_width * settings.folded))
        for layer in range(settings.depth):
            x = a @ x if settings.folded else a @ x @ gsf.theta[layer][graph]  # Eq. 7 or Eq. 1
            if settings.propagation_bias and settings.folded:
                x = x + torch.eye(x.shape[1])[settings.hidden + layer]
            elif settings.propagation_bias:
                x = x + gsf.b[layer][graph]
            if settings.residual and settings.residual_fc:  # Eq. 3
                linear = x @ gsf.theta_f[layer][graph] + gsf.b_f[layer][graph]
                term = self.apply_dropout(F.leaky_relu(linear))
            else:
                term = x @ gsf.theta_f[layer][graph] if settings.folded else x
            total = total + term if settings.residual else term  # Eq. 2
        return total

    def loss(self, batch, targets):
        settings, heads, h = self.settings, self.heads, self.encode(batch)
        return (  # Eq. 16
            settings.emotion_weight
            * compute_soft_cross_entropy(heads.emotion(h), targets.distribution)
            + settings.sentiment_weight * F.cross_entropy(heads.sentiment(h), targets.sentiment)
            + settings.shift_weight * self.compute_shift_loss(h, batch, targets.sentiment)
        )

    def compute_shift_loss(self, h, batch, sentiment):
        """Eq. 11 to 13."""
        known = sentiment != IGNORE
        paired = compare_pairs(batch.conversation) & known & known[:, None]
        if self.settings.segment:
            paired &= compare_pairs(batch.position // self.settings.segment)
        i, j = paired.nonzero(as_tuple=True)
        if self.settings.shift_features == "concatenation":
            features = torch.cat([h[i], h[j]], dim=1)
        else:
            i, j = i[i != j], j[i != j]
            features = torch.cat([(h[i] - h[j]).abs(), h[i] * h[j]], dim=1)
        return F.cross_entropy(self.heads.shift(features), (sentiment[i] != sentiment[j]).long())

    def apply_dropout(self, x):
        return F.dropout(x, self.settings.dropout, self.training)

    def for_inference(self):
        return self


def compare_pairs(values):
    return values[:, None] == values


def compute_soft_cross_entropy(logits, distribution):
    labelled = distribution.any(1)
    return F.cross_entropy(logits[labelled], distribution[labelled])
