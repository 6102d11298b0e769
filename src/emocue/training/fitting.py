"""From an untrained checkpoint to a trained one: epochs, selection on dev, and calibration."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError, warn
from emocue.core.progress import Progress
from emocue.inference.checkpoint import Checkpoint, Epoch, Weights
from emocue.inference.inputs import count_seen
from emocue.inference.runtime import Scores, score_examples
from emocue.pipeline.model import Model
from emocue.torch_backend.classifier import Classifier
from emocue.training.calibration import fit_calibration
from emocue.training.card import render_card
from emocue.training.dev_scores import compute_dev_figures, warn_if_constant
from emocue.training.distillation import compute_soft_targets
from emocue.training.distributed import DistributedRuntime, ProcessGroup
from emocue.training.examples import (
    BatchSampler,
    TrainingExample,
    augment_example,
    build_training_example,
    split_example,
)
from emocue.training.extra_data import sample_extra_data
from emocue.training.frozen import attach_model_text
from emocue.training.initialization import record_training_data
from emocue.training.loop import Trainer
from emocue.training.resume import ResumeFile

type Examples = Sequence[TrainingExample]


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `train` that do not affect the weights."""

    progress: Progress
    state: Path | None = None
    resume: bool = False
    after_epoch: Callable[[Model], None] | None = None


class FitResult(NamedTuple):
    weights: Weights
    """The network and the adapter."""
    history: list[Epoch]
    figures: Epoch
    """The epoch and dev figures of `weights`."""
    dev: Examples
    scores: Sequence[Scores]
    """For each of `dev`, from weights that were not trained on it."""


