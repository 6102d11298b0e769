"""Fine-tuning a trained model on new data without making it worse.

Three things regularise the result toward the starting model. Its probabilities are mixed into
the targets; the fine-tuned weights are interpolated with its own, by a factor that is chosen on
held-out rows and may be zero; and on small data the held-out rows come from cross-validation,
whose models are averaged.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emocue.core.labels import Labels
from emocue.inference.batching import Integers
from emocue.inference.checkpoint import Checkpoint, Weights
from emocue.inference.runtime import Scores
from emocue.networks.batch import IGNORE
from emocue.training.dev_scores import compute_dev_figures
from emocue.training.examples import TrainingExample, split_example
from emocue.training.fitting import Examples, FitResult, TrainingRun, compress_adapter
from emocue.training.initialization import record_training_data
from emocue.training.linear_probe import fit_new_emotions
from emocue.training.start import inherit_weights

logger = logging.getLogger(__name__)

MIN_DEV_ROWS = 150
"""A dev split with fewer labelled rows is replaced by cross-validation."""
MAX_CROSS_VALIDATION_ROWS = 1500
"""Above this many labelled rows in all, cross-validation costs more time than it is worth."""
FOLD_COUNT = 3
PRIOR_ROWS = 150
"""The starting model's share of each target is as if it were this many labelled rows."""
MAX_PRIOR_SHARE = 0.5
INTERPOLATION_FACTORS = (0.0, 0.35, 0.7, 1.0)
"""0 is the starting model, and 1 the fine-tuned one."""
GAIN_QUANTILE = 0.2
"""A factor is ranked by this quantile of its bootstrapped gain over the starting model."""
BOOTSTRAP_SAMPLE_COUNT = 200


def adapt_model(run: TrainingRun, start: Checkpoint) -> FitResult:
    """Fine-tune a model on a run's examples.

    Args:
        run: The examples, and a classifier with the shape of `start`.
        start: The model to start from.
    """
    inherited = inherit_weights(start, Labels(run.config.labels))
    if not run.config.settings.epochs:
        run.classifier.load_weights(inherited)
        return run.fit_weights(run.train_examples, run.dev_examples)

    inherited = _fold_class_bias(inherited, start, list(run.config.labels))
    is_new = np.array([emotion not in start.config.labels for emotion in run.config.labels])
    keeps_labels = run.config.labels.keys() >= start.config.labels.keys()
    fixed = run.config.settings.adaptation_factor
    factors = INTERPOLATION_FACTORS if fixed is None else (fixed,)
    folds = _split_folds(run) if fixed is None else [(run.train_examples, run.dev_examples)]
    dev: list[TrainingExample] = []
    results = []
    candidates: dict[float, list[Weights]] = {factor: [] for factor in factors}
    scores: dict[float, list[Scores]] = {factor: [] for factor in factors}
    for train, held_out in folds:
        run.classifier.load_weights(inherited)
        if is_new.any():
            fit_new_emotions(run, train, is_new)
        state = run.classifier.get_trainable_state()
        initial = {name: tensor.cpu().numpy().copy() for name, tensor in state.items()}
        if keeps_labels and fixed is None:
            train = _mix_in_prior(train, run.score_examples(train), is_new)
        results.append(run.fit_weights(train, held_out))
        dev += held_out
        for factor in factors:
            weights = _average_weights([initial, results[-1].weights], [1 - factor, factor])
            run.classifier.load_weights(weights)
            candidates[factor].append(weights)
            scores[factor] += run.score_examples(held_out)

    factor = _select_factor(scores, dev, list(run.config.labels)) if fixed is None else fixed
    logger.info("Interpolation factor %.2f, chosen on %d folds.", factor, len(results))
    # An epoch's figures are those of the first fold; the selected one's are of the final weights.
    history, figures = results[0].history, results[0].figures
    figures.update(compute_dev_figures(scores[factor], dev, run.config))
    weights = _average_weights(candidates[factor], [1 / len(results)] * len(results))
    return FitResult(compress_adapter(weights), history, figures, dev, scores[factor])


