"""emocue extract"""

from pathlib import Path
from typing import Annotated

from typer import Option

from emocue.cli import options
from emocue.cli.console import print_message, show_progress
from emocue.core.errors import InputError, SettingsError


def extract(
    data: options.Data,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The feature store, new or to add to.")
    ],
    model: Annotated[
        str | None, Option("--model", metavar="NAME|DIR", help="Use this model's encoders.")
    ] = None,
    overrides: options.Overrides = None,
    columns: options.Columns = None,
    layout: options.Layout = None,
    ray: options.Ray = None,
) -> None:
    """Measure the voices and faces in a corpus's media, for train and predict to use by --store.

    Choose encoders with --set audio_encoder=NAME and --set visual_encoder=NAME, or with --model.
    An interrupted run resumes.
    """
    from emocue.core.settings import validate_settings

    values = options.parse_settings(overrides)
    settings = validate_settings(values)
    if model and values.keys() & {"audio_encoder", "visual_encoder"}:
        raise SettingsError("--model and --set both choose an encoder. Leave one of them out.")
    conversations = options.load_data(data, None, columns, layout).conversations
    if not any(u.media for c in conversations for u in c.utterances):
        raise InputError(
            f"{data}: no utterance has a recording. Add a 'media' column of paths relative to the "
            "table (or name it with --column media=NAME), or put the clips in its directory."
        )

    from emocue.encoders import extraction
    from emocue.inference.checkpoint import locate_checkpoint, read_checkpoint
    from emocue.training.features import resolve_media_encoders

    if model:
        specs = read_checkpoint(locate_checkpoint(model)).config.media_encoders
        specs = {name: specs[name] for name in settings.modalities if name in specs}
    else:
        specs = resolve_media_encoders(conversations, settings)
    if not specs:
        reason = f"the model '{model}' has no encoder" if model else "the media have no track"
        raise SettingsError(
            f"There is nothing to extract: {reason} for voice or face among the modalities "
            f"{', '.join(settings.modalities)}. Choose other modalities, or another model."
        )
    with show_progress() as progress:
        extracted = extraction.extract(
            conversations, specs, store=output, ray=ray, progress=progress
        )
    total = sum(map(len, extracted))
    for name, spec in specs.items():
        present = sum(int(c.features[name].present.sum()) for c in extracted if name in c.features)
        print_message(f"{name} ({spec.name}): {present} of {total} utterances.")
    print_message(f"Pass --store {output} to train or predict.")
