"""Adapting a model's voice and face heads, and their fusion, to labelled clips.

Each head is a logistic regression on its classifier's log-odds and embedding, regularized toward
the head of the starting model. The weight and smoothing of its fusion are then selected on rows
that neither the head nor the network was trained on.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.core.labels import Labels
from emocue.encoders.classifiers import select_classifiers
from emocue.evaluation.metrics import compute_weighted_f1
from emocue.inference.batching import Flags, Integers, number_speakers
from emocue.inference.checkpoint import Checkpoint, Epoch
from emocue.inference.config import ClassifierFusion, Fusion, ModelConfig
from emocue.inference.decoding import Doubles, calibrate_emotions, compute_log, softmax
from emocue.inference.fusion import (
    FUSION_ORDER,
    Evidence,
    MediaClassifier,
    build_head_inputs,
    fuse_emotions,
    get_head,
    get_head_key,
    get_prior,
)
from emocue.inference.inputs import build_example
from emocue.training.card import render_card
from emocue.training.start import inherit_weights

if TYPE_CHECKING:
    from emocue.training.fitting import FitResult

logger = logging.getLogger(__name__)

MIN_LABELLED_CLIPS = 8
"""With fewer training rows of a modality, its classifier is left as it is."""
FOLD_COUNT = 4
L2_PENALTIES = (3.0, 30.0, 300.0, 3000.0)
"""In nats over all rows, for a unit weight on a standardized input."""
BIAS_PENALTY = 0.05
FUSION_WEIGHTS = (1.0, 0.75, 1.25, 0.5, 0.25, 0.0)
SMOOTHINGS = (0.0, 0.1, 0.3, 0.6, 1.0)
UNLEARNT_PRIOR = 0.01
"""The prior of an emotion that no clip and no head has, relative to a single labelled clip."""


def has_only_clips(conversations: Sequence[Conversation], checkpoint: Checkpoint) -> bool:
    """Return whether the fused classifiers of `checkpoint` alone can read `conversations`."""
    return not any(build_example(c, checkpoint) for c in conversations) and any(
        _has_rows(c, modality, checkpoint.config) for c in conversations for modality in c.features
    )


def inherit_network(untrained: Checkpoint, start: Checkpoint) -> Checkpoint:
    """Return `untrained` with the network and the calibration of `start`."""
    config = untrained.config.model_copy(update={"calibration": start.config.calibration})
    return replace(untrained, config=config, weights=inherit_weights(start, Labels(config.labels)))


def adapt_fusion(
    checkpoint: Checkpoint,
    start: Checkpoint,
    splits: tuple[Sequence[Conversation], Sequence[Conversation]],
    network: FitResult | None,
    corpus_name: str,
) -> Checkpoint:
    """Fit the head and the fusion of each classifier for which the data has clips.

    Args:
        checkpoint: The model, with its network already adapted and calibrated.
        start: The model that it was adapted from.
        splits: The training and dev conversations, with the classifiers' feature rows.
        network: The network's held-out scores, or None if the data has no input for it.
        corpus_name: The name of the data, for the card.
    """
    config, (train, dev) = checkpoint.config, splits
    classifiers = select_classifiers(config, config.input_modalities)
    conversations = [*train, *dev]
    if not any(_has_rows(c, modality, config) for c in train for modality in classifiers):
        return checkpoint
    emotions = list(config.labels)
    utterances = [u for conversation in conversations for u in conversation.utterances]
    targets = np.array([emotions.index(u.emotion) if u.emotion else -1 for u in utterances])
    is_train = (np.arange(len(targets)) < sum(map(len, train))) & (targets >= 0)
    folds = _assign_folds([u.speaker for u in utterances])

    weights, evidence = dict(checkpoint.weights), {}
    for modality, classifier in classifiers.items():
        inputs, present = _collect_inputs(conversations, modality, classifier, config)
        if (is_train & present).sum() < MIN_LABELLED_CLIPS:
            continue
        learnt = set(targets[is_train & present].tolist())
        head = _initialize_head(start, modality, classifier, config, learnt, inputs.shape[1])
        is_learnt = np.array([emotion in head for emotion in emotions])
        head_targets = np.cumsum(is_learnt)[targets[present]] - 1
        rows, log_odds = _fit_head(
            inputs, head_targets, is_train[present], folds[present], np.stack(list(head.values()))
        )
        for emotion, row in zip(head, rows, strict=True):
            weights[get_head_key(modality, emotion)] = row.astype(np.float32)
        evidence[modality] = Evidence(present, is_learnt, log_odds)

    if evidence:
        counts = np.bincount(targets[is_train], minlength=len(emotions))
        is_learnt = np.any([value.is_learnt for value in evidence.values()], axis=0)
        frequencies = np.where(is_learnt, _fill_absent_counts(counts), UNLEARNT_PRIOR)
        prior = dict(zip(emotions, frequencies.round(2).tolist(), strict=True))
        config = _replace_fusion(config, Fusion(classifiers=config.fusion.classifiers, prior=prior))
    elif network:
        return checkpoint
    else:
        raise InputError(
            f"{corpus_name}: fewer than {MIN_LABELLED_CLIPS} labelled training rows have a voice "
            "or a face, and none has words. Label more clips."
        )
    probabilities, is_held_out = _collect_network_scores(conversations, checkpoint, network, config)
    has_evidence = np.any([value.present for value in evidence.values()], axis=0)
    is_scored = (targets >= 0) & (is_held_out | (np.isnan(probabilities[:, 0]) & has_evidence))
    probabilities = np.where(np.isnan(probabilities), get_prior(config), probabilities)

    def compute_loss(candidate: ModelConfig) -> float:
        fused = fuse_emotions(probabilities, evidence, candidate)
        return float(-compute_log(fused[is_scored, targets[is_scored]]).mean())

    for modality in [modality for modality in FUSION_ORDER if modality in evidence] * 2:
        config = min(_list_candidates(config, modality, bool(network)), key=compute_loss)
    logger.info("Fusion, selected on %d rows: %s", is_scored.sum(), config.fusion.classifiers)

    predicted = fuse_emotions(probabilities, evidence, config).argmax(1)
    figures: Epoch = network.figures if network else {"epoch": 0}  # It is a row of the history.
    figures |= _score_labels(targets[is_scored], predicted[is_scored], config)
    figures["dev_loss"] = round(compute_loss(config), 4)
    return replace(
        checkpoint,
        config=config,
        weights=weights,
        history=checkpoint.history or (figures,),
        card=render_card(config, corpus_name, train, dev, figures),
    )


def _has_rows(conversation: Conversation, modality: str, config: ModelConfig) -> bool:
    features = conversation.features.get(modality)
    return bool(
        features and config.is_classifier_input(modality, features) and features.present.any()
    )


def _assign_folds(speakers: Sequence[str | None]) -> Integers:
    """Keep each speaker in one fold if there are enough, so that scores hold for new speakers."""
    indices = number_speakers(speakers)
    return (indices if indices.max() + 1 >= FOLD_COUNT else np.arange(len(indices))) % FOLD_COUNT


def _collect_inputs(
    conversations: Sequence[Conversation],
    modality: str,
    classifier: MediaClassifier,
    config: ModelConfig,
) -> tuple[Doubles, Flags]:
    """Return the head's inputs, and which of all the utterances they belong to."""
    inputs, present = [], []
    for conversation in conversations:
        if _has_rows(conversation, modality, config):
            inputs.append(build_head_inputs(conversation, modality, classifier))
            present.append(conversation.features[modality].present)
        else:
            present.append(np.zeros(len(conversation), bool))
    return np.concatenate(
        inputs or [np.zeros((0, 0), np.float32)], dtype=np.float64
    ), np.concatenate(present)


