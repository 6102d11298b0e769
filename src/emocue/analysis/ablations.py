"""Which modality decided a label, from the ablations in `Turn.without`."""

from collections.abc import Mapping

from emocue.core.prediction import Turn

NONVERBAL_MODALITIES = ("audio", "visual")


def get_top_emotion(probabilities: Mapping[str, float]) -> str:
    """Return the emotion with the highest of `probabilities`."""
    return max(probabilities, key=probabilities.__getitem__)


def find_label_changes(turn: Turn) -> dict[str, str]:
    """Return the label of `turn` under each ablation that changes it."""
    if not turn.without:
        return {}
    labels = {name: get_top_emotion(values) for name, values in turn.without.items()}
    # A model whose main task is sentiment can select a label that is not its top emotion.
    unchanged = (turn.emotion, turn.probabilities and get_top_emotion(turn.probabilities))
    return {name: label for name, label in labels.items() if label not in unchanged}


def find_deciding_modalities(turn: Turn) -> list[str]:
    """Return the nonverbal modalities without which `turn` would have another label."""
    changes = find_label_changes(turn)
    return [name for name in NONVERBAL_MODALITIES if name in changes]
