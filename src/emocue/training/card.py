"""The card that a trained model starts with."""

from collections.abc import Sequence

from emocue.core.conversation import Conversation
from emocue.inference.checkpoint import Epoch
from emocue.inference.config import ModelConfig


def render_card(
    config: ModelConfig,
    corpus: str,
    train: Sequence[Conversation],
    dev: Sequence[Conversation],
    best: Epoch,
) -> str:
    """Render a model's README.md.

    Args:
        config: The model's configuration.
        corpus: The name of the training data.
        train: The training conversations.
        dev: The dev conversations; empty after cross-validation.
        best: The selected epoch's figures.
    """
    settings = config.settings
    origin = f"adapted from {' and '.join(settings.start)}" if settings.start else "from scratch"
    inputs = ", ".join(
        f"{name} ({m.encoder.name if m.encoder else 'precomputed'}, {m.width} wide)"
        for name, m in config.modalities.items()
    )
    fused = ", ".join(
        f"{c.encoder} (weight {c.weight:g})" for c in config.fusion.classifiers.values()
    )
    return f"""\
# An emocue model trained on {corpus}

Use it with `emocue predict FILE --model DIRECTORY` or `emocue.load(DIRECTORY)`.

| | |
|---|---|
| Network | {settings.network}, {origin} |
| Inputs | {inputs} |
| Fused classifiers | {fused or "none"} |
| Emotions | {", ".join(config.labels)} |
| Languages | {", ".join(config.languages) or "not known"} |
| Train | {_describe_size(train)} |
| Dev | {_describe_size(dev) if dev else "Cross-validation on the training data"} |
| Checkpoint | Epoch {best["epoch"]}, the {settings.keep_epoch} one; seed {settings.seed} |
| Dev weighted F1 | Emotion {best["dev_emotion"]:.1f}, sentiment {best["dev_sentiment"]:.1f} |

The dev figures selected the weights, so they are biased upward. Measure the model on other
conversations with `emocue evaluate`.
A label says how a turn comes across, not what a person feels.
"""


def _describe_size(conversations: Sequence[Conversation]) -> str:
    return f"{sum(map(len, conversations)):,} utterances in {len(conversations):,} conversations"
