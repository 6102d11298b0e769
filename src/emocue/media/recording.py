"""From a recording to a conversation, with a transcript or without one."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.core.errors import InputError, SettingsError, require_extra, warn
from emocue.core.progress import Progress, ignore_progress
from emocue.infra.cpu import count_usable_cores
from emocue.media.audio import probe_audio, read_blocks
from emocue.media.channels import ChannelSelection, select_channels
from emocue.media.rttm import read_turns
from emocue.speech.diarization import (
    ReadSpans,
    assign_spans_by_voice,
    assign_words_by_voice,
    name_speakers,
)
from emocue.speech.spans import Span, Word, fill_end_times, slice_spans
from emocue.speech.speaker_embedding import SpeakerEncoder
from emocue.speech.transcription import Transcriber, build_utterances, warn_about_transcripts
from emocue.speech.turns import assign_spans_by_turns, assign_words_by_turns
from emocue.speech.whisper import DEFAULT_WHISPER

MIN_OWN_CHANNEL_SHARE = 0.65
"""A transcript's speaker has a channel if it holds this share of the speech in their turns."""
_MIN_CLIP_SECONDS = 0.2
"""Alignment may give a word no duration, and the voice encoder needs some."""
_MAX_WORKER_COUNT = 4
_SECONDS_PER_WORKER = 20.0
"""Parallel batches use cores better than parallel operators do, if there is speech for each."""


def transcribe(
    path: str | Path,
    *,
    whisper: str | None = None,
    speakers: int | None = None,
    rttm: Path | None = None,
    speaker_model: str | Path | None = None,
    progress: Progress = ignore_progress,
) -> Conversation:
    """Return a recording's utterances, each with its words, times, speaker and clip.

    Speech in which no word is recognized gives an utterance with empty text. The conversation's
    `language` is the spoken language, or None if that is unclear.

    Args:
        path: An audio or video file.
        whisper: A Whisper size, directory or hub id. The default is multilingual.
        speakers: The number of speakers, or None to estimate it.
        rttm: An RTTM file that names the speakers.
        speaker_model: An ONNX speaker model to use in place of the bundled one.
        progress: Receives the seconds transcribed.
    """
    path = Path(path)
    require_extra("media", "av", "faster_whisper", "scipy")
    check_speaker_count(speakers)
    info = probe_audio(path)
    turns = read_turns(Path(rttm), path) if rttm else None
    encoder = SpeakerEncoder(speaker_model) if speaker_model else None
    selection = select_channels(path, info)

    tracks, language = _transcribe_channels(selection, info.duration, whisper, progress)
    if not any(tracks):
        warn(f"{path}: no speech was found in it.")
        return Conversation(path.stem, (), source=path)
    labels: Sequence[Sequence[Hashable]]
    if turns:
        labels = [assign_words_by_turns(words, turns) for words in tracks]
    elif _has_channel_per_speaker(selection, speakers):
        labels = [[index] * len(words) for index, words in enumerate(tracks)]
    else:
        labels = assign_words_by_voice(tracks, _open_spans(selection), speakers, progress, encoder)

    # Each channel is segmented alone, so that overlapping speech does not split a sentence.
    utterances = [
        replace(utterance, media=_build_clip(path, utterance, channel))
        for index, channel in enumerate(selection.channels)
        for utterance in build_utterances(tracks[index], [str(name) for name in labels[index]])
    ]
    utterances.sort(key=lambda utterance: utterance.start or 0)
    if not turns:
        utterances = _set_speakers(utterances, name_speakers(each.speaker for each in utterances))
    return Conversation(path.stem, tuple(utterances), source=path, language=language)


def pair(
    conversation: Conversation,
    media: Path,
    *,
    speakers: int | None = None,
    rttm: Path | None = None,
    speaker_model: str | Path | None = None,
    progress: Progress = ignore_progress,
) -> Conversation:
    """Give each timed utterance its clip, and a speaker if the transcript names none.

    Args:
        conversation: A transcript with times.
        media: Its recording.
        speakers: The number of speakers, or None to estimate it.
        rttm: An RTTM file that names the speakers.
        speaker_model: An ONNX speaker model to use in place of the bundled one.
        progress: Receives the number of utterances whose speaker has been embedded.
    """
    media = Path(media)
    require_extra("media", "av")
    check_speaker_count(speakers)
    info = probe_audio(media)
    spans_by_index = _locate_utterances(conversation, media, info.duration)
    spans = list(spans_by_index.values())
    timed = [conversation.utterances[index] for index in spans_by_index]
    has_speakers = any(utterance.speaker for utterance in conversation.utterances)
    if has_speakers and (speakers or rttm):
        unused = rttm or "`speakers`"
        warn(f"{_get_name(conversation)} names its speakers, so {unused} is not used.")
    turns = read_turns(Path(rttm), media) if rttm and not has_speakers else None
    selection = select_channels(media, info)

    if turns:
        timed = _set_speakers(timed, assign_spans_by_turns(spans, turns))
    elif not has_speakers:
        if _has_channel_per_speaker(selection, speakers):
            labels = [_find_dominant(selection.measure_speech(span), 0) for span in spans]
        else:
            encoder = SpeakerEncoder(speaker_model) if speaker_model else None
            read_spans = _open_spans(selection)
            labels = assign_spans_by_voice(spans, read_spans, speakers, progress, encoder)
        timed = _set_speakers(timed, name_speakers(labels))

    channels = _assign_channels(timed, spans, selection)
    utterances = list(conversation.utterances)
    for (index, span), utterance in zip(spans_by_index.items(), timed, strict=True):
        channel = channels.get(utterance.speaker, selection.downmix_channel)
        utterances[index] = replace(utterance, media=Clip(media, span.start, span.end, channel))
    return replace(conversation, utterances=tuple(utterances))


