"""GraphSmile's folded layers as one autograd function, which makes few passes over memory.

It computes what `GraphStructureFusion.forward` does. The nodes of all graphs lie in one buffer, so
a block's neighbours are a strided view and are never gathered. A propagation therefore leaves its
result where its source was, and the two sides of each graph are swapped after odd layers.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from emocue.networks.band import split_blocks, transpose_band
from emocue.networks.dropout import draw_dropout_mask
from emocue.networks.linear import NEGATIVE_SLOPE

BLOCK_ROWS = 8
"""The row count must be a multiple of this."""


def propagate_fused(
    x: Tensor,
    band: Tensor,
    past: int,
    rate: float,
    weights: Sequence[Tensor],
    biases: Sequence[Tensor],
) -> Tensor:
    """Return X + Σ Dropout(LeakyReLU(A^l X Θl + bl)), in the dtype of `x`.

    Args:
        x: [G, 2N, D].
        band: A, from `build_band`.
        past: As in `build_band`.
        rate: The dropout rate.
        weights: Each layer's Θ, [G, D + bias columns, D].
        biases: Each layer's b, [G, 1, D].
    """
    band = band.to(x.dtype)
    blocks = split_blocks(band, BLOCK_ROWS)
    transposed = split_blocks(transpose_band(band.detach(), past), BLOCK_ROWS)
    parameters = [parameter.to(x.dtype) for parameter in (*weights, *biases)]
    total: Tensor = _Propagation.apply(x, blocks, transposed, past, rate, *parameters)
    return total


class _NodeBuffer:
    """[G, 2N, width] nodes, with rows of zeros before and after them."""

    def __init__(self, like: Tensor, width: int, before: int, span: int) -> None:
        graph_count, node_count, _ = like.shape
        row_count = graph_count * node_count
        rows = like.new_empty(row_count + span - BLOCK_ROWS, width)
        rows[:before], rows[before + row_count :] = 0, 0
        self.nodes = rows[before : before + row_count].view(graph_count, node_count, width)
        self.blocks = self.nodes.view(-1, BLOCK_ROWS, width)
        self.neighbours = rows.unfold(0, span, BLOCK_ROWS).mT  # [blocks, span, width]


def _swap_sides(x: Tensor, graph_count: int) -> Tensor:
    return x.reshape(graph_count, 2, -1).flip(1).view_as(x)


class _Propagation(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        blocks: Tensor,
        transposed: Tensor,
        past: int,
        rate: float,
        *parameters: Tensor,
    ) -> Tensor:
        depth, (graph_count, _, hidden), span = len(parameters) // 2, x.shape, blocks.shape[2]
        weights, width = parameters[:depth], parameters[0].shape[1]
        states = [_NodeBuffer(x, width, past, span) for _ in range(depth + 1)]
        states[0].nodes[..., :hidden], states[0].nodes[..., hidden:] = x, 0
        # These lists are indexed by the parity of the layer's index, from 0.
        matrices, totals = (
            [_swap_sides(blocks, graph_count), blocks],
            [torch.zeros_like(x), x.clone()],
        )
        linear, slopes = torch.empty_like(x), []
        for layer, (weight, bias) in enumerate(zip(weights, parameters[depth:], strict=True)):
            state = states[layer + 1]
            torch.bmm(matrices[layer % 2], states[layer].neighbours, out=state.blocks)
            if width > hidden:
                state.nodes[..., hidden + layer] = 1
            torch.baddbmm(bias, state.nodes, weight, out=linear)
            # Dropout(LeakyReLU(z)) is z times its own derivative, which is all that is saved.
            slope, ctx.scale = draw_dropout_mask(x, rate)
            torch.ops.aten.leaky_relu_backward(
                slope, linear, NEGATIVE_SLOPE, False, grad_input=slope
            )
            totals[layer % 2].addcmul_(linear, slope, value=ctx.scale)
            slopes.append(slope)
        ctx.save_for_backward(transposed, *weights)
        ctx.states, ctx.slopes, ctx.future = states, slopes, span - BLOCK_ROWS - past
        return totals[1].add_(_swap_sides(totals[0], graph_count))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_total: Tensor) -> tuple[Tensor | None, ...]:
        transposed, *weights = ctx.saved_tensors
        (graph_count, _, hidden), width, span = (
            d_total.shape,
            weights[0].shape[1],
            transposed.shape[2],
        )
        scaled = d_total.contiguous() * ctx.scale
        d_totals = [_swap_sides(scaled, graph_count), scaled]
        matrices = [transposed, _swap_sides(transposed, graph_count)]
        d_matrices = transposed.new_zeros(2, *transposed.shape)
        d_state, d_previous = (_NodeBuffer(scaled, width, ctx.future, span) for _ in range(2))
        d_state.nodes.zero_()
        d_linear, d_weights, d_biases = torch.empty_like(scaled), [], []
        for layer in reversed(range(len(weights))):
            torch.mul(d_totals[layer % 2], ctx.slopes[layer], out=d_linear)
            d_weights.append(ctx.states[layer + 1].nodes.mT @ d_linear)
            d_biases.append(d_linear.sum(1, keepdim=True))
            d_state.nodes.baddbmm_(d_linear, weights[layer].mT)
            d_matrices[layer % 2].baddbmm_(d_state.blocks, ctx.states[layer].neighbours.mT)
            torch.bmm(matrices[layer % 2], d_state.neighbours, out=d_previous.blocks)
            d_state, d_previous = d_previous, d_state
        d_x = d_total + d_state.nodes[..., :hidden]
        d_blocks = _swap_sides(d_matrices[0], graph_count) + d_matrices[1]
        return d_x, d_blocks, None, None, None, *d_weights[::-1], *d_biases[::-1]