def _split_folds(run: TrainingRun) -> list[tuple[Examples, Examples]]:
    """Give pairs of training and held-out examples. Cross-validation also updates `run`."""
    train, dev = run.train_examples, run.dev_examples
    if (
        _count_labelled(dev) >= MIN_DEV_ROWS
        or _count_labelled([*train, *dev]) > MAX_CROSS_VALIDATION_ROWS
    ):
        return [(train, dev)]
    # So few rows cannot select an epoch, and a run this short is repeated rather than resumed.
    settings = run.config.settings.model_copy(update={"keep_epoch": "last"})
    run.config = run.config.model_copy(update={"settings": settings})
    run.options = replace(run.options, state=None)
    run.untrained = record_training_data(run.untrained, run.dev)
    run.train, run.dev = [*run.train, *run.dev], []
    examples = [*train, *(chunk for one in dev for chunk in split_example(one, run.config.tuned))]
    count = min(FOLD_COUNT, len(examples))
    return [
        (
            [one for index, one in enumerate(examples) if index % count != fold],
            examples[fold::count],
        )
        for fold in range(count)
    ]


def _count_labelled(examples: Examples) -> int:
    return sum(int((example.emotion != IGNORE).sum()) for example in examples)


def _fold_class_bias(weights: Weights, start: Checkpoint, emotions: Sequence[str]) -> Weights:
    """Move the calibration's bias into the head, so that factor 0 gives `start`'s own labels."""
    name = "network.heads.emotion.bias"
    bias = np.array([start.config.calibration.bias.get(e, 0) for e in emotions], np.float32)
    return {**weights, name: weights[name] + bias}


def _mix_in_prior(examples: Examples, scores: Sequence[Scores], is_new: np.ndarray) -> Examples:
    """Mix the starting model's probabilities into the targets of the emotions that it knows."""
    share = min(PRIOR_ROWS / (PRIOR_ROWS + _count_labelled(examples)), MAX_PRIOR_SHARE)
    mixed = []
    for example, own in zip(examples, scores, strict=True):
        is_known = np.isin(example.emotion, np.flatnonzero(~is_new))[:, None]
        distribution = example.distribution + share * is_known * (
            own.emotion - example.distribution
        )
        mixed.append(replace(example, distribution=distribution.astype(np.float32)))
    return mixed


def _average_weights(models: Sequence[Weights], shares: Sequence[float]) -> Weights:
    return {
        name: np.average([model[name] for model in models], 0, shares).astype(values.dtype)
        for name, values in models[0].items()
    }


def _select_factor(
    scores: dict[float, list[Scores]], dev: Examples, emotions: Sequence[str]
) -> float:
    """Select the factor with the best pessimistic gain. Ties go to the one with the lower loss."""
    target = np.concatenate([example.emotion for example in dev])
    labelled = target != IGNORE
    target = target[labelled]
    row_weights = np.random.default_rng(0).exponential(size=(BOOTSTRAP_SAMPLE_COUNT, len(target)))
    merits, losses = {}, {}
    for factor, own in scores.items():
        probabilities = np.concatenate([one.emotion for one in own])[labelled]
        merits[factor] = _compute_merit(target, probabilities.argmax(1), row_weights, emotions)
        losses[factor] = -np.log(probabilities[np.arange(len(target)), target] + 1e-7).mean()
    gains = {f: np.quantile(merit - merits[0.0], GAIN_QUANTILE) for f, merit in merits.items()}
    return max(scores, key=lambda factor: (gains[factor], -losses[factor]))


def _compute_merit(
    target: Integers, predicted: Integers, row_weights: np.ndarray, emotions: Sequence[str]
) -> np.ndarray:
    """Add accuracy to micro-F1 without neutral, for each row of `row_weights`.

    Accuracy alone would reward a model that gives up the rare emotions.
    """
    is_emotional = np.array(emotions) != "neutral"
    is_correct = target == predicted
    true_positives = row_weights @ (is_correct & is_emotional[target])
    positives = row_weights @ is_emotional[target] + row_weights @ is_emotional[predicted]
    accuracy = row_weights @ is_correct / row_weights.sum(1)
    return np.asarray(accuracy + 2 * true_positives / (positives + 1e-9))
