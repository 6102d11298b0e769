"""Conversations split into overlapping windows, and the windows packed into equal sequences.

An LSTM and a complete graph both need a rectangular tensor. With one conversation per sequence,
half of it would be padding. Here short windows share a sequence, separated by one padding slot.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emocue.networks.batch import Batch, Layout

_PADDING = -1
_SLOT_MULTIPLE = 8
"""Sequence lengths are rounded up to a multiple of this: oneDNN caches a kernel for each shape."""


@dataclass(frozen=True)
class PackedWindows:
    """L sequences of T slots."""

    row: Tensor
    """[L, T] the batch row in each slot; arbitrary in padding."""
    window: Tensor
    """[L, T] an index that the slots of one window share; negative in padding."""
    slot: Tensor
    """[N] the slot of each row's output: in the window where the row has the most context."""
    speaker_slots: Tensor
    """[S] the slot indexes of a sequence that has a padding slot after each speaker's turns."""

    @classmethod
    def from_batch(cls, batch: Batch, size: int) -> PackedWindows:
        """Split the conversations of `batch` into windows of `size` turns that overlap by half."""
        if torch.compiler.is_exporting():
            return cls._from_conversation(batch.position, size)
        return cls(*batch.get_indexes(build_window_tables, size))

    @classmethod
    def _from_conversation(cls, position: Tensor, size: int) -> PackedWindows:
        """One window per sequence, so that shapes depend on the row count alone."""
        row_count, (margin, stride) = position.shape[0], _get_overlap(size)
        last = torch.sym_max(row_count - 2 * margin - 1, 0) // stride
        # One sequence is unused: the exporter would specialise a dimension of size 1.
        sequence = torch.arange(last + 2)[:, None]
        row = sequence * stride + torch.arange(size)
        source = ((position - margin).clamp(min=0) // stride).clamp(max=last)
        window = torch.where(row < row_count, sequence, _PADDING)
        slot = source * (size - stride) + position
        return cls(row.clamp(max=row_count - 1), window, slot, torch.arange(2 * size))

    @property
    def padding(self) -> Tensor:
        """[L, T] booleans."""
        return self.window == _PADDING

    @property
    def same_window(self) -> Tensor:
        """[L, T, T] booleans. The padding slots count as one window."""
        return self.window[..., None] == self.window[:, None]

    def pack_rows(self, x: Tensor) -> Tensor:
        """Gather `x` from [N, ...] to [L, T, ...]."""
        return x.index_select(0, self.row.flatten()).view(*self.row.shape, *x.shape[1:])

    def unpack_rows(self, x: Tensor) -> Tensor:
        """Gather `x` from [L, T, ...] to [N, ...]."""
        return x.flatten(0, 1).index_select(0, self.slot)

    def pack_presence(self, present: Tensor) -> Tensor:
        """Gather the booleans `present` from [N, M] to [M, L, T], false in padding."""
        return self.pack_rows(present).permute(2, 0, 1) & ~self.padding

    def unpack_nodes(self, nodes: Tensor, present: Tensor) -> Tensor:
        """Gather `nodes` from [M, L, T, D] to [N, M, D], zero where `present`, [N, M], is false."""
        return self.unpack_rows(nodes.permute(1, 2, 0, 3)) * present[..., None]

    def group_by_speaker(self, speaker: Tensor) -> Tensor:
        """Return [L, S, T] booleans: a matrix that sorts each window's slots by `speaker`, [N].

        An all-false row follows each speaker's turns, and serves as padding.
        """
        key = self.window * (speaker.max() + 1) + self.pack_rows(speaker)
        index, valid = torch.arange(key.shape[1], device=key.device), ~self.padding[:, None]
        rank = ((key[:, None] == key[..., None]) & (index < index[:, None])).long().sum(-1)
        precedes = (key[:, None] < key[..., None]) & valid
        # Each preceding speaker occupies its turns and, counted at its first turn, one more slot.
        target = rank + (precedes.long() * (1 + (rank == 0).long())[:, None]).sum(-1)
        return (target[:, None] == self.speaker_slots[:, None]) & valid


class _Window(NamedTuple):
    length: int
    first_row: int
    context_before: int
    context_after: int


def _get_overlap(size: int) -> tuple[int, int]:
    """Return a row's minimum context on either side, and the stride between windows."""
    margin = size // 4
    return margin, size - 2 * margin


def _split_windows(layout: Layout, size: int) -> list[_Window]:
    """Return the windows in order of length. Conversations with no input, or padding, get none."""
    margin, stride = _get_overlap(size)
    lengths = np.bincount(layout.conversation)
    selected = np.bincount(layout.conversation, layout.has_input) > 0
    selected |= not selected.any()
    first_rows = np.cumsum(lengths) - lengths
    return sorted(
        _Window(
            min(size, length - start),
            first_row + start,
            margin * (start > 0),
            margin * (start + size < length),
        )
        for first_row, length in np.stack([first_rows, lengths], 1)[selected].tolist()
        for start in range(0, max(length - 2 * margin, 1), stride)
    )


def build_window_tables(layout: Layout, size: int) -> list[NDArray[np.int64]]:
    """Build the fields of `PackedWindows`.

    Each sequence takes the longest remaining window, then the shortest ones while they fit.

    Args:
        layout: The batch's structure.
        size: The maximum number of turns in a window.
    """

    def round_slots(count: int) -> int:
        return count + -count % _SLOT_MULTIPLE if count > _SLOT_MULTIPLE else count

    windows = _split_windows(layout, size)
    slot_count = round_slots(windows[-1].length)
    row = np.zeros((len(windows), slot_count), dtype=np.int64)
    window, slot = np.full_like(row, _PADDING), np.zeros_like(layout.position)
    speaker_slot_counts = np.zeros(len(windows), dtype=np.int64)
    shortest, longest, sequence, offset = 0, len(windows) - 1, -1, slot_count
    while shortest <= longest:
        if offset + windows[shortest].length <= slot_count:
            index, shortest = shortest, shortest + 1
        else:
            index, longest, sequence, offset = longest, longest - 1, sequence + 1, 0
        length, first_row, before, after = windows[index]
        rows = np.arange(first_row, first_row + length)
        row[sequence, offset : offset + length] = rows
        window[sequence, offset : offset + length] = index
        outputs = rows[before : length - after]
        slot[outputs] = outputs + (sequence * slot_count + offset - first_row)
        speaker_slot_counts[sequence] += length + len(set(layout.speaker[rows].tolist()))
        offset += length + 1
    count = sequence + 1
    return [
        row[:count],
        window[:count],
        slot,
        np.arange(round_slots(int(speaker_slot_counts.max()))),
    ]
