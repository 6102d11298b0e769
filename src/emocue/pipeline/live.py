"""A conversation that is labelled turn by turn, from its past alone."""

import sys
import time
from collections import deque
from collections.abc import Buffer, Collection, Iterable, Mapping
from dataclasses import asdict, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from emocue.core import arguments
from emocue.core.conversation import Clip, Conversation, Features, Utterance
from emocue.core.errors import InputError, warn
from emocue.core.prediction import Prediction, SpeakerShiftTracker, Turn
from emocue.pipeline.extraction import extract_features
from emocue.pipeline.options import AudioOptions
from emocue.pipeline.routing import Route, Router, mask_unsupported_text
from emocue.pipeline.sources import build_utterance
from emocue.pipeline.stages import get_route_columns
from emocue.pipeline.validation import check_features, check_modalities, select_modalities

if TYPE_CHECKING:
    from emocue.media.streaming import StreamTranscriber
    from emocue.speech.streaming import StreamUtterance

MAX_CONTEXT_TURNS = 24
"""The number of earlier turns that a new turn is labelled with."""
MAX_CONTEXT_CHARACTERS = 480
"""The total text of those turns."""
_CONVERSATION_ID = "live"


class LiveSession:
    """Labels each turn as the last row of a bounded window, so the cost of a turn is constant.

    Args:
        router: The models. Once a language is certain and needs a model other than the default,
            the session keeps that model.
        modalities: The modalities to use; by default, all.
        audio_options: The format of the audio for `push_audio`, and how it is transcribed.
    """

    def __init__(
        self,
        router: Router,
        modalities: Collection[str] | None = None,
        audio_options: AudioOptions | None = None,
    ) -> None:
        self._audio_options = audio_options or AudioOptions()
        self._transcriber: StreamTranscriber | None = None
        self._reported_languages: set[str | None] = set()
        self._router, self._requested_modalities = router, modalities
        self._settled_route: Route | None = None
        self._context: deque[Conversation] = deque(maxlen=MAX_CONTEXT_TURNS)
        """One conversation for each earlier turn, as the model received it."""
        self._transcript: deque[Utterance] = deque(maxlen=MAX_CONTEXT_TURNS)
        """The earlier turns for language identification, including unsupported text."""
        self._turn_count = 0
        self._last_sentiment: str | None = None
        self._speaker_shifts = SpeakerShiftTracker()

    def push(
        self,
        text: str = "",
        speaker: str | None = None,
        *,
        audio: str | Path | None = None,
        features: Mapping[str, ArrayLike] | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Turn:
        """Label the next turn. A turn that raises an error leaves the session unchanged.

        Args:
            text: The turn's words.
            speaker: The speaker's name.
            audio: The path of the turn's clip.
            features: One row of precomputed features for each of some modalities.
            start: The turn's start in seconds.
            end: Its end in seconds.
        """
        arguments.ROWS.check_optional(features=features)
        arguments.PATH.check_optional(audio=audio)
        utterance = replace(
            build_utterance(speaker, text, "The turn"),
            start=_validate_seconds("start", start),
            end=_validate_seconds("end", end),
            media=Clip(Path(audio).expanduser()) if audio else None,
        )
        route = self._select_route(utterance)
        config, modalities = route.backend.config, self._select_modalities(route)
        check_features(features or {}, config)
        rows = {name: _convert_to_row(name, row) for name, row in (features or {}).items()}
        turn = Conversation(_CONVERSATION_ID, (utterance,), features=rows)
        if audio:
            [turn] = extract_features([turn], route.backend, modalities)
        if route.unsupported_rows and not turn.features:
            raise InputError(f"The turn is in {self._router.describe_unsupported(route.language)}")
        if utterance.text.strip():
            check_modalities([turn], config, modalities)
        return self._label_turn(turn, route)

    def push_audio(self, chunk: Buffer | ArrayLike) -> list[Turn]:
        """Add audio, and label each utterance that has ended, from its words and its voice.

        The audio is not stored. If processing falls behind, a warning says so and none is dropped.

        Args:
            chunk: Interleaved 16-bit little-endian PCM bytes, split anywhere; or an array of
                [samples] or [samples, channels], as int16, int32, or floats from -1 to 1.
        """
        return self._label_speech(self._get_transcriber().push_audio(chunk))

    def finish_audio(self) -> list[Turn]:
        """End the audio, and label its remaining utterances."""
        return self._label_speech(self._transcriber.finish_audio()) if self._transcriber else []

    def warm_audio(self) -> None:
        """Load the speech models now, so that the first utterance is not delayed."""
        self._get_transcriber()

    def replay(self, conversation: Conversation) -> Prediction:
        """Label each turn of a conversation that has its features, with the default model."""
        route = Route(self._router.default)
        turns = (
            self._label_turn(conversation.slice_rows(slice(row, row + 1)), route)
            for row in range(len(conversation))
        )
        return Prediction(conversation, tuple(turns), tuple(route.backend.config.labels))

    def _get_transcriber(self) -> StreamTranscriber:
        if self._transcriber is None:
            from emocue.media.streaming import StreamTranscriber

            self._transcriber = StreamTranscriber(**asdict(self._audio_options))
        return self._transcriber

    def _label_speech(self, utterances: Iterable[StreamUtterance]) -> list[Turn]:
        from emocue.encoders.extraction import encode_samples

        answers, start_time = [], time.monotonic()
        for speech in utterances:
            route = self._select_route(speech.utterance, speech.language)
            if route.unsupported_rows and route.language not in self._reported_languages:
                self._reported_languages.add(route.language)
                reason = self._router.describe_unsupported(route.language)
                warn(f"The audio is labelled without its words in {reason}")
            backend = route.backend
            features = encode_samples(speech.samples, backend.config, backend.export_directory)
            turn = Conversation(_CONVERSATION_ID, (speech.utterance,), features=features)
            answers.append(self._label_turn(turn, route))
        self._get_transcriber().lag_seconds += time.monotonic() - start_time
        return answers

    def _select_modalities(self, route: Route) -> tuple[str, ...]:
        return select_modalities(route.backend.config, self._requested_modalities)

    def _select_route(self, utterance: Utterance, spoken_language: str | None = None) -> Route:
        """Return the route of a new turn. Its `unsupported_rows` refer to that turn alone."""
        utterances = (*self._transcript, utterance)
        recent = Conversation(_CONVERSATION_ID, utterances, language=spoken_language)
        [route] = self._router.route_conversations([recent])
        if len(self._transcript) in route.unsupported_rows:
            return replace(route, unsupported_rows=frozenset([0]))
        if self._settled_route and route.backend is self._router.default:
            return self._settled_route
        return replace(route, unsupported_rows=frozenset())

    def _label_turn(self, turn: Conversation, route: Route) -> Turn:
        model_input = mask_unsupported_text(turn, route)
        window = self._build_window(model_input, route)
        [prediction] = route.backend.predict_conversations([window], self._select_modalities(route))
        answer = prediction.turns[-1]
        language, model = get_route_columns(self._router, route, answer)
        # Shifts compare with the earlier answers, not with what those turns would get now.
        has_previous = answer.sentiment and self._last_sentiment
        answer = replace(
            answer,
            conversation=turn.id,
            index=self._turn_count,
            utterance=turn.utterances[0],
            shift=answer.sentiment != self._last_sentiment if has_previous else None,
            speaker_shift=self._speaker_shifts.update_shift(answer),
            language=language,
            model=model,
        )
        self._turn_count += 1
        if route.is_certain and not route.unsupported_rows:
            self._settled_route = None if route.backend is self._router.default else route
        if answer.sentiment:
            self._last_sentiment = answer.sentiment
            self._transcript.append(_truncate_text(answer.utterance))
            truncated = _truncate_text(model_input.utterances[0])
            self._context.append(replace(model_input, utterances=(truncated,)))
        return answer

    def _build_window(self, turn: Conversation, route: Route) -> Conversation:
        turns, remaining_characters = [turn], MAX_CONTEXT_CHARACTERS
        config = route.backend.config
        for earlier in reversed(self._context):
            if config.text_encoder:
                remaining_characters -= len(earlier.utterances[0].text)
            if remaining_characters >= 0:
                turns.insert(0, earlier)
            # A classifier compares a turn with the speaker's others, so it gets the older ones too.
            elif rows := {
                name: features
                for name, features in earlier.features.items()
                if config.is_classifier_input(name, features)
            }:
                wordless = replace(earlier.utterances[0], text="")
                turns.insert(0, replace(earlier, utterances=(wordless,), features=rows))
        newest = {name: rows for one in turns for name, rows in one.features.items()}
        features = {name: _stack_rows(name, rows, turns) for name, rows in newest.items()}
        utterances = tuple(replace(one.utterances[0], media=None) for one in turns)
        return Conversation(turn.id, utterances, features=features)


def _stack_rows(name: str, newest: Features, turns: Collection[Conversation]) -> Features:
    """Concatenate one modality. A row from another encoder than the newest counts as absent."""
    absent = Features(np.zeros_like(newest.values), np.zeros(1, dtype=bool))
    rows = [one.features.get(name, absent) for one in turns]
    rows = [row if row.encoder == newest.encoder else absent for row in rows]
    if len({row.values.shape for row in rows}) > 1:
        raise InputError(f"The {name} features are not as wide as those of earlier turns.")
    return replace(
        newest,
        values=np.concatenate([row.values for row in rows]),
        present=np.concatenate([row.present for row in rows]),
    )


def _truncate_text(utterance: Utterance) -> Utterance:
    return replace(utterance, text=utterance.text.strip()[-MAX_CONTEXT_CHARACTERS:])


def _validate_seconds(name: str, seconds: float | None) -> float | None:
    """NaN is an unknown time. Neither it nor infinity can be written as JSON."""
    if seconds is None or seconds != seconds:
        return None
    if not (isinstance(seconds, Real) and abs(seconds) <= sys.float_info.max):
        raise InputError(f"The turn's {name} must be a finite number of seconds.")
    return float(seconds)


def _convert_to_row(name: str, row: ArrayLike) -> Features:
    try:
        values = np.array(row, dtype=np.float32).reshape(1, -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} features must be one row of numbers.") from error
    values[np.isinf(values)] = np.nan
    return Features(values, np.array([np.isfinite(values).any()]))
