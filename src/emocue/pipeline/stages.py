"""The prediction pipeline: read, route, extract features, infer, and annotate the rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError, ModelError, warn
from emocue.core.prediction import Prediction, SpeakerShiftTracker, Turn
from emocue.core.progress import Progress, ignore_progress
from emocue.pipeline.backend import Backend
from emocue.pipeline.extraction import extract_features
from emocue.pipeline.options import PredictOptions
from emocue.pipeline.routing import Route, Router, mask_unsupported_text
from emocue.pipeline.sentences import split_turns
from emocue.pipeline.sources import Source, read_source
from emocue.pipeline.validation import check_features, select_modalities

MAX_LISTED_IDS = 20
"""The number of conversation ids in one message. The `language` column marks all of them."""


@dataclass(frozen=True, slots=True)
class PreparedConversation:
    """A conversation that is ready for inference."""

    conversation: Conversation
    """As it was read, and split into sentences if they were requested."""
    model_input: Conversation
    """With extracted features, and without text in an unsupported language."""
    route: Route
    turn_indexes: Sequence[int] | None = None
    """The input turn of each sentence."""

    @property
    def is_incomplete(self) -> bool:
        """Whether some turns get no label because of their language."""
        return bool(self.route.unsupported_rows) and not self.model_input.features


@dataclass(frozen=True, slots=True)
class PreparedInput:
    """The conversations of one input, with a message for those in an unsupported language."""

    conversations: Sequence[PreparedConversation] = ()
    failures: Sequence[str] = ()


class Pipeline:
    """A set of models with the options of one run.

    Args:
        router: The models.
        options: The options, which are validated against the default model.
    """

    def __init__(self, router: Router, options: PredictOptions) -> None:
        self.router, self.options = router, options
        self.modalities = select_modalities(router.default.config, options.modalities)
        check_features(options.features, router.default.config)

    def prepare_source(self, source: Source, progress: Progress = ignore_progress) -> PreparedInput:
        """Run every stage before inference, so that an invalid input raises InputError here.

        Args:
            source: Anything that `Model.predict` accepts.
            progress: Receives the progress of transcription and feature extraction.
        """
        conversations = read_source(source, self.options, progress)
        routes = self._route_conversations(conversations, progress)
        prepared = list(map(self._prepare_text, conversations, routes, strict=True))
        for backend, indexes in _group_by_backend(prepared).items():
            check_features(self.options.features, backend.config)
            extracted = extract_features(
                [prepared[index].model_input for index in indexes],
                backend,
                self.select_modalities(backend),
                self.options.store,
                progress,
            )
            for index, model_input in zip(indexes, extracted, strict=True):
                prepared[index] = replace(prepared[index], model_input=model_input)
        return PreparedInput(prepared, self._report_unsupported(prepared))

    def predict_prepared(
        self, prepared: Sequence[PreparedConversation], progress: Progress = ignore_progress
    ) -> list[Prediction]:
        """Run inference on conversations of any number of inputs, and keep their order."""
        predictions = {}
        for backend, indexes in _group_by_backend(prepared).items():
            outputs = backend.predict_conversations(
                [prepared[index].model_input for index in indexes],
                self.select_modalities(backend),
                self.options.explain,
                progress,
            )
            for index, output in zip(indexes, outputs, strict=True):
                turns = tuple(self._annotate_turns(output.turns, prepared[index]))
                utterances = prepared[index].conversation.utterances
                conversation = replace(output.conversation, utterances=utterances)
                predictions[index] = replace(output, conversation=conversation, turns=turns)
        return [predictions[index] for index in range(len(prepared))]

    def select_modalities(self, backend: Backend) -> tuple[str, ...]:
        """Return the requested modalities that one of the models has."""
        available = select_modalities(backend.config, None)
        if self.options.modalities is None:
            return available
        return tuple(name for name in available if name in self.modalities)

    def _route_conversations(
        self, conversations: Sequence[Conversation], progress: Progress
    ) -> list[Route]:
        """A fallback that cannot be loaded, as when offline, fails only its own conversations."""
        if "text" not in self.modalities:
            return [Route(self.router.default)] * len(conversations)
        routes = self.router.route_conversations(conversations)
        for backend in {route.backend for route in routes} - {self.router.default}:
            try:
                backend.get_runtime(progress)
            except ModelError as error:
                self.router = self.router.exclude_backend(backend, error)
                return self._route_conversations(conversations, progress)
        return routes

    def _prepare_text(self, conversation: Conversation, route: Route) -> PreparedConversation:
        turn_indexes = None
        if self.options.sentences:
            conversation, turn_indexes = split_turns(conversation)
            rows = (row for row, turn in enumerate(turn_indexes) if turn in route.unsupported_rows)
            route = replace(route, unsupported_rows=frozenset(rows))
        model_input = mask_unsupported_text(conversation, route)
        return PreparedConversation(conversation, model_input, route, turn_indexes)

    def _report_unsupported(self, prepared: Sequence[PreparedConversation]) -> list[str]:
        """Return the failures, or raise them if nothing in the input can be labelled."""
        groups = defaultdict(list)
        for one in prepared:
            if one.route.unsupported_rows:
                groups[one.conversation.source, one.route.language, one.is_incomplete].append(one)
        has_labels = not groups or any(
            one.model_input.features or any(u.text.strip() for u in one.model_input.utterances)
            for one in prepared
        )
        failures = []
        for (source, language, is_incomplete), group in groups.items():
            subject = str(source or "The input")
            reason = self.router.describe_unsupported(language)
            if len(group) < len(prepared):
                subject += f" ({_list_ids(group)})"
            if not is_incomplete:
                warn(f"{subject} is labelled without its words in {reason}")
            elif has_labels:
                failures.append(f"{subject} has no labels for its turns in {reason}")
            else:
                failures.append(f"{subject} is in {reason}")
        if failures and not has_labels:
            raise InputError(" ".join(failures))
        return failures

    def _annotate_turns(
        self, turns: Iterable[Turn], prepared: PreparedConversation
    ) -> Iterator[Turn]:
        tracker = SpeakerShiftTracker()
        for row, turn in enumerate(turns):
            language, model = get_route_columns(self.router, prepared.route, turn)
            yield replace(
                turn,
                utterance=prepared.conversation.utterances[row],
                speaker_shift=tracker.update_shift(turn),
                language=language,
                model=model,
                turn=prepared.turn_indexes[row] if prepared.turn_indexes else None,
            )


def get_route_columns(router: Router, route: Route, turn: Turn) -> tuple[str | None, str | None]:
    """Return a turn's `language` and `model`, which are set only if the language had an effect."""
    language = route.language if router.is_automatic or route.unsupported_rows else None
    return language, route.backend.checkpoint.name if router.is_automatic and turn.emotion else None


def _group_by_backend(prepared: Iterable[PreparedConversation]) -> dict[Backend, list[int]]:
    indexes = defaultdict(list)
    for index, one in enumerate(prepared):
        indexes[one.route.backend].append(index)
    return indexes


def _list_ids(group: Sequence[PreparedConversation]) -> str:
    ids = ", ".join(one.conversation.id for one in group[:MAX_LISTED_IDS])
    rest = f" and {len(group) - MAX_LISTED_IDS:,} more" if len(group) > MAX_LISTED_IDS else ""
    return f"conversation{'s' if len(group) > 1 else ''} {ids}{rest}"
