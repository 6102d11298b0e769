"""The read stage: any source that `Model.predict` accepts becomes conversations."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from emocue import readers
from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import InputError, SettingsError, warn
from emocue.core.progress import Progress, ignore_progress
from emocue.encoders.feature_files import attach_feature_files
from emocue.pipeline.inputs import expand_path
from emocue.pipeline.options import PredictOptions
from emocue.readers import limits
from emocue.readers.discovery import Call
from emocue.readers.tables import frames

type TurnInput = str | tuple[str | None, str] | Mapping[str, Any] | Utterance
type Source = (
    str | Path | Call | Conversation | Iterable[Conversation] | Iterable[TurnInput] | frames.Frame
)


def read_source(
    source: Source, options: PredictOptions, progress: Progress = ignore_progress
) -> list[Conversation]:
    """Read a source, transcribing or pairing its recordings and attaching its feature files.

    Args:
        source: A path, a DataFrame, conversations, or a list of turns.
        options: The options of the run.
        progress: Receives the progress of transcription and diarization.
    """
    if isinstance(source, str | PathLike | Call):
        calls = [source] if isinstance(source, Call) else expand_path(source)
        conversations = [c for call in calls for c in _read_call(call, options, progress)]
    else:
        conversations = _read_objects(source, options.columns)
        limits.check_utterances(max(map(len, conversations), default=0), "The input")
    if options.media:
        conversations = [_pair_recording(conversations, Path(options.media), options, progress)]
    files = {modality: Path(path) for modality, path in options.features.items()}
    return attach_feature_files(conversations, files)


def build_utterance(speaker: object, text: object, location: str) -> Utterance:
    """Build an utterance from Python values.

    Args:
        speaker: A name or a number. None, NaN and pandas.NA are missing values.
        text: A string or a missing value.
        location: What an error message calls the turn.
    """
    speaker, text = (None if frames.is_missing(value) else value for value in (speaker, text))
    if not (isinstance(text, str | None) and isinstance(speaker, str | Real | None)):
        raise InputError(
            f"{location} has a speaker of type {type(speaker).__name__} and a text of type "
            f"{type(text).__name__}. Give each as a string, the speaker first."
        )
    return Utterance(text or "", None if speaker is None else frames.format_cell(speaker))


def _read_call(call: Call, options: PredictOptions, progress: Progress) -> list[Conversation]:
    if readers.is_recording(call.path):
        from emocue.media.recording import transcribe

        diarization = _select_diarization_options(options)
        return [transcribe(call.path, whisper=options.whisper, progress=progress, **diarization)]
    conversations = readers.read(call.path, columns=options.columns)
    utterances = [u for conversation in conversations for u in conversation.utterances]
    if not call.recording or options.media or any(u.media for u in utterances):
        return conversations
    if len(conversations) == 1 and any(u.start is not None for u in utterances):
        return [_pair_recording(conversations, call.recording, options, progress)]
    warn(
        f"{call} is not one conversation with times, so its words are labelled without "
        f"{call.recording.name}. To have that recording transcribed, name it as an input."
    )
    return conversations


def _pair_recording(
    conversations: Sequence[Conversation], media: Path, options: PredictOptions, progress: Progress
) -> Conversation:
    if len(conversations) != 1:
        raise SettingsError(
            f"`media` pairs {media} with one conversation, but the input has "
            f"{len(conversations)}. Give each conversation's recording in a 'media' column."
        )
    from emocue.media.recording import pair

    return pair(conversations[0], media, progress=progress, **_select_diarization_options(options))


def _select_diarization_options(options: PredictOptions) -> dict[str, Any]:
    rttm = Path(options.rttm) if options.rttm else None
    return {"speakers": options.speakers, "rttm": rttm, "speaker_model": options.speaker_model}


def _read_objects(source: object, columns: Mapping[str, str] | None) -> list[Conversation]:
    if isinstance(source, Conversation):
        return [source]
    if frames.is_frame(source):
        return frames.read_frame(source, columns)
    if isinstance(source, bytes | Mapping) or not isinstance(source, Iterable):
        raise InputError(
            f"Cannot predict on a {type(source).__name__}. Give a path, a DataFrame, or a list of "
            "texts, (speaker, text) pairs or dicts."
        )
    items = list(source)
    if all(isinstance(item, Conversation) for item in items):
        return items
    records = [item for item in items if isinstance(item, Mapping)]
    if any(record.keys() - {"text", "content", "speaker", "role"} for record in records) or (
        records and columns
    ):
        return frames.read_records(
            [_convert_to_record(item, number) for number, item in enumerate(items, 1)], columns
        )
    utterances = tuple(_convert_to_utterance(item, n) for n, item in enumerate(items, 1))
    return [Conversation(frames.DEFAULT_ID, utterances)]


def _convert_to_record(item: object, number: int) -> Mapping[Any, object]:
    if not isinstance(item, Mapping):
        raise InputError(
            f"Item {number} of the list is a {type(item).__name__}, while others are dicts with "
            "further keys. Give every turn as a dict."
        )
    if "text" in item or "content" in item:
        _convert_to_utterance(item, number)  # Validates the types.
    return item


def _convert_to_utterance(item: object, number: int) -> Utterance:
    location = f"Item {number} of the list"
    match item:
        case Utterance():
            return item
        case str():
            return Utterance(item)
        case (speaker, text):
            return build_utterance(speaker, text, location)
        case {"text": text, **rest} | {"content": text, **rest}:
            return build_utterance(rest.get("speaker", rest.get("role")), text, location)
        case _:
            raise InputError(
                f"{location} is a {type(item).__name__} that is not a turn. Give a text, a "
                "(speaker, text) pair, or a dict with 'speaker' and 'text'."
            )
