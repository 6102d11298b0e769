"""The sets of conversations on which a study scores each run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from emocue.core.conversation import Conversation, Corpus
from emocue.core.errors import EmocueError, InputError, warn
from emocue.corpora import load_corpus
from emocue.studies.digests import compute_key, hash_conversations
from emocue.studies.folds import Fold
from emocue.studies.study import ExtraEvaluation, Study
from emocue.text.augmentation import apply_style


@dataclass(frozen=True, slots=True)
class EvaluationSet:
    conversations: tuple[Conversation, ...]
    modalities: tuple[str, ...] | None
    key: str
    """Its scores are stored under this digest of its content."""

    @classmethod
    def from_conversations(
        cls, conversations: Sequence[Conversation], modalities: tuple[str, ...] | None = None
    ) -> EvaluationSet:
        """Build the set of `conversations`, scored with at most `modalities`."""
        key = compute_key(hash_conversations(conversations), sorted(modalities or ()))
        return cls(tuple(conversations), modalities, key)


def build_evaluation_sets(
    study: Study, corpus: Corpus, fold: Fold | None
) -> dict[str, EvaluationSet]:
    """Return test and the extra evaluations, by name. Each run adds its own dev split.

    Args:
        study: Names the evaluations.
        corpus: The study's data, with its original splits.
        fold: In cross-validation, the fold that serves as test.
    """
    sets, test = {}, (fold.assign_splits(corpus) if fold else corpus).test
    if fold or (not study.dev_only and _has_labels(test)):
        sets["test"] = EvaluationSet.from_conversations(test)
    elif not study.dev_only:
        warn(
            f"{corpus.name} has no labelled test split, so the study scores dev alone. "
            "To score every conversation, cross-validate with `folds=5`."
        )
    for name, extra in study.evaluations.items():
        try:
            sets[name] = _build_extra_set(extra, corpus, fold, "test" if "test" in sets else "dev")
        except EmocueError as error:
            raise type(error)(f"Evaluation '{name}': {error}") from error
    return sets


def _build_extra_set(
    extra: ExtraEvaluation, corpus: Corpus, fold: Fold | None, default_split: str
) -> EvaluationSet:
    if extra.data:
        corpus = load_corpus(
            extra.data, features=extra.features, columns=extra.columns, layout=extra.layout
        )
    elif extra.features:
        from emocue.readers.features import attach_features

        corpus = replace(
            corpus, conversations=tuple(attach_features(corpus.conversations, extra.features))
        )
    if fold and not extra.data:
        corpus = fold.assign_splits(corpus)

    split = extra.split or default_split
    undivided = extra.data and not extra.split and len({c.split for c in corpus.conversations}) == 1
    conversations = corpus.conversations if undivided else corpus.split(split)
    if not _has_labels(conversations):
        raise InputError(f"{corpus.name} has no labelled {split} split. Name another 'split'.")
    if extra.style:
        if any("text" in conversation.features for conversation in conversations):
            raise InputError(
                "a style changes words, but this text comes as precomputed features. "
                "Leave out the style or those features."
            )
        conversations = tuple(apply_style(one, extra.style) for one in conversations)
    return EvaluationSet.from_conversations(conversations, extra.modalities)


def _has_labels(conversations: Sequence[Conversation]) -> bool:
    return any(u.emotion or u.sentiment for c in conversations for u in c.utterances)
