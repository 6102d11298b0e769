"""Finding or building a model's outline and graphs, which are cached after their first use."""

import atexit
import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from emocue import networks
from emocue.core.errors import ModelError, OutputError, format_install_command, warn
from emocue.core.progress import Progress
from emocue.inference.checkpoint import OUTLINE, Checkpoint, list_bundled_models
from emocue.inference.onnx_runtime import OnnxRuntime
from emocue.infra import cache
from emocue.infra.atomic import write_atomically
from emocue.infra.fingerprints import fingerprint_path, hash_chunks

if TYPE_CHECKING:  # A cache hit imports neither of these.
    from emocue.export.outline import Outline, Precision

logger = logging.getLogger(__name__)

CACHE_VERSION = 5
"""Increment this when a change to compilation, assembly or a built-in network alters the graphs."""
_COMPILER_MODULES = ("torch", "transformers", "peft", "onnxscript")


def can_compile() -> bool:
    """Return whether the `train` extra is installed."""
    return all(map(find_spec, _COMPILER_MODULES))


def get_cache_directory(checkpoint: Checkpoint, precision: Precision | None = "int8") -> Path:
    """Return the directory of a model's graphs. They are valid on every type of CPU."""
    return cache.get_directory("graphs") / f"{_compute_cache_key(checkpoint)}-{precision}".lower()


def load_graphs(
    checkpoint: Checkpoint, progress: Progress, precision: Precision | None = "int8"
) -> OnnxRuntime:
    """Return a runtime on the cached graphs, which are built if they are missing or corrupt.

    Args:
        checkpoint: The model.
        progress: Receives the progress of a build.
        precision: "int8" for the CPU, "fp32" for CUDA, or None to leave the text encoder out.
    """
    directory, cuda = get_cache_directory(checkpoint, precision), precision == "fp32"
    if runtime := _open_cached(directory, cuda):
        return runtime
    try:
        with _lock_cache(directory.parent, progress):
            if runtime := _open_cached(directory, cuda):
                return runtime
            with write_atomically(directory) as temporary:
                temporary.mkdir()
                _build_graphs(checkpoint, temporary, precision, progress)
            for abandoned in directory.parent.glob(".*/"):  # Only a lock holder stages files here.
                shutil.rmtree(abandoned, ignore_errors=True)
            cache.evict_entries(directory)
            return OnnxRuntime(directory, cuda)
    except OutputError as error:
        warn(f"{error} Each run will prepare the model again; set EMOCUE_CACHE to avoid that.")
    directory = Path(tempfile.mkdtemp(prefix="emocue-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    _build_graphs(checkpoint, directory, precision, progress)
    return OnnxRuntime(directory, cuda)


def resolve_outline(checkpoint: Checkpoint, progress: Progress) -> Outline:
    """Return the model's own outline, or else compile one, or else borrow a bundled model's.

    Raises:
        ModelError: If only compiling would do, and the `train` extra is not installed.
        NotExportableError: If the model cannot be compiled.
    """
    from emocue.export.outline import Outline

    if (outline := Outline.from_bytes(checkpoint.outline)) and outline.is_compiled_from(checkpoint):
        return outline
    path = cache.get_directory("outlines") / f"{_compute_cache_key(checkpoint)}.zip"
    if outline := _read_outline(path):
        cache.mark_used(path)
        return outline
    if can_compile():
        outline = run_compiler(checkpoint, progress)
        with suppress(OutputError), write_atomically(path) as temporary:  # The cache may be full.
            temporary.write_bytes(outline.to_bytes())
        cache.evict_entries(path)
        return outline
    for directory in list_bundled_models().values():
        outline = _read_outline(directory / OUTLINE)
        if outline and outline.index.is_reusable and outline.fits_structure(checkpoint):
            logger.info(
                "%s has the structure of %s; using its outline.", checkpoint.name, directory
            )
            return outline
    raise ModelError(
        f"{checkpoint.name}: this model has no up-to-date {OUTLINE}, and compiling one needs "
        f"emocue's 'train' extra. Install it with: {format_install_command('train')}\n"
        "After `emocue compile DIRECTORY`, the model runs without that extra."
    )


def run_compiler(checkpoint: Checkpoint, progress: Progress) -> Outline:
    """Compile an outline. Unless torch is loaded, use a child process, which frees its memory."""
    from emocue.infra import hub
    from emocue.infra.processes import run_isolated

    if spec := checkpoint.config.text_encoder:  # Report a failed download before importing torch.
        hub.locate_model(spec.name, spec.revision)
    logger.info("Compiling %s.", checkpoint.name)
    with _report_task("Compiling the model (only once)", progress) as task:
        if sys.modules.get("torch"):
            return _compile_outline(checkpoint, task, progress)
        name = f"Compiling {checkpoint.name}"
        return run_isolated(_compile_outline, checkpoint, task, progress=progress, name=name)


def _compile_outline(checkpoint: Checkpoint, task: str, progress: Progress) -> Outline:
    from emocue.export.compilation import compile_outline

    return compile_outline(checkpoint, lambda fraction: progress(task, fraction, 1))


def _build_graphs(
    checkpoint: Checkpoint, directory: Path, precision: Precision | None, progress: Progress
) -> None:
    from emocue.export.assembly import assemble_graphs

    outline = resolve_outline(checkpoint, progress)
    with _report_task("Preparing the model (only once)", progress):
        assemble_graphs(outline, checkpoint, directory, precision)


def _open_cached(directory: Path, cuda: bool) -> OnnxRuntime | None:
    try:
        runtime = OnnxRuntime(directory, cuda)
    except ModelError as error:
        logger.debug("Graph cache miss: %s", error)
        return None
    cache.mark_used(directory)
    return runtime


def _read_outline(path: Path) -> Outline | None:
    from emocue.export.outline import Outline

    with suppress(OSError):
        return Outline.from_bytes(path.read_bytes())
    return None


def _compute_cache_key(checkpoint: Checkpoint) -> str:
    """Covers the files that can change under a model: a local encoder, and a custom network."""
    spec = checkpoint.config.text_encoder
    paths = [spec and Path(spec.name).expanduser(), _find_custom_network_file(checkpoint)]
    parts = CACHE_VERSION, checkpoint.compute_digest(), [p and fingerprint_path(p) for p in paths]
    return hash_chunks([repr(parts).encode(), checkpoint.outline])[:32]


def _find_custom_network_file(checkpoint: Checkpoint) -> str | None:
    if checkpoint.outline or not sys.modules.get("torch"):  # Registering a network imports torch.
        return None
    module = networks.get_network_class(checkpoint.config.settings.network).__module__
    return None if module.startswith("emocue.") else getattr(sys.modules[module], "__file__", None)


@contextmanager
def _report_task(task: str, progress: Progress) -> Iterator[str]:
    progress(task, 0, 1)
    try:
        yield task
    finally:
        progress(task, 1, 1)


@contextmanager
def _lock_cache(root: Path, progress: Progress) -> Iterator[None]:
    """The operating system releases the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    task, lock = "Waiting for another run to prepare its model", FileLock(root / ".lock")
    try:
        root.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                progress(task, 0, 1)
    except OSError as error:
        raise OutputError(f"{root}: cannot be written: {error.strerror}.") from error
    try:
        progress(task, 1, 1)
        yield
    finally:
        lock.release()