def _initialize_head(
    start: Checkpoint,
    modality: str,
    classifier: MediaClassifier,
    config: ModelConfig,
    learnt_indices: set[int],
    width: int,
) -> dict[str, Doubles]:
    """Return `start`'s rows. A new emotion starts as the mean of the rows of its sentiment."""
    old = get_head(start, modality, classifier, width)
    head = {}
    for index, (emotion, sentiments) in enumerate(config.labels.items()):
        if emotion in old:
            head[emotion] = old[emotion].astype(np.float64)
        elif index in learnt_indices:
            similar = [row for name, row in old.items() if start.config.labels[name] == sentiments]
            head[emotion] = np.mean(
                similar or [np.zeros(width, np.float32)], axis=0, dtype=np.float64
            )
    return head


def _fit_head(
    inputs: Doubles, targets: Integers, is_train: Flags, folds: Integers, initial: Doubles
) -> tuple[Doubles, Doubles]:
    """Return the `[emotions, width]` head, and the held-out log-odds of every row.

    The log of each emotion's frequency is subtracted, since the fusion supplies it.
    """
    candidates = []
    for penalty in L2_PENALTIES:
        logits = inputs @ initial.T
        for fold in np.unique(folds[is_train]):
            if (is_fitted := is_train & (folds != fold)).any():
                head = _fit_regression(inputs[is_fitted], targets[is_fitted], initial, penalty)
                logits[folds == fold] = inputs[folds == fold] @ head.T
        loss = -compute_log(softmax(logits)[is_train, targets[is_train]]).mean()
        candidates.append((loss, penalty, logits))
    _, penalty, logits = min(candidates, key=lambda candidate: candidate[0])
    head = _fit_regression(inputs[is_train], targets[is_train], initial, penalty)
    logits[~is_train] = inputs[~is_train] @ head.T
    log_counts = np.log(_fill_absent_counts(np.bincount(targets[is_train], minlength=len(head))))
    head[:, 0] -= log_counts
    return head, logits - log_counts


