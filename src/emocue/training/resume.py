"""Saving a run's state after epochs, so that a resumed run equals an uninterrupted one."""

import json
import time
from pathlib import Path

import safetensors
import safetensors.torch

from emocue.core.errors import OutputError, SettingsError
from emocue.infra.atomic import check_writable, write_atomically
from emocue.training.loop import Trainer

MAX_SAVE_TIME_SHARE = 0.03
"""Epochs are skipped so that saving takes at most this share of the time."""


class ResumeFile:
    def __init__(self, path: Path, run: str) -> None:
        """`run` identifies the settings and the data."""
        self.path, self.run = path, run
        self._next_save_time = 0.0

    def save(self, trainer: Trainer) -> None:
        """Write the weights, the optimiser's state and the history of `trainer`."""
        if (start_time := time.monotonic()) < self._next_save_time:
            return
        tensors = {
            f"learnt/{name}": t for name, t in trainer.classifier.get_trainable_state().items()
        }
        tensors |= {f"best/{name}": t for name, t in trainer.best.items()}
        tensors |= {f"average/{index}": t for index, t in enumerate(trainer.average)}
        for index, state in trainer.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{key}": t for key, t in state.items()}
        metadata = {"run": self.run, "history": json.dumps(trainer.history)}
        data = safetensors.torch.save(
            {k: t.cpu().contiguous() for k, t in tensors.items()}, metadata
        )
        with write_atomically(self.path) as temporary:
            temporary.write_bytes(data)
        self._next_save_time = start_time + (time.monotonic() - start_time) / MAX_SAVE_TIME_SHARE

    def restore(self, trainer: Trainer) -> None:
        """Load the saved state, if there is one, into `trainer`."""
        if not self.path.exists():
            return
        metadata = _read_metadata(self.path)
        if metadata["run"] != self.run:
            raise SettingsError(
                f"{self.path}: holds a run with other settings or data. "
                "Train without `resume` to start again."
            )
        tensors = {k: t.clone() for k, t in safetensors.torch.load_file(self.path).items()}
        trainer.history = json.loads(metadata["history"])
        for name, tensor in trainer.classifier.get_trainable_state().items():
            tensor.copy_(tensors[f"learnt/{name}"])
            trainer.best[name] = tensors[f"best/{name}"]
        for index, average in enumerate(trainer.average):
            average.copy_(tensors[f"average/{index}"])
        optimiser = trainer.optimiser.state_dict()
        for name, tensor in tensors.items():
            if name.startswith("optimiser/"):
                _, number, key = name.split("/")
                optimiser["state"].setdefault(int(number), {})[key] = tensor
        trainer.optimiser.load_state_dict(optimiser)


def check_state(path: Path, resume: bool) -> None:
    """Raise OutputError if writing the state to `path` would destroy a file or another run."""
    check_writable(path)
    if path.exists():
        _read_metadata(path)
        if not resume:
            raise OutputError(
                f"{path} holds the state of an interrupted run. Pass `resume=True` to continue "
                "that run, or delete the file to start again."
            )


def _read_metadata(path: Path) -> dict[str, str]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {key: (file.metadata() or {})[key] for key in ("run", "history")}
    except (safetensors.SafetensorError, OSError, KeyError) as error:
        raise OutputError(
            f"{path}: the run keeps its state there, but it is damaged or is something else. "
            "Move it away, or choose another output."
        ) from error
