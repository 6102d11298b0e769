"""Writing model directories that run without PyTorch."""

import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from emocue.core.errors import ModelError, require_extra, warn
from emocue.core.progress import Progress, ignore_progress
from emocue.export.graph_cache import can_compile, resolve_outline, run_compiler
from emocue.inference import graph_files
from emocue.inference.checkpoint import (
    OUTLINE,
    Checkpoint,
    check_target,
    read_checkpoint,
    save_checkpoint,
    write_checkpoint,
)
from emocue.infra.atomic import check_writable, write_atomically


def save_model(
    checkpoint: Checkpoint, target: Path, overwrite: bool, progress: Progress = ignore_progress
) -> None:
    """Write a model directory with its outline, which is compiled if need be and possible.

    Args:
        checkpoint: The model.
        target: The directory to create.
        overwrite: Replace a model in `target`.
        progress: Receives the progress of compiling.
    """
    save_checkpoint(checkpoint, target, overwrite)  # First, so that no failure loses the weights.
    if can_compile():
        try:
            _write_outline(resolve_outline(checkpoint, progress).to_bytes(), target)
        except ModelError as error:
            warn(f"{error} It is saved, but needs the 'train' extra to run.")


def compile_model(directory: Path, progress: Progress = ignore_progress) -> None:
    """Compile the model in `directory` afresh, and write its outline.zip."""
    require_extra("train", "torch", "transformers", "peft", "onnxscript")
    checkpoint = read_checkpoint(directory)
    check_writable(directory / OUTLINE)
    _write_outline(run_compiler(checkpoint, progress).to_bytes(), directory)


def export_model(
    checkpoint: Checkpoint,
    target: Path,
    overwrite: bool,
    exported: Path | None,
    progress: Progress,
) -> None:
    """Write a model directory with its runnable graphs, which needs no cache and no download.

    Args:
        checkpoint: The model.
        target: The directory to create.
        overwrite: Replace a model in `target`.
        exported: The directory that the model was loaded from, if that is an export already.
        progress: Receives the progress of compiling.
    """
    from emocue.export.assembly import assemble_graphs

    check_target(target, overwrite)
    with write_atomically(target) as temporary:
        temporary.mkdir()
        if exported:
            checksums = graph_files.read_verified_manifest(exported).crc32
            for name in graph_files.GRAPH_FILES:
                if name in checksums or name == graph_files.MANIFEST:
                    shutil.copyfile(exported / name, temporary / name)
        else:
            outline = resolve_outline(checkpoint, progress)
            if any(spec.name == "voice" for spec in checkpoint.config.media_encoders.values()):
                _copy_voice_encoder(temporary)
            assemble_graphs(outline, checkpoint, temporary, "int8")
            checkpoint = replace(checkpoint, outline=outline.to_bytes())
        write_checkpoint(checkpoint, temporary)


def _copy_voice_encoder(directory: Path) -> None:
    if not find_spec("onnx_ir"):
        warn("Without the 'media' extra, the export lacks the voice encoder. Text is unaffected.")
        return
    from emocue.speech.voice_encoder import get_voice_encoder_path

    shutil.copyfile(get_voice_encoder_path(), directory / graph_files.VOICE_ENCODER)


def _write_outline(data: bytes, directory: Path) -> None:
    with write_atomically(directory / OUTLINE) as temporary:
        temporary.write_bytes(data)
