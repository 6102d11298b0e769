"""One training run, from a corpus to a calibrated model."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from emocue.core import arguments
from emocue.core.conversation import Conversation, Corpus
from emocue.core.errors import InputError, require_extra, warn
from emocue.core.labels import Labels
from emocue.core.progress import Progress, ignore_progress
from emocue.core.settings import Settings
from emocue.corpora.relabelling import check_label_origin, relabel_corpus
from emocue.encoders import extraction
from emocue.inference.checkpoint import Checkpoint
from emocue.infra import cache
from emocue.pipeline.labelled_data import LabelledData, coerce_corpus
from emocue.pipeline.model import Model
from emocue.pipeline.validation import check_modalities
from emocue.training import features, presets
from emocue.training.frozen import attach_frozen_text, attach_model_text
from emocue.training.fusion_adaptation import adapt_fusion, has_only_clips, inherit_network
from emocue.training.initialization import initialize_checkpoint
from emocue.training.splits import Split, split_train_dev
from emocue.training.start import merge_labels, read_start_checkpoint


def train(
    corpus: LabelledData,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    label_map: Mapping[str, str] | None = None,
    store: str | Path | None = None,
    state: str | Path | None = None,
    resume: bool = False,
    progress: Progress = ignore_progress,
    after_epoch: Callable[[Model], None] | None = None,
) -> Model:
    """Train a model on a corpus's train split, selecting and calibrating it on dev.

    Args:
        corpus: A corpus, its path, labelled conversations or a DataFrame.
        preset: The name of a preset. By default the settings are chosen from the data.
        settings: Values that override the preset's.
        label_map: The new label for each of some labels, as in `{"frustration": "anger"}`.
        store: The feature store for media features. By default it is in the cache.
        state: A file in which to save the run's state after each epoch.
        resume: Continue from `state`.
        progress: Called with a task's name, the amount done and the total.
        after_epoch: Called with the current model after each epoch.
    """
    arguments.SETTINGS.check_optional(settings=settings)
    arguments.FUNCTION.check(progress=progress)
    arguments.FUNCTION.check_optional(after_epoch=after_epoch)
    require_extra("train", "torch", "transformers", "peft", "accelerate")
    store = arguments.validate_path("store", store or cache.get_directory("features"))
    state = arguments.validate_path("state", state) if state else None
    corpus = coerce_corpus(corpus, label_map)
    check_label_origin(corpus, is_evaluation=False)
    resolved = presets.resolve_settings(corpus, preset, settings)
    start = read_start_checkpoint(resolved.start) if resolved.start else None
    if start:
        corpus = relabel_corpus(corpus, spellings=start.config.labels)
    train_split, dev = split_train_dev(corpus, resolved.dev_fraction)
    labels = _select_labels(corpus, train_split, dev, resolved, start)
    if state:
        from emocue.training.resume import check_state

        check_state(state, resume)

    conversations: Sequence[Conversation] = train_split + dev
    if start:
        conversations = extraction.extract_model_features(
            conversations, start.config, store=store, progress=progress
        )
        _check_start_modalities(conversations, start)
        conversations = attach_model_text(
            start.config.text_encoder, conversations, resolved, progress
        )
        modalities = start.config.modalities
    else:
        encoders = features.resolve_media_encoders(train_split, resolved)
        conversations = extraction.extract(conversations, encoders, store=store, progress=progress)
        conversations = attach_frozen_text(conversations, resolved, progress)
        modalities = features.describe_modalities(
            conversations[: len(train_split)], resolved, encoders
        )
    train_split, dev = conversations[: len(train_split)], conversations[len(train_split) :]
    untrained = initialize_checkpoint(train_split, labels, modalities, resolved, start)
    if start and has_only_clips(train_split, untrained):
        checkpoint = inherit_network(untrained, start)
        return Model(adapt_fusion(checkpoint, start, (train_split, dev), None, corpus.name))

    from emocue.training.adaptation import adapt_model
    from emocue.training.fitting import RunOptions, TrainingRun

    run = TrainingRun(untrained, train_split, dev, RunOptions(progress, state, resume, after_epoch))
    if not start:
        result = run.fit_weights(run.train_examples, run.dev_examples)
        return Model(run.build_checkpoint(result, corpus.name))
    result = adapt_model(run, start)
    checkpoint = run.build_checkpoint(result, corpus.name)
    return Model(adapt_fusion(checkpoint, start, (run.train, run.dev), result, corpus.name))


def _select_labels(
    corpus: Corpus, train_split: Split, dev: Split, settings: Settings, start: Checkpoint | None
) -> Labels:
    utterances = (u for conversation in train_split + dev for u in conversation.utterances)
    labels = Labels.from_utterances(utterances, {**corpus.sentiments, **settings.sentiments})
    if len(labels.emotions) < 2:
        raise InputError(
            f"{corpus.display_name}: every label is '{labels.emotions[0]}', so a model could "
            "predict no other class. Label the other rows too, as 'neutral' for instance."
        )
    trained = {u.emotion for conversation in train_split for u in conversation.utterances}
    trained.update(start.config.labels if start else ())
    if dev_only := [emotion for emotion in labels.emotions if emotion not in trained]:
        warn(
            f"{corpus.display_name}: only dev rows have the emotion "
            f"{', '.join(map(repr, dev_only))}. Check its spelling, or label more rows with it."
        )
    return merge_labels(start, labels, settings.keep_labels) if start else labels


def _check_start_modalities(conversations: Sequence[Conversation], start: Checkpoint) -> None:
    """An adapted model keeps the modalities of `start`, regardless of the new data's."""
    known = start.config.input_modalities
    check_modalities(conversations, start.config, known)
    if unused := {name for c in conversations for name in c.features} - set(known):
        warn(
            f"The model '{start.name}' has no {' or '.join(sorted(unused))} input, so those "
            "features are ignored. Train from scratch to use them."
        )
