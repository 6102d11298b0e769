"""The only entry point to onnxruntime, which keeps its telemetry off."""

import ctypes
import logging
import os
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from emocue.infra.cpu import count_usable_cores

logger = logging.getLogger(__name__)

_CUDA_PROVIDER, _CPU_PROVIDER = "CUDAExecutionProvider", "CPUExecutionProvider"
_SLOWER_FUSIONS = ["SkipLayerNormFusion", "BiasGeluFusion"]


def create_session(
    graph: Path | bytes, threads: int | None = None, *, unsigned: bool = False, cuda: bool = False
) -> Any:
    """Return an `onnxruntime.InferenceSession`.

    Args:
        graph: An ONNX file, or its content.
        threads: The number of threads in one call; by default, one for each usable core.
        unsigned: Convert int8 weights to uint8, whose kernel is slower but never saturates.
        cuda: Run on the GPU. Check `has_cuda_provider` first; int8 graphs do not benefit.
    """
    onnxruntime = _import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or count_usable_cores()
    options.log_severity_level = 4  # Errors are raised, so they need not be printed too.
    options.enable_mem_pattern = False  # It would keep a memory plan for each input length.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned)))
    return onnxruntime.InferenceSession(
        graph,
        options,
        providers=[_CUDA_PROVIDER, _CPU_PROVIDER] if cuda else [_CPU_PROVIDER],
        disabled_optimizers=[] if cuda else _SLOWER_FUSIONS,
        enable_fallback=False,  # It prints, and then tries the same provider again.
    )


def has_gpu_driver() -> bool:
    """Return whether a GPU driver is installed, and CUDA_VISIBLE_DEVICES does not hide it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's driver.
    return True


@cache
def has_cuda_provider() -> bool:
    """Return whether onnxruntime-gpu is installed and can create a session on a GPU."""
    if not has_gpu_driver():
        return False
    onnxruntime = _import_onnxruntime()
    if _CUDA_PROVIDER not in onnxruntime.get_available_providers():
        return False
    from onnxruntime.datasets import get_example

    try:
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()  # Finds CUDA and cuDNN in NVIDIA's wheels.
        session = create_session(Path(get_example("sigmoid.onnx")), cuda=True)
    except Exception as error:  # onnxruntime's exceptions have no narrower base class.
        logger.info("onnxruntime cannot use the GPU: %s", error)
        return False
    return _CUDA_PROVIDER in session.get_providers()


def _import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library is loaded.
    import onnxruntime

    return onnxruntime
