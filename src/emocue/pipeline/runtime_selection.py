"""Choosing the runtime of a model."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path

from emocue.core.errors import SettingsError, require_extra, warn
from emocue.core.progress import Progress
from emocue.export.graph_cache import can_compile, load_graphs
from emocue.inference.checkpoint import Checkpoint
from emocue.inference.graph_files import NotExportableError
from emocue.inference.onnx_runtime import OnnxRuntime
from emocue.inference.runtime import Runtime
from emocue.infra.onnx import has_cuda_provider, has_gpu_driver

logger = logging.getLogger(__name__)

RUNTIME_NAMES = ("auto", "onnx", "torch")


def resolve_runtime_name(name: str | None) -> str:
    """Validate and return `name`, which defaults to EMOCUE_RUNTIME and then to "auto"."""
    choice = name or os.environ.get("EMOCUE_RUNTIME") or "auto"
    if choice.strip().lower() not in RUNTIME_NAMES:
        source = "runtime" if name else "EMOCUE_RUNTIME"
        raise SettingsError(f"{source}={choice!r}: the runtimes are {', '.join(RUNTIME_NAMES)}.")
    return choice.strip().lower()


def load_runtime(
    checkpoint: Checkpoint, choice: str, exported: Path | None, with_text: bool, progress: Progress
) -> Runtime:
    """Load the runtime that `choice` stands for on this machine.

    Args:
        checkpoint: The model.
        choice: One of RUNTIME_NAMES.
        exported: The model's directory, if it is an export.
        with_text: Whether the text encoder is needed.
        progress: Receives the progress of building graphs.
    """
    if choice == "torch":
        return _load_torch_runtime(checkpoint, with_text)
    if exported:
        logger.info("Runtime: onnxruntime on the CPU, with the graphs in %s.", exported)
        return OnnxRuntime(exported)
    if choice == "auto" and not with_text and not checkpoint.outline and can_compile():
        return _load_torch_runtime(checkpoint, with_text)  # Quicker than compiling the network.
    cuda = choice == "auto" and with_text and has_cuda_provider()
    if choice == "auto" and with_text and not cuda and _has_torch_gpu():
        return _load_torch_runtime(checkpoint, with_text, bf16=True)
    try:
        runtime = load_graphs(
            checkpoint, progress, "fp32" if cuda else "int8" if with_text else None
        )
    except NotExportableError as error:
        if choice == "onnx":
            raise
        warn(f"{error} Using PyTorch, which is slower; EMOCUE_RUNTIME=torch skips this attempt.")
        return _load_torch_runtime(checkpoint, with_text)
    logger.info("Runtime: onnxruntime %s.", "on CUDA" if cuda else "in int8 on the CPU")
    return runtime


def _load_torch_runtime(checkpoint: Checkpoint, with_text: bool, bf16: bool = False) -> Runtime:
    require_extra("train", "torch", "transformers", "peft")
    from emocue.torch_backend.classifier import TorchRuntime

    runtime = TorchRuntime.load(checkpoint, with_text=with_text, bf16=bf16)
    logger.info("Runtime: PyTorch on %s.", runtime.classifier.device)
    return runtime


def _has_torch_gpu() -> bool:
    """Importing torch takes seconds, so it is imported only where it may find a GPU."""
    if not (has_gpu_driver() and all(map(find_spec, ["torch", "transformers", "peft"]))):
        return False
    from importlib import metadata

    if any(torch.version.endswith("+cpu") for torch in metadata.distributions(name="torch")):
        return False
    from emocue.torch_backend import hardware

    return hardware.get_device().type != "cpu"
