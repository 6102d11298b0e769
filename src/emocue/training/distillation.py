"""The soft targets for distillation: the teacher models' probabilities."""

from collections.abc import Iterator, Sequence

import numpy as np

from emocue.core.conversation import Conversation
from emocue.core.errors import SettingsError
from emocue.core.progress import Progress
from emocue.inference.batching import Floats
from emocue.infra import cache
from emocue.pipeline.model import Model, load
from emocue.training.frozen import serialize_text


def compute_soft_targets(
    teachers: Sequence[str],
    conversations: Sequence[Conversation],
    emotions: Sequence[str],
    progress: Progress,
) -> list[Floats]:
    """Return the teachers' mean probabilities for each conversation: [utterances, emotions].

    Args:
        teachers: The name or directory of each teacher.
        conversations: The conversations to label.
        emotions: The student's classes, which each teacher must have in the same order.
        progress: Called with a task's name, the amount done and the total.
    """
    probabilities = []
    for name in teachers:
        teacher = load(name)
        if teacher.labels.emotions != tuple(emotions):
            raise SettingsError(
                f"The teacher '{name}' has the emotions {', '.join(teacher.labels.emotions)}, "
                f"but the data has {', '.join(emotions)}. They must be the same."
            )
        probabilities.append(_predict_probabilities(teacher, conversations, progress))
    return np.split(np.mean(probabilities, axis=0), np.cumsum([len(c) for c in conversations])[:-1])


def _predict_probabilities(
    teacher: Model, conversations: Sequence[Conversation], progress: Progress
) -> Floats:
    """The result is cached, since a large teacher can take longer than the training run."""

    def iterate_cache_key() -> Iterator[bytes]:
        yield teacher.checkpoint.compute_digest().encode()
        for conversation in conversations:
            yield serialize_text(conversation)
            for features in conversation.features.values():
                yield features.values.tobytes() + features.present.tobytes()

    def run_teacher() -> Floats:
        emotions, rows = teacher.labels.emotions, []
        for prediction in teacher.predict_conversations(conversations, progress=progress):
            rows += [[turn.probabilities.get(e, 0) for e in emotions] for turn in prediction.turns]
        return np.array(rows, dtype=np.float32)

    return cache.get_or_compute("teachers", iterate_cache_key(), run_teacher)
