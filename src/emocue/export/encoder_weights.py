"""A text encoder's pretrained weights with a checkpoint's adapter merged in, in NumPy alone."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import ModelError
from emocue.inference.batching import Floats
from emocue.inference.checkpoint import Weights
from emocue.infra import hub

PARAMETER_PREFIX = "text.transformer."
_LORA_SCALE = 2
"""`lora_alpha / r`, as `TextEncoder` configures its adapter."""
_STORAGE_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class PretrainedWeights:
    """The floating-point tensors of a model directory, memory-mapped.

    The safetensors library would copy each tensor, and cannot give NumPy a bfloat16 one.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._entries: dict[str, tuple[Path, int, dict[str, Any]]] = {}
        try:
            for path in hub.list_weight_files(directory):
                with path.open("rb") as file:
                    size = min(int.from_bytes(file.read(8), "little"), path.stat().st_size)
                    for key, entry in json.loads(file.read(size)).items():
                        if entry.get("dtype") in _STORAGE_DTYPES:
                            self._entries[key] = path, 8 + size + entry["data_offsets"][0], entry
        except ValueError as error:
            raise self._build_corruption_error() from error

    def find_key(self, parameter: str, shape: tuple[int, ...]) -> str | None:
        """Return the key of a `TextEncoder` parameter, which may have a prefix such as `bert.`."""
        name = parameter.removeprefix(PARAMETER_PREFIX)
        keys = (
            key
            for key, (_, _, entry) in self._entries.items()
            if name in (key, key.partition(".")[2]) and tuple(entry["shape"]) == shape
        )
        return min(keys, key=len, default=None)

    def read_tensor(self, key: str) -> Floats:
        """Return the tensor `key` in float32, as a read-only view where possible."""
        try:
            path, offset, entry = self._entries[key]
            dtype, shape = _STORAGE_DTYPES[entry["dtype"]], tuple(entry["shape"])
            stored = np.asarray(np.memmap(path, dtype, "r", offset, shape))
        except (KeyError, ValueError) as error:
            raise self._build_corruption_error() from error
        if entry["dtype"] == "BF16":
            return (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(np.float32, copy=False)

    def _build_corruption_error(self) -> ModelError:
        return ModelError(
            f"{self.directory}: the encoder's safetensors file is truncated or corrupt. Restore "
            "it, or delete it from the Hugging Face cache so that it is downloaded again."
        )


class EncoderWeights:
    """Looks up a tuned encoder's parameters by their `TextEncoder` names.

    Args:
        pretrained: The frozen weights.
        keys: Each parameter's key in `pretrained`.
        adapter: A checkpoint's weights, which hold the LoRA matrices if the encoder was tuned.
    """

    def __init__(
        self, pretrained: PretrainedWeights, keys: Mapping[str, str], adapter: Weights
    ) -> None:
        self.pretrained, self.keys, self._adapter = pretrained, keys, adapter

    def read_parameter(self, name: str) -> Floats:
        """Return the parameter `name`. A linear layer's weight is [O, K], with its LoRA update."""
        values = self.pretrained.read_tensor(self.keys[name])
        layer = name.removesuffix(".weight")
        factors: list[NDArray[Any] | None] = [
            self._adapter.get(f"{layer}.lora_{factor}.default.weight") for factor in "AB"
        ]
        if factors[0] is None or factors[1] is None:
            return values
        merged: Floats = (_LORA_SCALE * factors[1].astype(np.float32)) @ np.float32(factors[0])
        merged += values
        return merged

    def read_bias(self, weight_name: str) -> Floats | None:
        """Return the bias of the linear layer whose weight is `weight_name`, if it has one."""
        name = weight_name.removesuffix("weight") + "bias"
        return self.read_parameter(name) if name in self.keys else None
