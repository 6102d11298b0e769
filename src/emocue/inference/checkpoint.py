"""Reading and writing model directories."""

import csv
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from emocue.core.errors import ModelError, OutputError, warn
from emocue.inference.config import FORMAT_VERSION, ModelConfig
from emocue.inference.graph_files import GRAPH_FILES
from emocue.infra import hub
from emocue.infra.atomic import check_writable, write_atomically

BUNDLED = Path(__file__).parent.parent / "bundled"
CONFIG, WEIGHTS, CARD, HISTORY = "config.json", "weights.safetensors", "README.md", "history.csv"
OUTLINE = "outline.zip"

Weights = Mapping[str, NDArray[Any]]
Epoch = dict[str, float]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The content of a model directory."""

    config: ModelConfig
    weights: Weights
    """The network (`network.*`), the adapter (`text.*`), each modality's mean and deviation
    (`scaling.*`), and fingerprints of the training conversations (`seen`)."""
    history: tuple[Epoch, ...] = ()
    card: str = ""
    name: str = "the model"
    outline: bytes = field(default=b"", repr=False)
    """The content of outline.zip, if there is one. It is ignored unless it matches the weights."""

    def compute_digest(self) -> str:
        """Return a digest that differs between any two models that could predict differently."""
        digest = hashlib.sha256(self.config.model_dump_json().encode())
        digest.update(_serialise_weights(self.weights))
        return digest.hexdigest()


def list_bundled_models() -> dict[str, Path]:
    """Return the directory of each bundled conversation model, by name."""
    return {path.parent.name: path.parent for path in sorted(BUNDLED.glob(f"*/{HISTORY}"))}


def locate_checkpoint(name: str | Path) -> Path:
    """Return the directory of the model `name`: a bundled model, a path, or a hub id."""
    bundled = list_bundled_models()
    if isinstance(name, str) and name in bundled:
        if Path(name, WEIGHTS).is_file() and not Path(name).samefile(BUNDLED / name):
            warn(f"'{name}' is the bundled model. For the local directory, use ./{name}.")
        return BUNDLED / name
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    could_be_hub_id = isinstance(name, str) and len(path.parts) == 2 and not path.parent.exists()
    if could_be_hub_id:
        return hub.locate_model(str(name), files=(CONFIG, CARD, HISTORY, OUTLINE, WEIGHTS))
    raise ModelError(
        f"{name}: no such model directory. Name a directory written by training, a hub id, "
        f"or a bundled model ({', '.join(bundled)})."
    )


def read_checkpoint(directory: Path) -> Checkpoint:
    """Read the model in `directory`, or raise ModelError naming the missing or corrupt file."""
    filename = CONFIG
    try:
        document = json.loads((directory / CONFIG).read_bytes())
        if document["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{directory}: this model has format {document['format_version']}, from a newer "
                f"emocue; this one reads up to format {FORMAT_VERSION}. Upgrade emocue."
            )
        checksum = document.pop("weights_sha256")
        config = ModelConfig.model_validate(document)

        filename = WEIGHTS
        data = (directory / WEIGHTS).read_bytes()
        if hashlib.sha256(data).hexdigest() != checksum:
            raise ValueError(f"it does not match the checksum in {CONFIG}")

        filename = HISTORY
        rows = csv.DictReader(_read_optional_text(directory / HISTORY).splitlines())
        history = tuple({key: json.loads(value) for key, value in row.items()} for row in rows)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ModelError(
            f"{directory / filename}: {_describe_error(error)}, so this is not a complete emocue "
            "model. Copy the directory again, or train the model again."
        ) from error
    weights = safetensors.numpy.load(data)
    card = _read_optional_text(directory / CARD)
    outline = (directory / OUTLINE).read_bytes() if (directory / OUTLINE).is_file() else b""
    return Checkpoint(config, weights, history, card, directory.name, outline)


def check_target(directory: Path, overwrite: bool) -> None:
    """Raise OutputError unless a model may be written to `directory`.

    Args:
        directory: It must be new or empty, or hold a model and nothing else.
        overwrite: Allow replacing a model.
    """
    check_writable(directory)
    if not directory.exists():
        return
    if directory.samefile(os.curdir) or os.path.ismount(directory.resolve()):
        raise OutputError(
            f"{directory}: is the working directory or a mount point, so it cannot be replaced. "
            f"Name a directory inside it, such as {directory / 'model'}."
        )
    if directory.is_dir() and not any(directory.iterdir()):
        return
    model_files = {CONFIG, WEIGHTS, CARD, HISTORY, OUTLINE, *GRAPH_FILES}
    if not (directory / WEIGHTS).is_file() or any(
        p.name not in model_files for p in directory.iterdir()
    ):
        raise OutputError(f"{directory}: exists, and is not just a model. Choose a new directory.")
    if not overwrite:
        raise OutputError(
            f"{directory}: already holds a model. Choose a new directory, or pass `overwrite=True`."
        )


def write_checkpoint(checkpoint: Checkpoint, directory: Path) -> None:
    """Write the files of `checkpoint` into an existing `directory`."""
    data = _serialise_weights(checkpoint.weights)
    document = checkpoint.config.model_dump(mode="json")
    document["weights_sha256"] = hashlib.sha256(data).hexdigest()
    (directory / WEIGHTS).write_bytes(data)
    (directory / CONFIG).write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
    (directory / CARD).write_text(checkpoint.card, encoding="utf-8")
    if checkpoint.outline:
        (directory / OUTLINE).write_bytes(checkpoint.outline)
    with (directory / HISTORY).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows(epoch.keys() for epoch in checkpoint.history[:1])
        writer.writerows(epoch.values() for epoch in checkpoint.history)


def save_checkpoint(checkpoint: Checkpoint, directory: Path, overwrite: bool = False) -> None:
    """Write `checkpoint` as `directory`, atomically. See `check_target` for `overwrite`."""
    check_target(directory, overwrite)
    with write_atomically(directory) as temporary:
        temporary.mkdir()
        write_checkpoint(checkpoint, temporary)


def _serialise_weights(weights: Weights) -> bytes:
    return safetensors.numpy.save(dict(weights))


def _read_optional_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _describe_error(error: Exception) -> str:
    match error:
        case ValidationError():
            problem = error.errors()[0]
            return f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].lower()}"
        case OSError():
            return str(error.strerror).lower()
        case KeyError():
            return f"it has no {error}"
        case _:
            return f"it is corrupt ({error})"
