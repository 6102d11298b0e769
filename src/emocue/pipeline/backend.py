"""The inference stage: one checkpoint, and the runtime that is loaded for it on first use."""

import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError, require_extra
from emocue.core.prediction import Prediction
from emocue.core.progress import Progress, ignore_progress
from emocue.encoders.classifiers import select_classifiers
from emocue.inference.batching import Example, Floats, group_by_size
from emocue.inference.checkpoint import Checkpoint, read_checkpoint
from emocue.inference.config import ModelConfig
from emocue.inference.graph_files import is_export
from emocue.inference.inputs import build_example
from emocue.inference.predictor import predict_group
from emocue.inference.runtime import Runtime, collate_with_text
from emocue.pipeline.runtime_selection import load_runtime, resolve_runtime_name

PROGRESS_TASK = "Labelling"
GROUP_ROWS = 512
"""The number of utterances whose examples are held in memory at once."""

_RUNTIME_LOCK = threading.RLock()


class Backend:
    """Runs one checkpoint on conversations that already have their features.

    Args:
        checkpoint: The model's configuration and weights.
        runtime: A loaded runtime, or the name of the one to load.
        export_directory: A directory that holds the model's compiled graphs.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        runtime: Runtime | str | None = None,
        export_directory: Path | None = None,
    ) -> None:
        self.checkpoint = checkpoint
        self.export_directory = export_directory
        self._runtimes: dict[bool, Runtime] = {}
        """Keyed by whether the runtime includes the text encoder."""
        if isinstance(runtime, str | None):
            self.runtime_name = resolve_runtime_name(runtime)
        else:
            self.runtime_name, self._runtimes = "auto", {True: runtime, False: runtime}

    @classmethod
    def from_directory(cls, directory: Path, runtime: str | None = None) -> Self:
        """Read a model directory or an export. `runtime` is the name of the runtime to load."""
        export_directory = directory.resolve() if is_export(directory) else None
        return cls(read_checkpoint(directory), runtime, export_directory)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process loads its own runtime."""
        return Backend, (self.checkpoint, self.runtime_name, self.export_directory)

    @property
    def config(self) -> ModelConfig:
        return self.checkpoint.config

    def get_runtime(self, progress: Progress = ignore_progress, with_text: bool = True) -> Runtime:
        """Return the runtime, loading it if needed. Only `with_text` loads the text encoder."""
        with_text = with_text and self.config.text_encoder is not None
        if with_text not in self._runtimes:
            with _RUNTIME_LOCK:
                if with_text not in self._runtimes:
                    self._runtimes[with_text] = load_runtime(
                        self.checkpoint,
                        self.runtime_name,
                        self.export_directory,
                        with_text,
                        progress,
                    )
        return self._runtimes[with_text]

    def warm_up(self, progress: Progress = ignore_progress) -> None:
        """Load the runtime and run the text encoder once."""
        runtime = self.get_runtime(progress)
        if runtime.windower:
            runtime.encode_text(runtime.windower(["Hello."], [0]), 1)

    def predict_conversations(
        self,
        conversations: Sequence[Conversation],
        modalities: Collection[str] | None = None,
        explain: bool = False,
        progress: Progress = ignore_progress,
    ) -> Iterator[Prediction]:
        """Yield a prediction for each conversation, in order.

        Args:
            conversations: Conversations with their text and features. They are not validated.
            modalities: The modalities to use; by default, all.
            explain: Also compute the probabilities without each modality and without context.
            progress: Receives the number of rows labelled.
        """
        done, total = 0, sum(map(len, conversations)) * (2 if explain else 1)

        def advance_progress(row_count: int) -> None:
            nonlocal done
            progress(PROGRESS_TASK, done := done + row_count, total)

        classifiers = select_classifiers(self.config, modalities)
        pairs = ((c, build_example(c, self.checkpoint, modalities)) for c in conversations)
        # The runtime is loaded after the first examples, so invalid features fail without it.
        for group in group_by_size(pairs, lambda pair: len(pair[0]), GROUP_ROWS):
            with_text = any(_needs_text_encoder(example) for _, example in group)
            runtime = self.get_runtime(progress, with_text)
            yield from predict_group(
                group, self.checkpoint, runtime, explain, advance_progress, classifiers
            )
        progress(PROGRESS_TASK, total, total)

    def compute_embeddings(
        self, conversations: Sequence[Conversation], modalities: Collection[str]
    ) -> tuple[Floats, Floats]:
        """Return the network's input and fused output for each utterance that has a modality.

        Args:
            conversations: Conversations with their text and features.
            modalities: The modalities to use.
        """
        examples = [
            e for c in conversations if (e := build_example(c, self.checkpoint, modalities))
        ]
        if not examples:
            raise InputError("There is nothing to embed: no turn has words, media or features.")
        require_extra("train", "torch")
        from emocue.torch_backend.classifier import TorchRuntime

        with_text = any(map(_needs_text_encoder, examples))
        runtime = TorchRuntime.load(self.checkpoint, with_text=with_text)
        inputs, outputs = [], []
        for group in group_by_size(examples, len, runtime.batch_rows):
            batch = collate_with_text(runtime, group, self.checkpoint.weights)
            inputs.append(np.hstack([batch.features[name] for name in self.config.modalities]))
            outputs.append(runtime.compute_embeddings(batch))
        return np.concatenate(inputs), np.concatenate(outputs)


def _needs_text_encoder(example: Example) -> bool:
    return example.features.keys() != example.present.keys()
