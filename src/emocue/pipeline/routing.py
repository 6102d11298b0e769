"""Selecting a model for each conversation by its language."""

import logging
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from emocue.core.conversation import Conversation
from emocue.core.errors import ModelError
from emocue.infra.fingerprints import fingerprint_path
from emocue.pipeline.backend import Backend
from emocue.text.language import Language, detect_language, detect_languages, get_language_name

logger = logging.getLogger(__name__)

MAX_LISTED_LANGUAGES = 8
"""The number of supported languages that a message names."""


@dataclass(frozen=True, slots=True)
class Route:
    """The model that labels one conversation."""

    backend: Backend
    language: str | None = None
    """The language that decided the route, if one was detected."""
    is_certain: bool = False
    """Whether `language` was detected with certainty."""
    unsupported_rows: frozenset[int] = frozenset()
    """The utterances in a language that the model does not read."""


class Router:
    """Sends each conversation to the first model that reads all of its languages.

    Args:
        default: The first model, which also gets conversations of unknown language.
        fallbacks: Further models in order of preference, as backends or as directories that are
            read on first use. If it is None, the user named the model, and rows do not repeat it.
    """

    def __init__(self, default: Backend, fallbacks: Sequence[Backend | Path] | None = None) -> None:
        self.default = default
        self.is_automatic = fallbacks is not None
        self._fallbacks = tuple(fallbacks or ())
        self._loaded: dict[Path, Backend] = {}
        self._load_errors: dict[Backend, str] = {}

    def iterate_backends(self) -> Iterator[Backend]:
        """Yield the models in order of preference, reading each only when it is reached."""
        yield self.default
        for fallback in self._fallbacks:
            if isinstance(fallback, Path) and fallback not in self._loaded:
                backend = Backend.from_directory(fallback, self.default.runtime_name)
                self._loaded.setdefault(fallback, backend)
            yield self._loaded[fallback] if isinstance(fallback, Path) else fallback

    def exclude_backend(self, backend: Backend, error: ModelError) -> Router:
        """Return a router that skips `backend`, and reports `error` for its languages."""
        router = copy(self)
        router._load_errors = {**self._load_errors, backend: str(error)}
        return router

    def compute_fingerprint(self) -> str:
        """Return a key that differs between routers that could predict differently."""
        keys = [
            fingerprint_path(one) if isinstance(one, Path) else one.checkpoint.compute_digest()
            for one in (self.default, *self._fallbacks)
        ]
        return repr((keys, self.is_automatic, self.default.runtime_name))

    def route_conversations(self, conversations: Sequence[Conversation]) -> list[Route]:
        """Return the route of each conversation of one input.

        Conversations that are too short to decide alone are also classified together.
        """
        config = self.default.config
        if not config.text_encoder or not (config.languages or self.is_automatic):
            return [Route(self.default)] * len(conversations)
        detected = [_detect_conversation_languages(c) for c in conversations]
        uncertain = [i for i, own in enumerate(detected) if not any(x.is_certain for x in own)]
        suspected = [
            i
            for i in uncertain
            if not all(_supports_language(self.default, x) for x in detected[i])
        ]
        if suspected and len(uncertain) > 1:
            code = detect_language(u.text for i in uncertain for u in conversations[i].utterances)
            for i in suspected if code else ():
                if all(own.code == code or not own.is_likely for own in detected[i]):
                    detected[i] = [_assign_language(conversations[i], str(code))]
        routes = list(map(self._select_route, detected))
        for conversation, route in zip(conversations, routes, strict=True):
            name = route.backend.checkpoint.name
            logger.debug("%s: language %s, model %s", conversation.id, route.language, name)
        return routes

    def describe_unsupported(self, code: str | None) -> str:
        """Return the end of a message about a language that no model reads, from its name on."""
        codes = dict.fromkeys(c for one in self.iterate_backends() for c in one.config.languages)
        supported = ", ".join(map(get_language_name, islice(codes, MAX_LISTED_LANGUAGES)))
        if len(codes) > MAX_LISTED_LANGUAGES:
            supported += f" and {len(codes) - MAX_LISTED_LANGUAGES} more"
        name = get_language_name(code or "another language")
        for backend, error in self._load_errors.items():
            if code in backend.config.languages:
                return f"{name}, whose model {backend.checkpoint.name} cannot be loaded. {error}"
        if self.is_automatic:
            return (
                f"{name}, which no model reads (they read {supported}). Train a model on labelled "
                f"conversations in {name} with emocue train, and select it with `model`."
            )
        return (
            f"{name}, and this model reads only {supported}. Omit `model` to select a bundled "
            f"model by language, or train one on conversations in {name} with emocue train."
        )

    def _select_route(self, languages: Sequence[Language]) -> Route:
        likely = [language for language in languages if language.is_likely]
        best, most_rows = self.default, -1
        for backend in self.iterate_backends():
            if backend in self._load_errors:
                continue
            supported = [language for language in likely if _supports_language(backend, language)]
            if (row_count := sum(len(language.rows) for language in supported)) > most_rows:
                best, most_rows = backend, row_count
            if len(supported) == len(likely):
                break
        if unsupported := [x for x in likely if x.is_certain and not _supports_language(best, x)]:
            rows = frozenset[int]().union(*(language.rows for language in unsupported))
            return Route(best, unsupported[0].code, True, rows)
        # In a mixture, the deciding language is the one that the default model does not read.
        candidates = (language for language in languages if _supports_language(best, language))
        deciding = min(candidates, key=lambda x: _supports_language(self.default, x), default=None)
        return Route(best, deciding.code, deciding.is_certain) if deciding else Route(best)


def mask_unsupported_text(conversation: Conversation, route: Route) -> Conversation:
    """Return the conversation without the text that the route's model cannot read."""
    if not route.unsupported_rows:
        return conversation
    utterances = (
        replace(utterance, text="") if row in route.unsupported_rows else utterance
        for row, utterance in enumerate(conversation.utterances)
    )
    return replace(conversation, utterances=tuple(utterances))


def _supports_language(backend: Backend, language: Language) -> bool:
    """A model that lists no languages accepts any."""
    return not backend.config.languages or language.code in backend.config.languages


def _detect_conversation_languages(conversation: Conversation) -> list[Language]:
    """Speech recognition's language overrides the text's, unless the text mixes it with others."""
    if "text" in conversation.features:
        return []
    languages = detect_languages(conversation.utterances)
    code = conversation.language
    if code and not (len(languages) > 1 and any(one.code == code for one in languages)):
        return [_assign_language(conversation, code)]
    return languages


def _assign_language(conversation: Conversation, code: str) -> Language:
    return Language(code, frozenset(range(len(conversation))), is_likely=True, is_certain=True)
