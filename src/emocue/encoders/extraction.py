"""Feature rows for the voice and the face, from the media that utterances refer to."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from emocue.core.conversation import Clip, Conversation, Features
from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import InputError, warn
from emocue.core.progress import Progress, ignore_progress
from emocue.encoders.audio_slicing import split_samples
from emocue.encoders.base import Encoder, stack_features
from emocue.encoders.chunks import fill_clip_ends, get_clip_span
from emocue.encoders.registry import create_encoder
from emocue.encoders.runner import EncoderRunner
from emocue.encoders.store import open_store
from emocue.inference.config import ModelConfig
from emocue.infra.cluster import connect_workers
from emocue.media.video import list_track_modalities
from emocue.speech.samples import Samples
from emocue.vision.openface import find_openface_file

MEDIA_MODALITIES = ("audio", "visual")
_AUDIO_SUFFIXES = {".aac", ".aiff", ".flac", ".m4a", ".mp3", ".opus", ".sph", ".wav"}
_MAX_PATHS_PER_FAULT = 10
_OPENFACE = EncoderSpec(name="openface")


def extract(
    conversations: Sequence[Conversation],
    specs: Mapping[str, EncoderSpec],
    *,
    store: Path | None = None,
    ray: str | None = None,
    progress: Progress = ignore_progress,
) -> list[Conversation]:
    """Fill `features` from each utterance's media, in the conversations that lack the modality.

    A modality that no utterance has is left out. One warning lists the faulty media.

    Args:
        conversations: Conversations whose utterances may have `media`.
        specs: The encoder of "audio", of "visual", or of both.
        store: The directory of a feature store, whose rows are reused and added to.
        ray: The address of a Ray cluster to encode on.
        progress: Called with a task's name, the clips done and their total.

    Raises:
        InputError: If no media file can be read.
    """
    encoders = [create_encoder(name, specs[name]) for name in MEDIA_MODALITIES if name in specs]
    return _run_encoders(conversations, encoders, store, ray, progress)


def extract_model_features(
    conversations: Sequence[Conversation],
    config: ModelConfig,
    modalities: Collection[str] = MEDIA_MODALITIES,
    *,
    export_directory: Path | None = None,
    store: Path | None = None,
    ray: str | None = None,
    progress: Progress = ignore_progress,
) -> list[Conversation]:
    """Run `extract` with a model's encoders.

    Precomputed features take precedence over a classifier, also those in a companion file.

    Args:
        conversations: See `extract`, as for `store`, `ray` and `progress`.
        config: The model's configuration.
        modalities: Those to extract, of the ones that the model has.
        export_directory: The export that the model was loaded from, which holds its encoders.
    """
    encoders = []
    for modality, spec in config.media_encoders.items():
        if modality in modalities:
            network_input = config.modalities.get(modality)
            if network_input and network_input.encoder == _OPENFACE != spec:
                encoders.append(create_encoder(modality, _OPENFACE))
            encoders.append(create_encoder(modality, spec, export_directory))
    return _run_encoders(conversations, encoders, store, ray, progress)


def encode_samples(
    samples: Samples, config: ModelConfig, export_directory: Path | None = None
) -> dict[str, Features]:
    """Return the features of one utterance, by modality: none if it is silent or too short.

    Args:
        samples: The utterance's mono 16 kHz audio.
        config: The configuration of the model whose audio encoder to use.
        export_directory: The export that the model was loaded from.
    """
    if (spec := config.media_encoders.get("audio")) is None:
        return {}
    encoder = create_encoder("audio", spec, export_directory)
    chunks = split_samples(samples)
    inputs = map(encoder.preprocess, chunks) if encoder.preprocess else chunks
    summaries = list(filter(None, map(encoder.encode, inputs)))
    if not summaries:
        return {}
    return {
        "audio": Features(
            encoder.combine(summaries)[None], np.ones(1, bool), encoder.columns, spec.name
        )
    }


def find_available_modalities(conversations: Iterable[Conversation]) -> tuple[str, ...]:
    """Return the modalities that the media of `conversations` have a track or OpenFace CSV for."""
    paths = dict.fromkeys(u.media.path for c in conversations for u in c.utterances if u.media)
    found: set[str] = set()
    errors = []
    for path in paths:
        if find_openface_file(path):
            found.add("visual")
        if "audio" not in found or path.suffix.lower() not in _AUDIO_SUFFIXES:
            try:
                found.update(list_track_modalities(path))
            except InputError as error:
                errors.append(error)
        if len(found) == len(MEDIA_MODALITIES):
            break
    if errors and not found:
        raise _merge_errors(errors)
    return tuple(modality for modality in MEDIA_MODALITIES if modality in found)


def _run_encoders(
    conversations: Sequence[Conversation],
    encoders: Sequence[Encoder],
    store: Path | None,
    ray: str | None,
    progress: Progress,
) -> list[Conversation]:
    """Run each of `encoders` on the conversations that still lack its modality."""
    results = list(conversations)
    if not encoders or not any(u.media for c in results for u in c.utterances):
        return results
    with (
        connect_workers(ray) as workers,
        nullcontext() if store is None else open_store(store) as opened_store,
    ):
        runners = [EncoderRunner(encoder, opened_store, progress) for encoder in encoders]
        for encoder, runner in zip(encoders, runners, strict=True):
            indices = [i for i, c in enumerate(results) if _needs_encoder(c, encoder)]
            clips = _collect_clips([results[i] for i in indices], encoder)
            if ray:
                runner.run_on_workers(filter(None, clips), workers)
            else:
                runner.run_locally(filter(None, clips))
            rows = [runner.outcomes[clip].row if clip else None for clip in clips]
            if width := next((len(row) for row in rows if row is not None), None):
                lengths = [len(results[i]) for i in indices]
                stacked = stack_features(rows, lengths, width, encoder.columns, encoder.spec.name)
                for i, features in zip(indices, stacked, strict=True):
                    merged = {**results[i].features, encoder.modality: features}
                    results[i] = replace(results[i], features=merged)
    _check_any_readable(runners)
    _warn_of_faults(runners)
    return results


def _needs_encoder(conversation: Conversation, encoder: Encoder) -> bool:
    if encoder.modality in conversation.features:
        return False
    paths = {u.media.path for u in conversation.utterances if u.media}
    return encoder.input_type != "action_units" or any(map(find_openface_file, paths))


def _collect_clips(conversations: Sequence[Conversation], encoder: Encoder) -> list[Clip | None]:
    """Return each utterance's clip, in the file that holds the input of `encoder`."""
    clips = fill_clip_ends([u.media for c in conversations for u in c.utterances])
    if encoder.input_type != "action_units":
        return clips
    files = {path: find_openface_file(path) for path in {clip.path for clip in clips if clip}}
    return [
        Clip(path, clip.start, clip.end) if clip and (path := files[clip.path]) else None
        for clip in clips
    ]


