"""From prepared conversations to predictions: the network, the fusion, and the ablations."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from emocue.core.conversation import MODALITIES, Conversation
from emocue.core.labels import SENTIMENTS
from emocue.core.prediction import Prediction
from emocue.inference.batching import Example, Flags, Floats
from emocue.inference.checkpoint import Checkpoint
from emocue.inference.config import ModelConfig
from emocue.inference.decoding import (
    Doubles,
    TurnScores,
    calibrate_emotions,
    calibrate_shifts,
    decode_prediction,
)
from emocue.inference.fusion import (
    Evidence,
    MediaClassifier,
    compute_evidence,
    derive_sentiments,
    fuse_emotions,
    get_prior,
)
from emocue.inference.runtime import Runtime, Scores, score_examples


def predict_group(
    group: Sequence[tuple[Conversation, Example]],
    checkpoint: Checkpoint,
    runtime: Runtime,
    explain: bool,
    advance: Callable[[int], None],
    classifiers: Mapping[str, MediaClassifier],
) -> Iterator[Prediction]:
    """Label conversations that share the runtime's batches.

    Args:
        group: Each conversation, with the network's input for it.
        checkpoint: The model.
        runtime: Runs its text encoder and network.
        explain: Also score each turn without each modality and without its context. The turns of
            a recording are always scored without the voice and without the face.
        advance: Called with each number of rows that the network has finished.
        classifiers: The classifier of each selected modality that the model fuses.
    """
    config, weights = checkpoint.config, checkpoint.weights
    evidences = [compute_evidence(c, checkpoint, classifiers) for c, _ in group]
    ablations = [
        _select_ablations(*pair, evidence, explain)
        for pair, evidence in zip(group, evidences, strict=True)
    ]
    # Only an input that the network has used, beside another, needs a further pass of it.
    masked = sorted(
        {
            name
            for (_, example), names in zip(group, ablations, strict=True)
            if len(used := _list_modalities(example)) > 1
            for name in used.intersection(names)
        }
    )
    examples = [example for _, example in group if example]
    outputs = iter(score_examples(runtime, examples, weights, masked, advance))
    for (conversation, example), evidence, names in zip(group, evidences, ablations, strict=True):
        output = next(outputs) if example else _build_empty_scores(config)
        scores = _fuse_scores(len(conversation), example, output, evidence, config)
        without = {}
        for name in names:
            emotion = (
                output.without[:, masked.index(name)]
                if name in masked and example
                else output.emotion
            )
            remaining = {other: value for other, value in evidence.items() if other != name}
            network = _expand_emotions(
                len(conversation), example.drop_modalities([name]), emotion, config
            )
            # Leaving out a turn's only modality, or one that it lacks, would show nothing.
            applies = scores.present[name] & (np.sum(list(scores.present.values()), 0) > 1)
            without[name] = np.where(
                applies[:, None], fuse_emotions(network, remaining, config), np.nan
            )
        if explain:
            turns = [example[row : row + 1] for row in range(len(example))]
            alone = score_examples(runtime, turns, weights, (), advance) or [output]
            emotion = np.concatenate([turn.emotion for turn in alone])
            without["context"] = fuse_emotions(
                _expand_emotions(len(conversation), example, emotion, config),
                compute_evidence(conversation, checkpoint, classifiers, use_context=False),
                config,
            )
        yield decode_prediction(conversation, scores._replace(without=without), config)


def _fuse_scores(
    count: int,
    example: Example,
    output: Scores,
    evidence: Mapping[str, Evidence],
    config: ModelConfig,
) -> TurnScores:
    """Calibrate the network's `output`, and apply `evidence` to a conversation of `count` turns."""
    present: dict[str, Flags] = {name: np.zeros(count, bool) for name in config.input_modalities}
    for name, flags in example.present.items():
        present[name][example.rows] = flags
    emotion = _expand_emotions(count, example, output.emotion, config)
    sentiment, shift = np.ones((count, len(SENTIMENTS))), np.zeros(count)
    sentiment[example.rows] = output.sentiment
    shift[example.rows] = calibrate_shifts(output.shift, config)
    if evidence:
        present |= {name: value.present for name, value in evidence.items()}
        is_fused = np.any([value.present for value in evidence.values()], axis=0)
        emotion = fuse_emotions(emotion, evidence, config)
        sentiment[is_fused] = derive_sentiments(emotion[is_fused], sentiment[is_fused], config)
        # The network's shift head has seen no evidence, so it cannot judge a pair that has some.
        rows = np.flatnonzero(np.any(list(present.values()), axis=0))
        before, after = rows[:-1], rows[1:]
        differs = 1 - (sentiment[before] * sentiment[after]).sum(1)
        shift[after] = np.where(is_fused[before] | is_fused[after], differs, shift[after])
    return TurnScores(present, emotion, sentiment, shift, {})


def _expand_emotions(count: int, example: Example, emotion: Floats, config: ModelConfig) -> Doubles:
    """Return `count` rows: `emotion`, calibrated, where `example` has input, or else the prior."""
    probabilities = np.tile(get_prior(config), (count, 1))
    has_input = np.any(list(example.present.values()), axis=0)
    probabilities[example.rows[has_input]] = calibrate_emotions(emotion[has_input], config)
    return probabilities


def _select_ablations(
    conversation: Conversation, example: Example, evidence: Mapping[str, Evidence], explain: bool
) -> list[str]:
    used = _list_modalities(example) | evidence.keys()
    is_recorded = bool(evidence) or any(utterance.media for utterance in conversation.utterances)
    names = [n for n in MODALITIES if n in used and (explain or (is_recorded and n != "text"))]
    return names if len(used) > 1 else []


def _list_modalities(example: Example) -> set[str]:
    return {name for name, flags in example.present.items() if flags.any()}


def _build_empty_scores(config: ModelConfig) -> Scores:
    shapes = (0, len(config.labels)), (0, len(SENTIMENTS)), (0,), (0, 0, len(config.labels))
    return Scores(*(np.zeros(shape, np.float32) for shape in shapes))