def _fit_regression(
    inputs: Doubles, targets: Integers, initial: Doubles, penalty: float
) -> Doubles:
    """Minimize the log loss plus `penalty` times the squared distance from the `initial` head."""
    from scipy.optimize import minimize

    mean, deviation = inputs.mean(0), inputs.std(0)
    deviation = deviation.clip(0.1 * deviation.mean() + 1e-6)
    mean[0], deviation[0] = 0, 1  # The constant column.
    standardized, offsets = (inputs - mean) / deviation, inputs @ initial.T
    one_hot = np.eye(len(initial))[targets]
    penalties = np.r_[BIAS_PENALTY, np.full(inputs.shape[1] - 1, penalty)]

    def compute_loss_and_gradient(parameters: Doubles) -> tuple[float, Doubles]:
        change = parameters.reshape(initial.shape)
        logits = offsets + standardized @ change.T
        loss = (np.logaddexp.reduce(logits, axis=1) - (logits * one_hot).sum(1)).sum()
        gradient = (softmax(logits) - one_hot).T @ standardized + penalties * change
        return float(loss + (penalties * change**2).sum() / 2), gradient.ravel()

    solution = minimize(
        compute_loss_and_gradient, np.zeros(initial.size), jac=True, method="L-BFGS-B", tol=1e-6
    )
    change = solution.x.reshape(initial.shape) / deviation
    change[:, 0] -= change @ mean
    return np.asarray(initial + change)


def _fill_absent_counts(counts: Integers) -> Doubles:
    """An absent emotion gets the mean count, so that only the fitted head counts against it."""
    return np.where(counts > 0, counts, counts[counts > 0].mean())


def _collect_network_scores(
    conversations: Sequence[Conversation],
    checkpoint: Checkpoint,
    network: FitResult | None,
    config: ModelConfig,
) -> tuple[Doubles, Flags]:
    """Return each utterance's probabilities, NaN without input, and whether they are held out.

    Cross-validation splits and reorders conversations, so scores are matched by their text.
    """
    scores_by_text = defaultdict(list)
    for labelled, scores in zip(network.dev, network.scores, strict=True) if network else ():
        calibrated = calibrate_emotions(scores.emotion, config)
        for text, row in zip(labelled.example.texts, calibrated, strict=True):
            scores_by_text[text].append(row)
    means = {text: np.mean(rows, axis=0) for text, rows in scores_by_text.items()}
    probabilities, is_held_out = [], []
    for conversation in conversations:
        rows = set(build_example(conversation, checkpoint).rows.tolist())
        for row, utterance in enumerate(conversation.utterances):
            default = np.full(len(config.labels), 1 / len(config.labels) if row in rows else np.nan)
            is_held_out.append(row in rows and utterance.text in means)
            probabilities.append(means[utterance.text] if is_held_out[-1] else default)
    return np.array(probabilities), np.array(is_held_out)


def _list_candidates(config: ModelConfig, modality: str, has_network: bool) -> list[ModelConfig]:
    """Without scores of the network, nothing can be learnt about smoothing them."""
    current = config.fusion.classifiers[modality]
    smoothings = [(s, s) for s in SMOOTHINGS if has_network]
    candidates = []
    for weight, (smoothing, neutral_smoothing) in product(
        FUSION_WEIGHTS, [(current.smoothing, current.neutral_smoothing), *smoothings]
    ):
        fusion = ClassifierFusion(
            encoder=current.encoder,
            weight=weight,
            smoothing=smoothing,
            neutral_smoothing=neutral_smoothing,
        )
        classifiers = config.fusion.classifiers | {modality: fusion}
        candidates.append(
            _replace_fusion(config, Fusion(classifiers=classifiers, prior=config.fusion.prior))
        )
    return candidates


def _replace_fusion(config: ModelConfig, fusion: Fusion) -> ModelConfig:
    return config.model_copy(update={"fusion": fusion})


def _score_labels(
    targets: Integers, predicted: Integers, config: ModelConfig
) -> Mapping[str, float]:
    """Return the weighted F1 of the emotions, and of the sentiments that they imply."""
    names = {"emotion": list(config.labels), "sentiment": list(map(str, config.labels.values()))}
    return {
        f"dev_{task}": round(
            compute_weighted_f1([labels[i] for i in targets], [labels[i] for i in predicted]), 3
        )
        for task, labels in names.items()
    }