def _check_any_readable(runners: Sequence[EncoderRunner]) -> None:
    errors = {path: error for runner in runners for path, error in runner.errors.items()}
    if errors and not any(
        outcome.row is not None or clip.path not in errors
        for runner in runners
        for clip, outcome in runner.outcomes.items()
    ):
        raise _merge_errors(list(errors.values()))


def _merge_errors(errors: Sequence[InputError]) -> InputError:
    if len(errors) == 1:
        return errors[0]
    return InputError(f"None of the {len(errors)} media files can be read. The first, {errors[0]}")


def _warn_of_faults(runners: Sequence[EncoderRunner]) -> None:
    paths_by_fault: dict[str, dict[Path, None]] = defaultdict(dict)
    for runner in runners:
        for clip, outcome in runner.outcomes.items():
            if fault := _check_times(clip) or outcome.fault:
                paths_by_fault[fault][clip.path] = None
    lines = ["Some media could not be measured in full, so their utterances use what they have."]
    for fault, paths in paths_by_fault.items():
        names = ", ".join(map(str, islice(paths, _MAX_PATHS_PER_FAULT)))
        omitted_count = len(paths) - _MAX_PATHS_PER_FAULT
        lines.append(f"  {fault}: {names}" + f" and {omitted_count} more" * (omitted_count > 0))
    if paths_by_fault:
        warn("\n".join(lines))


def _check_times(clip: Clip) -> str | None:
    start, end = get_clip_span(clip)
    if (clip.start or 0) < 0 or end < 0:
        return "negative times"
    return "times that run backwards" if end < start else None
