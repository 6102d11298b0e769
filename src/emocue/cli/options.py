"""The arguments and options that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from emocue.core.conversation import MODALITIES, Corpus
from emocue.core.errors import SettingsError

Data = Annotated[
    Path, Argument(metavar="DATA", help="A labelled table, a corpus directory or a feature pickle.")
]
ModelName = Annotated[
    str | None,
    Option(
        "--model",
        metavar="NAME|DIR",
        help="base, large, multilingual, a model directory or a hub id. "
        "[default: base, or multilingual for other languages]",
    ),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace a file that is not an unedited result.")
]
Modalities = Annotated[
    str | None, Option("--modalities", metavar="text,audio", help="Use only these modalities.")
]
Speakers = Annotated[
    int | None, Option("--speakers", metavar="N", min=1, help="The number of speakers in audio.")
]
SpeakerModel = Annotated[
    Path | None,
    Option("--speaker-model", metavar="FILE", help="A WeSpeaker-style ONNX speaker model."),
]
Whisper = Annotated[
    str | None, Option("--whisper", metavar="SIZE|NAME", help="The Whisper model that transcribes.")
]
Features = Annotated[
    list[str] | None,
    Option("--features", metavar="MODALITY=FILE", help="Precomputed features: .npy or a table."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=NAME", help="Pick a table's column, as in text=Body."),
]
Layout = Annotated[
    str | None,
    Option("--layout", metavar="NAME", help="The corpus's layout, where it is ambiguous."),
]
LabelMap = Annotated[
    list[str] | None,
    Option("--label-map", metavar="OLD=NEW,...", help="Rename labels, as in frustration=anger."),
]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting, as in epochs=5.")
]
Store = Annotated[
    Path | None,
    Option("--store", metavar="DIR", help="A feature store, as made by `emocue extract`."),
]
Ray = Annotated[
    str | None,
    Option("--ray", metavar="ADDRESS", help="Work on a Ray cluster: HOST:PORT, or auto."),
]


def parse_pairs(values: list[str] | None) -> dict[str, str]:
    """Parse the values of a repeated NAME=VALUE option."""
    pairs = {}
    for value in values or []:
        key, equals, rest = value.partition("=")
        if not (key.strip() and equals):
            raise SettingsError(f"'{value}' must have the form NAME=VALUE, as in audio=voice.csv.")
        pairs[key.strip()] = rest
    return pairs


def parse_feature_files(values: list[str] | None) -> dict[str, Path]:
    """Parse the values of --features into a file for each modality."""
    files = {name.lower(): Path(path).expanduser() for name, path in parse_pairs(values).items()}
    if unknown := sorted(files.keys() - MODALITIES):
        raise SettingsError(
            f"--features {unknown[0]}=...: the modalities are {', '.join(MODALITIES)}."
        )
    return files


def load_data(
    data: Path,
    features: list[str] | None,
    columns: list[str] | None,
    layout: str | None,
    label_map: list[str] | None = None,
) -> Corpus:
    """Load the DATA argument with the values of the options that describe it."""
    from emocue.corpora import load_corpus

    return load_corpus(
        data,
        features=parse_feature_files(features),
        columns=parse_pairs(columns) or None,
        layout=layout,
        label_map=parse_pairs([pair for value in label_map or [] for pair in value.split(",")]),
    )


def _read_text(path: Path) -> str:
    from emocue.text.charset import decode_text

    return decode_text(path.read_bytes(), str(path))


def parse_settings(overrides: list[str] | None, config: Path | None = None) -> dict[str, Any]:
    """Return a TOML file's settings, updated by --set, whose values are TOML or plain text."""
    try:
        settings = tomllib.loads(_read_text(config)) if config else {}
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SettingsError(f"{config}: cannot be read as TOML settings: {cause}.") from error
    for key, text in parse_pairs(overrides).items():
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except ValueError:
            value = None if text.lower() == "none" else text
        table, dot, entry = key.partition(".")
        others = settings.get(table)
        settings[table] = (
            {**(others if isinstance(others, dict) else {}), entry: value} if dot else value
        )
    return settings
