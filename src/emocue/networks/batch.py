"""The tensors that a network reads and writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

IGNORE = -100
"""The target of a row that has no label."""
ROW_MULTIPLE = 32
"""The row count is padded to a multiple of this, since oneDNN caches a kernel for each shape."""


class Layout(NamedTuple):
    """A batch's structure in host memory, from which index tables are built."""

    conversation: NDArray[np.int64]
    position: NDArray[np.int64]
    speaker: NDArray[np.int64]
    has_input: NDArray[np.bool_]
    """[N] whether the row has any modality."""


type IndexBuilder = Callable[..., Sequence[NDArray[np.int64]]]
type IndexKey = tuple[IndexBuilder, tuple[int, ...]]


@dataclass(frozen=True)
class Batch:
    """Conversations concatenated in N rows, one for each utterance.

    Padding rows may follow, which limits the number of shapes. Each is a conversation of its own,
    with no modality and no label, so a network need not treat them specially.
    """

    features: dict[str, Tensor]
    """[N, width] for each modality, zero where it is absent."""
    present: dict[str, Tensor]
    """[N] booleans for each modality."""
    conversation: Tensor
    """[N] the index of the row's conversation, ascending from 0."""
    position: Tensor
    """[N] the row's index in its conversation."""
    speaker: Tensor
    """[N] the speaker, numbered within the conversation by first appearance."""
    indexes: dict[IndexKey, Sequence[Tensor]] = field(default_factory=dict)
    """The cache of `get_indexes`."""

    def get_indexes(self, build: IndexBuilder, *arguments: int) -> Sequence[Tensor]:
        """Return index tables whose shapes depend on the conversations' lengths.

        The training loop builds the tables that its first step requested ahead of each later step,
        so that the step does not synchronise with the host.

        Args:
            build: A module-level function, called as `build(layout, *arguments)`.
            *arguments: Its further arguments, which must be the same for every batch.
        """
        if (build, arguments) not in self.indexes:
            has_input = torch.stack(list(self.present.values())).any(0)
            columns = self.conversation, self.position, self.speaker, has_input
            conversation, position, speaker, flags = (column.cpu().numpy() for column in columns)
            tables = build(Layout(conversation, position, speaker, flags), *arguments)
            device = self.position.device
            self.indexes[build, arguments] = [torch.from_numpy(t).to(device) for t in tables]
        return self.indexes[build, arguments]

    def concatenate_features(self, modalities: Sequence[str]) -> Tensor:
        """Return [N, total width]: the features of `modalities`, zero where absent."""
        return torch.cat([self.features[m] * self.present[m][:, None] for m in modalities], dim=-1)

    def stack_presence(self, modalities: Sequence[str]) -> Tensor:
        """Return [N, M] booleans: whether each row has each of `modalities`."""
        return torch.stack([self.present[name] for name in modalities], dim=1)

    def pad_rows(self) -> Batch:
        """Append padding rows up to a multiple of `ROW_MULTIPLE`."""
        count = -len(self.position) % ROW_MULTIPLE
        if not count:
            return self

        def append_zeros(x: Tensor) -> Tensor:
            return torch.cat([x, x.new_zeros(count, *x.shape[1:])])

        offsets = torch.arange(1, count + 1, device=self.conversation.device)
        return Batch(
            {name: append_zeros(values) for name, values in self.features.items()},
            {name: append_zeros(flags) for name, flags in self.present.items()},
            torch.cat([self.conversation, self.conversation[-1] + offsets]),
            append_zeros(self.position),
            append_zeros(self.speaker),
        )


class Targets(NamedTuple):
    emotion: Tensor
    """[N] class indexes, or IGNORE."""
    sentiment: Tensor
    """[N] class indexes, or IGNORE."""
    distribution: Tensor
    """[N, emotions] the label, smoothed or mixed with the teachers' probabilities; or zeros."""


class Output(NamedTuple):
    emotion: Tensor
    """[N, emotions] probabilities."""
    sentiment: Tensor
    """[N, 3] probabilities."""
    shift: Tensor
    """[N] the probability that the sentiment differs from that of the row before."""
    embedding: Tensor
    """[N, D] the fused representation H."""
