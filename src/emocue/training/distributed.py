"""Several processes, started by torchrun, training one model.

All take the same batches. Each encodes its share of the text windows, which is nearly all of the
work; the small network then runs on the whole batch everywhere. So every loss, however it pools a
batch, equals that of one process, and every process counts each dev conversation once.
"""

import os
from collections.abc import Sequence

import torch
from torch import Tensor

from emocue.inference.batching import Floats
from emocue.text.windows import Window
from emocue.torch_backend import hardware
from emocue.torch_backend.classifier import Classifier, TorchRuntime


class ProcessGroup:
    def __init__(self) -> None:
        self.rank, self.count, self.device = 0, 1, hardware.get_device()
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=self.device.type == "cpu")
            self.rank, self.count, self.device = (
                state.process_index,
                state.num_processes,
                state.device,
            )

    def shard_windows(self, windows: Sequence[Window]) -> Sequence[Window]:
        """Return this process's share of `windows`, balanced by length."""
        if self.count == 1:
            return windows
        return sorted(windows, key=lambda window: len(window.ids))[self.rank :: self.count]

    def all_reduce(self, part: Tensor) -> Tensor:
        """Return the sum of every process's `part`. Gradients flow into the local one."""
        if self.count == 1:
            return part
        from accelerate.utils import reduce

        total: Tensor = reduce(part.detach(), "sum")
        return total + (part - part.detach())

    def reduce_gradients(self, network: Sequence[Tensor], adapter: Sequence[Tensor] = ()) -> None:
        """Sum the gradients of `adapter` and average those of `network` over the processes."""
        if self.count == 1:
            return
        for parameter in adapter:
            if parameter.grad is None:  # This process had no window.
                parameter.grad = torch.zeros_like(parameter)
        gradients = [p.grad.div_(self.count) for p in network if p.grad is not None]
        gradients += [p.grad for p in adapter if p.grad is not None]
        pooled = self.all_reduce(torch.cat([gradient.flatten() for gradient in gradients]))
        sizes = [gradient.numel() for gradient in gradients]
        for gradient, values in zip(gradients, pooled.split(sizes), strict=True):
            gradient.copy_(values.view_as(gradient))


class DistributedRuntime(TorchRuntime):
    """Scores dev with the windows sharded. Every process gets the same scores."""

    def __init__(self, classifier: Classifier, processes: ProcessGroup) -> None:
        super().__init__(classifier, batch_rows=512)
        self.processes = processes

    def encode_text(self, windows: Sequence[Window], rows: int) -> Floats:
        shard = torch.from_numpy(super().encode_text(self.processes.shard_windows(windows), rows))
        return self.processes.all_reduce(shard.to(self.processes.device)).cpu().numpy()
