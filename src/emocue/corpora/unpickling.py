"""Reading a pickle of plain data without letting it run code."""

import collections
import math
import mmap
import pickle
import pickletools
from collections.abc import Sized
from pathlib import Path
from typing import Any

import numpy as np

from emocue.core.errors import InputError

_OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
_MAX_EMPTY_ROWS = 10**6
"""The rows that an array without columns may have."""


def _check_shape(shape: tuple[int, ...], data: Sized) -> None:
    """numpy trusts the shape of an array of objects, and reads past the end of its list."""
    if math.prod(shape) > len(data) or math.prod(filter(None, shape)) > len(data) + _MAX_EMPTY_ROWS:
        raise pickle.UnpicklingError("an array is larger than its data")


class _CheckedArray(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        *_, shape, _, _, data = state
        _check_shape(shape, data)
        super().__setstate__(state)


def _create_empty_array(*_: object) -> object:
    """Replaces numpy's `_reconstruct`: the state that follows sets shape, type and data."""
    return _CheckedArray(0)


def _restore_array(
    buffer: bytes, dtype: np.dtype[Any], shape: tuple[int, ...], order: Any, axis_order: Any = None
) -> object:
    """Replaces numpy's `_frombuffer`. Protocol 5 stores a transposed array with its axis order."""
    _check_shape(shape, buffer)
    array = np.frombuffer(buffer, dtype)
    if order == "K" and axis_order is not None:
        return array.reshape(shape).transpose(axis_order)
    return array.reshape(shape, order=order)


def _restore_scalar(dtype: np.dtype[Any], data: bytes | str) -> object:
    return np.frombuffer(_restore_bytes(data) if isinstance(data, str) else data, dtype)[0]


def _restore_bytes(text: str = "", encoding: str = "latin1") -> bytes:
    """Protocol 2 spells bytes as a call of `_codecs.encode`, always with Latin-1."""
    return text.encode("latin1")


_ALLOWED: dict[str, object] = {
    "builtins.bytes": _restore_bytes,
    "builtins.dict": dict,
    "builtins.frozenset": frozenset,
    "builtins.list": list,
    "builtins.set": set,
    "collections.OrderedDict": collections.OrderedDict,
    "collections.defaultdict": collections.defaultdict,
    "_codecs.encode": _restore_bytes,
    "numpy.dtype": np.dtype,
    # Arrays only name this class. Called, it could view arbitrary bytes as object pointers.
    "numpy.ndarray": None,
    "numpy._core.multiarray._reconstruct": _create_empty_array,
    "numpy._core.multiarray.scalar": _restore_scalar,
    "numpy._core.numeric._frombuffer": _restore_array,
}


class _ForbiddenError(Exception):
    pass


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        current_module = module.replace("numpy.core", "numpy._core").replace(
            "__builtin__", "builtins"
        )
        if f"{current_module}.{name}" not in _ALLOWED:
            raise _ForbiddenError(f"{module}.{name}")
        return _ALLOWED[f"{current_module}.{name}"]


def _check_sizes(data: Any) -> None:
    """Reject declared lengths and memo indexes that unpickling would allocate unchecked."""
    while (opcode := _OPCODES[data.read_byte()]).name != "STOP":
        if opcode.name == "STRING":  # pickletools.genops takes Python 2's strings for ASCII
            data.readline()
        elif opcode.arg:
            argument = opcode.arg.reader(data)
            if opcode.name in ("PUT", "LONG_BINPUT", "FRAME") and argument > len(data):
                raise pickle.UnpicklingError(f"{opcode.name} is larger than the file")


def load_pickle(path: Path) -> object:
    """Return the content at `path`, if it is only containers, strings, numbers and numpy arrays."""
    with path.open("rb") as file:
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                _check_sizes(data)
            return _DataUnpickler(file, encoding="latin1").load()
        except _ForbiddenError as error:
            raise InputError(
                f"{path}: refused, because this pickle names {str(error)[:100]!r}, and reading it "
                "could run code. A feature pickle may hold only lists, tuples, dicts, sets, "
                "strings, numbers and numpy arrays."
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # damaged bytes can raise nearly any exception
            raise InputError(
                f"{path}: this pickle is damaged or truncated ({type(error).__name__}). "
                "Copy or download it again."
            ) from error
