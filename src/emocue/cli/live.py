"""emocue live"""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from emocue.cli import options
from emocue.cli.console import print_error, show_progress
from emocue.core.errors import InputError, SettingsError

if TYPE_CHECKING:
    from emocue.core.prediction import Turn
    from emocue.media.wav_stream import WavStream
    from emocue.pipeline.live import LiveSession


def live(
    model: options.ModelName = None,
    is_audio: Annotated[
        bool, Option("--audio", help="Read a WAV stream, and write a row as each utterance ends.")
    ] = False,
    speakers: options.Speakers = None,
    speaker_model: options.SpeakerModel = None,
    whisper: options.Whisper = None,
) -> None:
    """Label turns as they arrive on standard input, and write JSON Lines.

    A line is "Name: words", or a JSON object with text and any of speaker, audio (the path of its
    clip), start and end. With --audio, the input is a WAV stream, as from: ffmpeg -i INPUT -f wav -
    """
    import emocue

    if not is_audio and (speakers or speaker_model or whisper):
        raise SettingsError("--speakers, --speaker-model and --whisper need --audio.")
    if is_audio and sys.stdin.isatty():
        raise SettingsError("--audio reads a pipe: ffmpeg -i INPUT -f wav - | emocue live --audio")
    loaded_model = emocue.load(model)
    with show_progress() as progress:
        loaded_model.warm(progress)
    if not is_audio:
        _label_lines(loaded_model.live())
        return

    from emocue.media.wav_stream import WavStream

    stream = WavStream(sys.stdin.buffer, "Standard input")
    session = loaded_model.live(
        sample_rate=stream.sample_rate,
        channels=stream.channels,
        speakers=speakers,
        speaker_model=speaker_model,
        whisper=whisper,
    )
    _label_audio(session, stream)


def _label_lines(session: LiveSession) -> None:
    from emocue.readers.lines import parse_live_line

    has_errors = False
    for line_number, data in enumerate(sys.stdin.buffer, 1):
        if line := data.decode("utf-8-sig", errors="replace").strip():
            try:
                _print_turns([session.push(**parse_live_line(line))])
            except InputError as error:
                # Every line gets a response, so that a program that waits for one never blocks.
                has_errors = True
                print_error(f"line {line_number}: {error}")
                print(json.dumps({"error": str(error)}), flush=True)
    if has_errors:
        raise Exit(2)


def _label_audio(session: LiveSession, stream: WavStream) -> None:
    try:
        for chunk in stream.read_chunks():
            _print_turns(session.push_audio(chunk))
    except InputError:  # The stream was cut off, but the audio before that is valid.
        _print_turns(session.finish_audio())
        raise
    _print_turns(session.finish_audio())


def _print_turns(turns: Iterable[Turn]) -> None:
    from emocue.writers.rows import build_record

    for turn in turns:
        print(json.dumps(build_record(turn)), flush=True)
