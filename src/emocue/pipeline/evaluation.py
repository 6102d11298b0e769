"""Scoring a model on labelled conversations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from emocue.core import arguments
from emocue.core.conversation import Conversation, Corpus
from emocue.core.errors import InputError
from emocue.core.prediction import Prediction
from emocue.core.progress import Progress, ignore_progress
from emocue.corpora.relabelling import check_label_origin, relabel_corpus
from emocue.evaluation.metrics import Evaluation, score
from emocue.inference.inputs import count_seen
from emocue.infra import cache
from emocue.pipeline.labelled_data import LabelledData, coerce_corpus
from emocue.pipeline.live import LiveSession
from emocue.pipeline.model import Model, coerce_model
from emocue.pipeline.options import PredictOptions
from emocue.pipeline.routing import Router
from emocue.pipeline.stages import Pipeline, PreparedConversation
from emocue.readers.tables import frames


def evaluate(
    model: Model | str | Path | None,
    data: LabelledData,
    *,
    split: str | None = None,
    modalities: str | Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
    live: bool = False,
    store: str | Path | None = None,
    progress: Progress = ignore_progress,
) -> Evaluation:
    """Score a model's predictions against the labels of some data.

    Args:
        model: A model, or what `load` takes.
        data: A corpus, its path, a DataFrame, or conversations.
        split: "train", "dev", "test" or "all". The default is "test" for a corpus or a table that
            has splits, and otherwise "all".
        modalities: The modalities to use; by default, all.
        label_map: The new label for each of some labels, as in `{"frustration": "anger"}`.
        live: Label each turn from the past alone, as `Model.live` does.
        store: The feature store for features that are extracted from media.
        progress: Called with a task's name, the amount done and the total.
    """
    model = coerce_model(model)
    arguments.FUNCTION.check(progress=progress)
    options = PredictOptions(modalities=modalities, store=store or cache.get_directory("features"))
    corpus = relabel_corpus(coerce_corpus(data, label_map), spellings=model.labels.emotions)
    check_label_origin(corpus, is_evaluation=True)
    has_splits = isinstance(data, Corpus | str | PathLike) or frames.is_frame(data)
    conversations = _select_split(corpus, split or (None if has_splits else "all"))
    if not any(u.emotion or u.sentiment for c in conversations for u in c.utterances):
        raise InputError(
            f"{corpus.display_name} has no labelled row to score. "
            """Add an 'emotion' column, or name it with `columns={"emotion": "NAME"}`."""
        )
    pipeline = Pipeline(model.router, options)
    prepared = pipeline.prepare_source(conversations, progress)
    scored = [one for one in prepared.conversations if not one.is_incomplete]
    if live:
        predictions = list(_replay_conversations(pipeline, scored, progress))
    else:
        predictions = pipeline.predict_prepared(scored, progress)
    notes = [f"Not scored: {failure}" for failure in prepared.failures]
    splits = {conversation.split for conversation in conversations}
    scored_split = splits.pop() if len(splits) == 1 else None
    return score(
        predictions,
        model.labels,
        notes=[*notes, *_describe_models(scored)],
        model=", ".join(
            dict.fromkeys(Path(one.route.backend.checkpoint.name).name for one in scored)
        ),
        data=Path(corpus.display_name).name + (f", {scored_split} split" if scored_split else ""),
    )


def _replay_conversations(
    pipeline: Pipeline, prepared: Sequence[PreparedConversation], progress: Progress
) -> Iterator[Prediction]:
    for done, one in enumerate(prepared, 1):
        backend = one.route.backend
        backend.get_runtime(progress)
        session = LiveSession(Router(backend), pipeline.select_modalities(backend))
        yield session.replay(one.model_input)
        progress("Labelling live", done, len(prepared))


def _select_split(corpus: Corpus, split: str | None) -> tuple[Conversation, ...]:
    splits = list(dict.fromkeys(c.split for c in corpus.conversations))
    if split == "all" or (split is None and len(splits) <= 1):
        return corpus.conversations
    if conversations := corpus.split(split or "test"):
        return conversations
    choices = ", ".join(dict.fromkeys([*(name or "train" for name in splits), "all"]))
    raise InputError(
        f"{corpus.display_name} has no '{split or 'test'}' split. Set `split` to one of {choices}."
    )


def _describe_models(prepared: Sequence[PreparedConversation]) -> Iterator[str]:
    """Yield notes on which models were used, and on overlap with their training data."""
    backends = dict.fromkeys(one.route.backend for one in prepared)
    seen_count = 0
    for backend in backends:
        conversations = [one.model_input for one in prepared if one.route.backend is backend]
        seen_count += count_seen(conversations, backend.checkpoint)
        if len(backends) > 1:
            yield (
                f"{len(conversations):,} of {len(prepared):,} conversations were labelled by "
                f"{backend.checkpoint.name}, because of their language."
            )
    if seen_count:
        yield (
            f"The model was trained on {seen_count:,} of these {len(prepared):,} conversations, "
            "so the scores are biased upward."
        )
