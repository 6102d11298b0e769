"""GraphSmile (Li, Wang and Zeng): graph structure fusion. Equation numbers are the paper's."""

from collections.abc import Mapping
from copy import deepcopy
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.band import Adjacency, build_band
from emocue.networks.base import Network
from emocue.networks.batch import Batch
from emocue.networks.dropout import Dropout
from emocue.networks.fused_propagation import BLOCK_ROWS, propagate_fused
from emocue.networks.heads import Heads
from emocue.networks.linear import apply_grouped_leaky_linear, apply_leaky_linear
from emocue.networks.projections import Projections, build_text_norm


class GraphSmile(Network):
    """One bipartite graph for each pair of modalities; a lone modality is paired with itself.

    The node of an absent modality starts at zero but stays in its graph, where it passes messages
    between the nodes of the other side. So text alone still gets its context.
    """

    def __init__(self, widths: Mapping[str, int], labels: Labels, settings: Settings) -> None:
        super().__init__(widths, labels, settings)
        hidden = settings.hidden
        self.pairs = list(combinations(widths, 2)) or [(name, name) for name in widths]
        # One hop more than the depth, as the farthest node's degree depends on its neighbours.
        self.reach = (settings.depth + 1) * max(settings.past, settings.future)
        self.text_norm = build_text_norm(widths, settings)
        self.projections = Projections(widths, hidden, settings.dropout)
        self.gsf = GraphStructureFusion(len(self.pairs), settings)
        self.theta_h = nn.Linear(hidden, hidden)
        self.heads = Heads(hidden, labels, settings)

    def encode(self, batch: Batch) -> Tensor:
        nodes: dict[str, Tensor] = self.projections(self.text_norm(batch))
        x = torch.stack([nodes[name] for pair in self.pairs for name in pair])
        x = self.gsf(x.view(len(self.pairs), -1, x.shape[-1]), batch.conversation)  # [G, 2N, D]
        x = apply_leaky_linear(x.flatten(0, 1), self.theta_h.weight, self.theta_h.bias)
        h = x.view(2 * len(self.pairs), -1, x.shape[-1]).mean(0)  # Eq. 8, as a mean: [N, D]
        return h + nodes[self.modalities[0]] if self.settings.skip else h

    def for_inference(self) -> GraphSmile:
        if self.settings.folded:
            return self
        folded = deepcopy(self)
        folded.gsf.fold_weights()
        return folded


class GraphStructureFusion(nn.Module):
    """Alternating propagation with its residual sum, for G graphs at once.

    By Eq. 7, layer l adds FC(A^l X Θ1...Θl), whose matrices multiply out to one. The folded form
    learns that product as `theta_f[l]` and has no `theta`, which halves the work.

    A bias in layer k contributes (A^(l-k) 1) b_k Θ(k+1)...Θl to layer l. The folded form has one
    more input column for each layer, which is set to 1 in that layer and propagated with the rest.
    """

    def __init__(self, graph_count: int, settings: Settings) -> None:
        super().__init__()
        self.past, self.depth, hidden = settings.past, settings.depth, settings.hidden
        self.residual = settings.residual
        self.activated = settings.residual and settings.residual_fc
        self.dropout = Dropout(settings.dropout)
        # A multiple of 8 keeps the rows aligned for vector instructions.
        self.bias_width = -(-self.depth // 8) * 8 * settings.propagation_bias

        def create_layers(count: int, row_count: int) -> nn.ParameterList:
            bound = hidden**-0.5
            return nn.ParameterList(
                torch.empty(graph_count, row_count, hidden).uniform_(-bound, bound)
                for _ in range(count)
            )

        # As logarithms, the edge weights start at 1 and stay positive.
        offset_count = settings.past + 1 + settings.future
        self.log_edges = nn.Parameter(torch.zeros(graph_count, 2, offset_count))
        self.theta = create_layers(0 if settings.folded else self.depth, hidden)
        self.b = create_layers(len(self.theta) * settings.propagation_bias, 1)
        self.theta_f = create_layers(
            self.depth * (settings.folded or self.activated),
            hidden + self.bias_width * settings.folded,
        )
        self.b_f = create_layers(self.depth * self.activated, 1)

    def forward(self, x: Tensor, conversation: Tensor) -> Tensor:
        """[G, 2N, D] to the same: one modality's nodes, then the other's."""
        band = build_band(self.log_edges.exp(), conversation, self.past)
        if self.training and self.b_f and not self.theta and len(conversation) % BLOCK_ROWS == 0:
            weights, biases = list(self.theta_f), list(self.b_f)
            return propagate_fused(x, band, self.past, self.dropout.rate, weights, biases)
        a, total, hidden = Adjacency(band, self.past), x, x.shape[-1]
        if has_bias_columns := self.bias_width and not self.theta:
            x = F.pad(x, (0, self.bias_width))
            one_hot = torch.eye(x.shape[-1], dtype=x.dtype, device=x.device)[hidden:]
        for layer in range(self.depth):
            x = a @ x  # Eq. 1: odd layers cross between the modalities, even ones cross back.
            if has_bias_columns:
                x = x + one_hot[layer]
            elif self.b:
                x = torch.baddbmm(self.b[layer], x, self.theta[layer])
            elif self.theta:
                x = x @ self.theta[layer]
            term = self._apply_fc(x, layer)
            total = total + term if self.residual else term  # Eq. 2
        return total

    def _apply_fc(self, x: Tensor, layer: int) -> Tensor:
        """Eq. 3. Without FC, what remains of it in the folded form is Θ1...Θl."""
        if self.activated:
            x = self.dropout(apply_grouped_leaky_linear(x, self.theta_f[layer], self.b_f[layer]))
        elif self.theta_f:
            x = x @ self.theta_f[layer]
        return x

    @torch.no_grad()
    def fold_weights(self) -> None:
        """Convert the paper's factored form to the folded one, exactly."""
        products: list[Tensor] = []
        for layer, theta in enumerate(self.theta):
            product = products[-1] @ theta if products else F.pad(theta, (0, 0, 0, self.bias_width))
            if self.b:
                product[:, theta.shape[1] + layer] = self.b[layer][:, 0]
            products.append(product)
        if self.theta_f:
            products = [p @ theta_f for p, theta_f in zip(products, self.theta_f, strict=True)]
        self.theta, self.b = nn.ParameterList(), nn.ParameterList()
        self.theta_f = nn.ParameterList(products)