def check_speaker_count(speakers: int | None) -> None:
    """Raise `SettingsError` unless `speakers` is None or positive."""
    if speakers is not None and speakers < 1:
        raise SettingsError(f"`speakers` is {speakers}. Give 1 or more, or omit it to estimate it.")


def _transcribe_channels(
    selection: ChannelSelection, duration: float, whisper: str | None, progress: Progress
) -> tuple[list[list[Word]], str | None]:
    """Return the words of each selected channel, and their language."""
    core_count = count_usable_cores()
    max_worker_count = max(1, min(_MAX_WORKER_COUNT, math.ceil(duration / _SECONDS_PER_WORKER)))
    worker_count = next(n for n in range(max_worker_count, 0, -1) if core_count % n == 0)
    transcriber = Transcriber(whisper or DEFAULT_WHISPER, worker_count)
    positions = dict.fromkeys(selection.channels, 0.0)
    transcripts = []
    progress("Transcribing", 0, duration)
    for transcript in transcriber.transcribe_segments(selection.read_segments()):
        transcripts.append(transcript)
        positions[transcript.channel] = min(transcript.spans[-1].end, duration)
        progress("Transcribing", sum(positions.values()) / len(positions), duration)
    progress("Transcribing", duration, duration)
    warn_about_transcripts(transcripts, str(selection.path))
    tracks = [
        [word for each in transcripts if each.channel == channel for word in each.words]
        for channel in selection.channels
    ]
    return tracks, transcriber.language


def _build_clip(path: Path, utterance: Utterance, channel: int | None) -> Clip:
    start, end = utterance.start or 0.0, utterance.end or 0.0
    return Clip(path, max(0.0, min(start, end - _MIN_CLIP_SECONDS)), end, channel)


def _has_channel_per_speaker(selection: ChannelSelection, speakers: int | None) -> bool:
    return selection.is_separated and speakers in (None, len(selection.channels))


def _open_spans(selection: ChannelSelection) -> ReadSpans:
    blocks = read_blocks(selection.path, channel=selection.downmix_channel)
    return lambda spans: (samples for _, samples in slice_spans(blocks, spans))


def _locate_utterances(conversation: Conversation, media: Path, duration: float) -> dict[int, Span]:
    """Return the span of each utterance that has a start, by its index."""
    name = _get_name(conversation)
    times = {
        index: (utterance.start, utterance.end)
        for index, utterance in enumerate(conversation.utterances)
        if utterance.start is not None
    }
    if conversation.utterances and not times:
        raise InputError(
            f"{name} has no times, so its lines cannot be found in {media}. Use a transcript with "
            "times (subtitles, or a table with a 'start' column), or give the recording alone to "
            "have it transcribed."
        )
    if times and (first_start := min(start for start, _ in times.values())) >= duration:
        raise InputError(
            f"{name} begins at {first_start:g} s, but {media} lasts {duration:.1f} s. Check that "
            "they belong together, and that the times are seconds from its start."
        )
    if untimed_count := len(conversation) - len(times):
        warn(f"{name}: {untimed_count} of its utterances have no start, and so no clip.")
    return dict(zip(times, fill_end_times(list(times.values()), duration), strict=True))


def _assign_channels(
    utterances: Sequence[Utterance], spans: Sequence[Span], selection: ChannelSelection
) -> Mapping[str | None, int | None]:
    """Find each speaker's channel from all their turns, since one may be entirely overlapped."""
    seconds: dict[str | None, NDArray[np.float64]] = defaultdict(lambda: np.zeros(1))
    for utterance, span in zip(utterances, spans, strict=True):
        if utterance.speaker:
            seconds[utterance.speaker] = seconds[utterance.speaker] + selection.measure_speech(span)
    return {
        speaker: selection.channels[column]
        for speaker, totals in seconds.items()
        if (column := _find_dominant(totals, MIN_OWN_CHANNEL_SHARE)) is not None
    }


def _find_dominant(seconds: NDArray[np.float64], min_share: float) -> int | None:
    return int(seconds.argmax()) if seconds.max() > min_share * seconds.sum() else None


def _set_speakers(utterances: Sequence[Utterance], names: Sequence[str | None]) -> list[Utterance]:
    return [replace(each, speaker=name) for each, name in zip(utterances, names, strict=True)]


def _get_name(conversation: Conversation) -> str:
    return str(conversation.source or "The transcript")
