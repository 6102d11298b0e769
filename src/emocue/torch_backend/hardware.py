"""The device and precision that PyTorch uses."""

import torch

from emocue.infra.cpu import count_usable_cores

# PyTorch sizes its thread pool by the host's cores, and ignores a container's CPU quota.
if torch.get_num_threads() > count_usable_cores():
    torch.set_num_threads(count_usable_cores())


def get_device() -> torch.device:
    """Return the GPU if CUDA_VISIBLE_DEVICES leaves one visible, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Return whether `device` has native bf16. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def use_bf16(precision: str, device: torch.device) -> bool:
    """Return whether the `precision` setting means bf16 on `device`."""
    return precision == "bf16" or (precision == "auto" and has_bf16(device))
