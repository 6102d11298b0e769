"""GraphSmile's adjacency matrices, stored as bands, so that their cost is linear in the rows."""

import torch
from torch import Tensor
from torch.nn import functional as F


def build_band(weights: Tensor, conversation: Tensor, past: int) -> Tensor:
    """Return D^-1/2 A D^-1/2 for G bipartite graphs, as [G, 2, N, K].

    Args:
        weights: [G, 2, K] an edge's weight by graph, target side and offset.
        conversation: [N] each row's conversation. No edge joins two conversations.
        past: Offset k joins row n to the other side's row n + k - `past`.
    """
    row_count, device = conversation.shape[0], conversation.device
    offsets = torch.arange(weights.shape[2], device=device)
    source = torch.arange(row_count, device=device)[:, None] + offsets - past  # [N, K]
    nearest = source.clamp(min=0).clamp(max=row_count - 1)
    connected = (source == nearest) & (conversation[nearest] == conversation[:, None])
    band = weights[:, :, None] * connected
    scale = band.sum(-1).rsqrt()  # [G, 2, N]
    source_scale = scale.flip(1).index_select(2, nearest.flatten()).view_as(band)
    return scale[..., None] * band * source_scale


def transpose_band(band: Tensor, past: int) -> Tensor:
    """Return the band of the transposed matrices, in which `past` and the future are swapped."""
    offset_count = band.shape[3]
    padded = F.pad(band.flip(1, 3), (0, 0, offset_count - 1 - past, past))
    return padded.unfold(2, offset_count, 1).diagonal(dim1=3, dim2=4)


def split_blocks(band: Tensor, block_rows: int) -> Tensor:
    """Convert `band` to dense blocks, [G * 2 * blocks, `block_rows`, `block_rows` + K - 1].

    A product with the band is then one batched matrix product.
    """
    row_count, span = band.shape[2], block_rows + band.shape[3] - 1
    block_count = (row_count + block_rows - 1) // block_rows
    # Rows of span + 1 cells, read back as rows of span, each start one cell further right.
    band = F.pad(band, (0, block_rows, 0, block_count * block_rows - row_count))
    return band.reshape(-1, block_rows * (span + 1))[:, : block_rows * span].reshape(
        -1, block_rows, span
    )


class Adjacency:
    """A band as a matrix operand, for any number of rows."""

    def __init__(self, band: Tensor, past: int) -> None:
        """`band` and `past` are as in `build_band`."""
        graph_count, _, self.row_count, offset_count = band.shape
        block_rows, device = 16 if offset_count <= 16 else 32, band.device
        self.blocks = split_blocks(band, block_rows)
        block_count = (self.row_count + block_rows - 1) // block_rows
        rows = torch.arange(block_count, device=device)[:, None] * block_rows - past
        rows = rows + torch.arange(self.blocks.shape[2], device=device)
        rows = rows.clamp(min=0).clamp(max=self.row_count - 1)
        other_side = torch.arange(2 * graph_count, device=device).view(graph_count, 2).flip(1)
        self.sources = (other_side.view(-1, 1, 1) * self.row_count + rows).flatten()

    def __matmul__(self, x: Tensor) -> Tensor:
        """[G, 2N, D] to the same."""
        graph_count, _, width = x.shape
        neighbours = x.reshape(-1, width).index_select(0, self.sources)
        product = self.blocks @ neighbours.view(-1, self.blocks.shape[2], width)
        return product.view(graph_count, 2, -1, width).narrow(2, 0, self.row_count).flatten(1, 2)
