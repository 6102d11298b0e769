"""Training examples with their targets, and each epoch's batches of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from emocue.core.conversation import Conversation
from emocue.core.labels import SENTIMENTS, Labels
from emocue.core.settings import Settings
from emocue.inference.batching import Example, Floats, Integers
from emocue.inference.checkpoint import Checkpoint
from emocue.inference.inputs import build_example
from emocue.networks.batch import IGNORE
from emocue.text.augmentation import STYLES

MAX_TUNED_ROWS, MAX_FROZEN_ROWS = 128, 256
"""Longer conversations are split into equal chunks, which bounds a step's memory."""
MAX_EXCERPT_ROWS = 6
_REWRITES = [rewrite for name, rewrite in STYLES.items() if name != "plain"]


@dataclass(frozen=True, slots=True, eq=False)
class TrainingExample:
    """An example with `networks.batch.Targets` as arrays."""

    example: Example
    emotion: Integers
    sentiment: Integers
    distribution: Floats

    def __getitem__(self, span: slice) -> TrainingExample:
        return TrainingExample(
            self.example[span], self.emotion[span], self.sentiment[span], self.distribution[span]
        )


def build_training_example(
    conversation: Conversation, checkpoint: Checkpoint, soft_targets: Floats | None = None
) -> TrainingExample:
    """Build a conversation's inputs and targets.

    Args:
        conversation: The labelled conversation.
        checkpoint: The model's labels, settings and feature scaling.
        soft_targets: [utterances, emotions] of the teachers' probabilities, or zeros for none.
    """
    settings, labels = checkpoint.config.settings, Labels(checkpoint.config.labels)
    example = build_example(conversation, checkpoint)
    utterances = [conversation.utterances[row] for row in example.rows]
    emotion = _encode_labels([u.emotion for u in utterances], labels.emotions)
    sentiment = _encode_labels([labels.get_sentiment(u) for u in utterances], SENTIMENTS)

    class_count, smoothing = len(labels.emotions), settings.label_smoothing
    labelled = (emotion != IGNORE)[:, None]
    one_hot = emotion[:, None] == np.arange(class_count)
    distribution = (one_hot * (1 - smoothing) + smoothing / class_count) * labelled
    if soft_targets is not None:
        soft_targets = soft_targets[example.rows]
        share = np.where(labelled, settings.teacher_weight, 1) * soft_targets.sum(1, keepdims=True)
        distribution = share * soft_targets + (1 - share) * distribution
    return TrainingExample(example, emotion, sentiment, distribution.astype(np.float32))


def _encode_labels(names: Sequence[str | None], classes: Sequence[str]) -> Integers:
    indexes: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return np.array([indexes.get(name, IGNORE) for name in names], dtype=np.int64)


def split_example(whole: TrainingExample, tuned: bool) -> Iterator[TrainingExample]:
    """Split a long example into chunks, dropping those with no target.

    Args:
        whole: The example of a whole conversation.
        tuned: Whether the text encoder is tuned, which takes more memory for each row.
    """
    row_count = len(whole.example)
    chunk_count = -(-row_count // (MAX_TUNED_ROWS if tuned else MAX_FROZEN_ROWS))
    for index in range(chunk_count):
        chunk = whole[index * row_count // chunk_count : (index + 1) * row_count // chunk_count]
        if chunk.distribution.any():
            yield chunk


@dataclass(frozen=True)
class BatchSampler:
    """Each epoch's batches depend on the seed and the epoch alone, so a run can resume."""

    main: Sequence[TrainingExample]
    extra: Sequence[Sequence[TrainingExample]]
    """For each epoch, further examples to spread evenly over its batches."""
    settings: Settings

    @property
    def steps(self) -> int:
        """The number of batches in one epoch."""
        return -(-len(self.main) // self.settings.batch_size)

    def iterate_batches(self, epoch: int) -> Iterator[list[TrainingExample]]:
        """Yield the shuffled and augmented batches of `epoch`, which counts from 0."""
        random = np.random.default_rng([self.settings.seed, epoch])
        main, extra = (
            [examples[index] for index in random.permutation(len(examples)).tolist()]
            for examples in (self.main, self.extra[epoch])
        )
        for step in range(self.steps):
            yield [
                excerpt
                for example in main[step :: self.steps] + extra[step :: self.steps]
                for excerpt in _split_excerpts(
                    augment_example(example, self.settings, random), self.settings, random
                )
            ]


def augment_example(
    labelled: TrainingExample, settings: Settings, random: np.random.Generator
) -> TrainingExample:
    """Restyle the text and drop modalities at random.

    Args:
        labelled: The example to augment.
        settings: Gives the probabilities `restyle` and `modality_dropout`.
        random: The source of randomness.
    """
    example = labelled.example
    if settings.restyle and random.random() < settings.restyle:
        rewrite = _REWRITES[random.integers(len(_REWRITES))]
        example = replace(example, texts=[rewrite(text) for text in example.texts])
    if rate := settings.modality_dropout:
        names = [name for name, flags in example.present.items() if flags.any()]
        # The first modality is text where there is any, which real input seldom lacks.
        rates = [rate / 10] + [rate] * (len(names) - 1)
        dropped = [n for n, p in zip(names, rates, strict=True) if random.random() < p]
        if len(dropped) < len(names):
            example = example.drop_modalities(dropped)
    return replace(labelled, example=example)


def _split_excerpts(
    labelled: TrainingExample, settings: Settings, random: np.random.Generator
) -> list[TrainingExample]:
    """Split a share of the examples into excerpts as short as a live turn's context."""
    if not settings.excerpt_share or random.random() >= settings.excerpt_share:
        return [labelled]
    size = int(random.integers(MAX_EXCERPT_ROWS)) + 1
    return [labelled[start : start + size] for start in range(0, len(labelled.example), size)]
