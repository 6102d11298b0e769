"""The training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from emocue.core.errors import SettingsError
from emocue.core.progress import Progress
from emocue.core.settings import Settings
from emocue.inference.checkpoint import Epoch
from emocue.networks.batch import ROW_MULTIPLE
from emocue.networks.fused_propagation import BLOCK_ROWS
from emocue.text.windows import Window
from emocue.torch_backend import hardware
from emocue.torch_backend.classifier import Classifier
from emocue.training.batch_loader import BatchLoader, Tensors, upload_arrays
from emocue.training.distributed import ProcessGroup
from emocue.training.examples import BatchSampler, TrainingExample

logger = logging.getLogger(__name__)

WARMUP_SHARE = 0.06
"""The share of the steps over which the linear schedule raises the learning rate."""


class Trainer:
    """A classifier with its optimiser, its averaged weights and its best weights so far."""

    def __init__(self, classifier: Classifier, sampler: BatchSampler, settings: Settings) -> None:
        """Prepare to train `classifier` on the batches of `sampler`, as `settings` describes."""
        self.processes, self.settings = ProcessGroup(), settings
        device, text = self.processes.device, classifier.text
        self.classifier = classifier.to(device)
        self.bf16 = hardware.use_bf16(settings.precision, device)
        logger.info("Training on %s in %s.", device, "bf16" if self.bf16 else "fp32")
        # In bf16 each shape costs a kernel in oneDNN's cache; in fp32 it is free.
        multiple = ROW_MULTIPLE if self.bf16 else BLOCK_ROWS
        windower = text.windower if text else None
        self.loader = BatchLoader(sampler, windower, device, multiple)

        self.learning_rates = [settings.learning_rate]
        groups = [list(classifier.network.parameters())]
        if text:
            self.learning_rates.append(settings.encoder_learning_rate)
            groups.append([p for p in text.parameters() if p.requires_grad])
            if self.bf16:
                text.cast_frozen(torch.bfloat16)
        self.parameters = [parameter for group in groups for parameter in group]
        self.optimiser = torch.optim.AdamW(
            [{"params": group} for group in groups],
            weight_decay=settings.weight_decay,
            amsgrad=settings.amsgrad,
            fused=True,
        )
        self.average = [p.detach().clone() for p in self.parameters] if settings.averaging else []
        self.best: dict[str, Tensor] = {}
        self.history: list[Epoch] = []
        self._total_loss = torch.zeros((), device=device)

    @property
    def best_figures(self) -> Epoch:
        """Of epochs with the same dev score, the one with the lowest dev loss."""
        if self.settings.keep_epoch == "last":
            return self.history[-1]
        key = f"dev_{self.settings.task}"
        return max(self.history, key=lambda epoch: (epoch[key], -epoch["dev_loss"]))

    @property
    def finished(self) -> bool:
        done, max_stale_epochs = len(self.history), self.settings.patience or math.inf
        return done > 0 and (
            done >= self.settings.epochs or done - self.best_figures["epoch"] >= max_stale_epochs
        )

    def run_epoch(self, evaluate: Callable[[], Epoch], progress: Progress) -> None:
        """Train for one epoch and score it. With `epochs=0`, score the initial weights as epoch 0.

        Args:
            evaluate: Returns the classifier's figures on dev.
            progress: Called after each step.
        """
        start_time = time.perf_counter()
        figures: Epoch = {"epoch": 0}
        if self.settings.epochs:
            loss = self.train_epoch(len(self.history), progress)
            _check_finite(loss)
            figures = {"epoch": len(self.history) + 1, "loss": round(loss, 4)}
        with self._use_averaged_weights():
            scores = evaluate()
            _check_finite(scores["dev_loss"])  # The training loss precedes the last update.
            seconds = round(time.perf_counter() - start_time, 2)
            self.history.append(figures | scores | {"seconds": seconds})
            if self.best_figures is self.history[-1]:
                state = self.classifier.get_trainable_state()
                self.best = {name: tensor.clone() for name, tensor in state.items()}

    def train_epoch(self, epoch: int, progress: Progress) -> float:
        """Make one pass over the training data, and return the mean loss.

        Args:
            epoch: Its index, from 0.
            progress: Called after each step.
        """
        settings, sampler = self.settings, self.loader.sampler
        torch.manual_seed(int(np.random.SeedSequence([settings.seed, epoch]).generate_state(1)[0]))
        task = "Training"
        if self.history:
            best = self.best_figures
            task += f": best dev F1 {best[f'dev_{settings.task}']:.1f} in epoch {best['epoch']}"
        self.classifier.train()
        self._total_loss.zero_()
        for step, examples in enumerate(sampler.iterate_batches(epoch), epoch * sampler.steps):
            self.train_step(examples, step)
            progress(task, step + 1, settings.epochs * sampler.steps)
        self.classifier.eval()
        return self._total_loss.item() / sampler.steps

    def train_step(self, examples: Sequence[TrainingExample], step: int) -> None:
        """Update the weights on one batch, without waiting for the device.

        Args:
            examples: A batch of `self.loader.sampler`.
            step: Its index in the whole run, from 0.
        """
        self._set_learning_rates(step)
        arrays, windows = self.loader.collate_arrays(examples)
        device = self.processes.device
        if device.type == "cuda":
            self._update_weights(upload_arrays(arrays, device), windows)
        else:
            self._update_weights({key: torch.from_numpy(a) for key, a in arrays.items()}, windows)
        if self.average:
            # The decay starts low, so that the average forgets the initial weights.
            decay = min(self.settings.averaging, step / (step + 9))
            with torch.no_grad():
                torch._foreach_lerp_(self.average, list(self.parameters), 1 - decay)

    def _update_weights(self, tensors: Tensors, windows: Sequence[Window]) -> None:
        """The part of a step that runs on the device."""
        classifier, processes = self.classifier, self.processes
        batch, targets = self.loader.build_inputs(tensors)
        with torch.autocast(processes.device.type, torch.bfloat16, self.bf16):
            if classifier.text:
                shard = classifier.text(processes.shard_windows(windows), len(batch.position))
                batch.features["text"] = processes.all_reduce(shard)
            loss = classifier.network.loss(batch, targets)
        self.loader.index_keys = list(batch.indexes)
        loss.backward()
        processes.reduce_gradients(*(group["params"] for group in self.optimiser.param_groups))
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip_norm)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self._total_loss += loss.detach()

    def _set_learning_rates(self, step: int) -> None:
        factor, total = 1.0, self.settings.epochs * self.loader.sampler.steps
        if self.settings.schedule == "linear":
            warmup = (step + 1) / (WARMUP_SHARE * total)
            factor = min(warmup, (total - step) / ((1 - WARMUP_SHARE) * total), 1.0)
        for group, rate in zip(self.optimiser.param_groups, self.learning_rates, strict=True):
            group["lr"] = rate * factor

    @contextmanager
    def _use_averaged_weights(self) -> Iterator[None]:
        """Swap values, not storage: cuDNN needs an LSTM's weights in one buffer."""

        @torch.no_grad()
        def swap_weights() -> None:
            for average, parameter in zip(self.average, self.parameters, strict=False):
                current = parameter.clone()
                parameter.copy_(average)
                average.copy_(current)

        swap_weights()
        try:
            yield
        finally:
            swap_weights()


def _check_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise SettingsError("Training diverged: the loss is not finite. Lower learning_rate.")