class TrainingRun:
    """A classifier with its training and dev examples."""

    def __init__(
        self,
        untrained: Checkpoint,
        train: Sequence[Conversation],
        dev: Sequence[Conversation],
        options: RunOptions,
    ) -> None:
        """Build the examples, and a classifier with random trainable weights.

        Args:
            untrained: The model's configuration and feature scaling.
            train: The training conversations, with their features.
            dev: The dev conversations, with their features.
            options: Progress reporting and resuming.
        """
        self.train, self.dev, self.options = train, dev, options
        self.config, settings = untrained.config, untrained.config.settings
        epochs, emotions = settings.epochs, self.config.labels
        distilled = sample_extra_data(settings.teacher_data, epochs, emotions)
        labelled = sample_extra_data(settings.extra_data, epochs, emotions, labelled_only=True)
        self.untrained = record_training_data(untrained, chain(train, *distilled, *labelled))
        if overlap_count := count_seen(dev, self.untrained):
            warn(
                f"{overlap_count:,} of the {len(dev):,} dev conversations are in the model's "
                "training data, so the dev score is biased upward."
            )
        (self.train_examples,) = self._build_examples([train], settings.teachers, has_features=True)
        extra = self._build_examples(distilled, settings.teachers), self._build_examples(labelled)
        self._extra_examples = [first + second for first, second in zip(*extra, strict=True)]
        examples = (build_training_example(conversation, untrained) for conversation in dev)
        self.dev_examples = [example for example in examples if example.distribution.any()]
        if not self.train_examples or not self.dev_examples:
            raise InputError(
                f"No labelled {'dev' if self.train_examples else 'training'} row has words, media "
                "or features for the model to read. Check the data with `emocue check`."
            )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.weights_seed)
            classifier = Classifier(untrained, with_text=self.config.tuned)
        processes = ProcessGroup()
        self.classifier = classifier.to(processes.device).eval()
        self.runtime = DistributedRuntime(classifier, processes)

    def fit_weights(self, train: Examples, dev: Examples) -> FitResult:
        """Train from the classifier's current weights, and load those of the selected epoch.

        Args:
            train: The main examples; the settings' further data is added to them.
            dev: The examples that are scored after each epoch.
        """
        options, settings = self.options, self.config.settings
        sampler = BatchSampler(train, self._extra_examples, settings)
        trainer = Trainer(self.classifier, sampler, settings)
        state = options.state and ResumeFile(options.state, self._compute_digest(train, dev))
        if state and options.resume:
            state.restore(trainer)

        def evaluate_epoch() -> Epoch:
            if options.after_epoch:
                options.after_epoch(Model(self.untrained, self.runtime))
            return compute_dev_figures(self.score_examples(dev), dev, self.config)

        with torch.random.fork_rng(devices=[]):
            while not trainer.finished:
                trainer.run_epoch(evaluate_epoch, options.progress)
                if state and trainer.processes.rank == 0:
                    state.save(trainer)

        weights = compress_adapter({name: t.cpu().numpy() for name, t in trainer.best.items()})
        self.classifier.load_weights(weights)
        if settings.restyle:  # A model that is trained on restyled text is calibrated on some too.
            random = np.random.default_rng(0)
            dev = [*dev, *(augment_example(example, settings, random) for example in dev)]
        scores = self.score_examples(dev)
        return FitResult(weights, trainer.history, trainer.best_figures, dev, scores)

    def score_examples(self, examples: Examples) -> list[Scores]:
        """Run the classifier, with its current weights, on `examples`."""
        inputs = [labelled.example for labelled in examples]
        return score_examples(self.runtime, inputs, self.untrained.weights)

    def build_checkpoint(self, result: FitResult, corpus_name: str) -> Checkpoint:
        """Calibrate the fitted weights and write their model card.

        Args:
            result: The weights, with their scores on held-out examples.
            corpus_name: The name of the training data, for the card.
        """
        warn_if_constant(result.scores, result.dev)
        calibration = fit_calibration(result.scores, result.dev, self.train_examples, self.config)
        config = self.config.model_copy(update={"calibration": calibration})
        return replace(
            self.untrained,
            config=config,
            weights={**self.untrained.weights, **result.weights},
            history=tuple(result.history),
            card=render_card(config, corpus_name, self.train, self.dev, result.figures),
        )

    def _build_examples(
        self,
        samples: Sequence[Sequence[Conversation]],
        teachers: Sequence[str] = (),
        *,
        has_features: bool = False,
    ) -> list[list[TrainingExample]]:
        """Build each sample's examples. A conversation that recurs is processed once."""
        config, progress = self.config, self.options.progress
        distinct = {id(conversation): conversation for sample in samples for conversation in sample}
        conversations: Sequence[Conversation] = list(distinct.values())
        targets: Sequence[np.ndarray | None] = [None] * len(conversations)
        if teachers and conversations:
            targets = compute_soft_targets(teachers, conversations, tuple(config.labels), progress)
        if not has_features:
            encoder = config.text_encoder
            conversations = attach_model_text(encoder, conversations, config.settings, progress)
        chunks = {}
        for key, conversation, soft_targets in zip(distinct, conversations, targets, strict=True):
            example = build_training_example(conversation, self.untrained, soft_targets)
            chunks[key] = list(split_example(example, config.tuned))
        return [[chunk for c in sample for chunk in chunks[id(c)]] for sample in samples]

    def _compute_digest(self, train: Examples, dev: Examples) -> str:
        """Identify the settings and the data, so that only the same run resumes a saved state."""
        digest = hashlib.sha256(self.untrained.compute_digest().encode())
        for labelled in chain(train, *self._extra_examples, dev):
            example = labelled.example
            digest.update(labelled.distribution.tobytes() + labelled.sentiment.tobytes())
            digest.update(repr(example.texts).encode() + example.speakers.tobytes())
            for values in example.features.values():
                digest.update(values.tobytes())
        return digest.hexdigest()


def compress_adapter(weights: Weights) -> Weights:
    """Store the adapter among `weights` in fp16, since it is most of a model's size."""
    return {
        name: values.astype(np.float16 if name.startswith("text.") else values.dtype)
        for name, values in weights.items()
    }
