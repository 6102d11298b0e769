"""Training batches as host arrays, and as the tensors that a network reads."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emocue.inference.batching import collate_examples, concatenate_padded
from emocue.networks.batch import IGNORE, Batch, IndexKey, Layout, Targets
from emocue.text.windows import Window, Windower
from emocue.training.examples import BatchSampler, TrainingExample

logger = logging.getLogger(__name__)

_ALIGNMENT_BYTES = 16
MAX_DEVICE_MEMORY_SHARE = 0.25
"""Features that need more than this share of the GPU's free memory stay in host memory."""

type ArrayKey = tuple[str | IndexKey, str | int]
"""A group of a step's arrays, and a name or an index within it."""
type Arrays = Mapping[ArrayKey, NDArray[Any]]
type Tensors = Mapping[ArrayKey, Tensor]


class BatchLoader:
    """Collates a sampler's batches. On a GPU, it keeps the features in device memory."""

    def __init__(
        self,
        sampler: BatchSampler,
        windower: Windower | None,
        device: torch.device,
        row_multiple: int,
    ) -> None:
        """Prepare the data of a run.

        Args:
            sampler: The training examples. Iterate `self.sampler`, which may be a copy.
            windower: Tokenises the text, if a text encoder is trained.
            device: The device of the network.
            row_multiple: Pad the row count to a multiple of this.
        """
        self.sampler, self.windower = sampler, windower
        self.row_multiple = row_multiple
        self.index_keys: list[IndexKey] = []
        """The index tables that the network requests, which `collate_arrays` builds in advance."""
        self._tables: dict[str, Tensor] = {}
        if device.type == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info(device)
            self.upload_features(device, MAX_DEVICE_MEMORY_SHARE * free_bytes)

    def upload_features(self, device: torch.device, max_bytes: float) -> None:
        """Copy the features to `device`, unless they exceed `max_bytes`.

        Each example's features are replaced by their row indexes in the tables. Slicing,
        augmentation and collation treat those like features; index 0 is a row of zeros.
        """
        sampler = self.sampler
        distinct = list(dict.fromkeys(chain(sampler.main, *sampler.extra)))
        features = [labelled.example.features for labelled in distinct]
        if sum(values.nbytes for row in features for values in row.values()) > max_bytes:
            logger.info("The features stay in host memory: they are too large for the GPU.")
            return
        for name, first in features[0].items():
            table = np.concatenate([np.zeros_like(first[:1]), *(row[name] for row in features)])
            self._tables[name] = torch.from_numpy(table).to(device)
        indexed, start = {}, 1
        for labelled in distinct:
            example = labelled.example
            rows: NDArray[Any] = np.arange(start, start := start + len(example))
            example = replace(example, features=dict.fromkeys(example.features, rows))
            indexed[labelled] = replace(labelled, example=example)
        main, *extra = ([indexed[e] for e in group] for group in (sampler.main, *sampler.extra))
        self.sampler = replace(sampler, main=main, extra=extra)

    def collate_arrays(self, examples: Sequence[TrainingExample]) -> tuple[Arrays, list[Window]]:
        """Return all the arrays of a step on `examples`, and its text windows."""
        batch = collate_examples([e.example for e in examples], self.windower, self.row_multiple)
        padding = len(batch) - sum(len(e.emotion) for e in examples)
        has_input = np.logical_or.reduce(list(batch.present.values()))
        layout = Layout(batch.conversation, batch.position, batch.speaker, has_input)
        targets = (
            concatenate_padded([e.emotion for e in examples], padding, IGNORE),
            concatenate_padded([e.sentiment for e in examples], padding, IGNORE),
            concatenate_padded([e.distribution for e in examples], padding),
        )
        groups: dict[str | IndexKey, Mapping[Any, Any]] = {
            "features": batch.features,
            "present": batch.present,
            "layout": dict(enumerate(layout[:3])),
            "targets": dict(enumerate(targets)),
        }
        for build, arguments in self.index_keys:
            groups[build, arguments] = dict(enumerate(build(layout, *arguments)))
        arrays = {(group, key): a for group in groups for key, a in groups[group].items()}
        return arrays, batch.windows

    def build_inputs(self, tensors: Tensors) -> tuple[Batch, Targets]:
        """Assemble `tensors`, the device copies of the arrays of `collate_arrays`."""
        groups: dict[str | IndexKey, dict[Any, Tensor]] = defaultdict(dict)
        for (group, key), tensor in tensors.items():
            groups[group][key] = tensor
        features = groups["features"]
        features |= {m: table.index_select(0, features[m]) for m, table in self._tables.items()}
        conversation, position, speaker = groups["layout"].values()
        batch = Batch(features, groups["present"], conversation, position, speaker)
        batch.indexes.update({key: list(groups[key].values()) for key in self.index_keys})
        return batch, Targets(*groups["targets"].values())


def upload_arrays(arrays: Arrays, device: torch.device) -> Tensors:
    """Copy `arrays` to `device` in one asynchronous transfer."""
    sizes = [array.nbytes + -array.nbytes % _ALIGNMENT_BYTES for array in arrays.values()]
    # torch's allocator reuses pinned memory only after its copy has finished.
    host = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=device.type == "cuda")
    for array, part in zip(arrays.values(), host.split(sizes), strict=True):
        part.numpy()[: array.nbytes] = array.ravel().view(np.uint8)
    parts = host.to(device, non_blocking=True).split(sizes)
    return {
        key: part[: array.nbytes].view(torch.from_numpy(array).dtype).view(array.shape)
        for (key, array), part in zip(arrays.items(), parts, strict=True)
    }
