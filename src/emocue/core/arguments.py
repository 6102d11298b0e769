"""Type checks for the arguments of the Python API, with messages that name the parameter."""

import os
from collections.abc import Callable, Collection, Mapping
from numbers import Integral
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple

from emocue.core.errors import SettingsError


class ArgumentType(NamedTuple):
    """A predicate for a value, and its description for the error message."""

    description: str
    accepts: Callable[[Any], bool]

    def check(self, **arguments: object) -> None:
        """Raise SettingsError for the first of the named `arguments` that is not accepted."""
        for name, value in arguments.items():
            if not self.accepts(value):
                excerpt = " ".join(repr(value)[:60].split())
                raise SettingsError(f"`{name}` must be {self.description}, not {excerpt}.")

    def check_optional(self, **arguments: object) -> None:
        """Like `check`, but None is accepted."""
        self.check(**{name: value for name, value in arguments.items() if value is not None})


def _is_string_collection(value: object) -> bool:
    return isinstance(value, Collection) and all(isinstance(name, str) for name in value)


def _is_string_mapping(value: object, value_type: type | UnionType = object) -> bool:
    return (
        isinstance(value, Mapping)
        and _is_string_collection(value)
        and all(isinstance(item, value_type) for item in value.values())
    )


PATH = ArgumentType("a path", lambda v: isinstance(v, str | os.PathLike))
NAME = ArgumentType("a name or a path", PATH.accepts)
MODEL = ArgumentType("a model, or its name or directory", PATH.accepts)
TEXT = ArgumentType("a string", lambda v: isinstance(v, str))
COUNT = ArgumentType("a positive integer", lambda v: isinstance(v, Integral) and int(v) > 0)
FUNCTION = ArgumentType("a function", callable)
MODALITIES = ArgumentType('a list such as ["text", "audio"]', _is_string_collection)
SETTINGS = ArgumentType('a dict such as {"epochs": 5}', _is_string_mapping)
ROWS = ArgumentType('a dict such as {"audio": [0.2, 1.5]}', _is_string_mapping)
COLUMNS = ArgumentType('a dict such as {"text": "Body"}', lambda v: _is_string_mapping(v, str))
LABEL_MAP = ArgumentType(
    'a dict such as {"frustration": "anger"}', lambda v: _is_string_mapping(v, str)
)
FILES = ArgumentType(
    'a dict such as {"audio": "voice.npy"}', lambda v: _is_string_mapping(v, str | os.PathLike)
)


def validate_path(name: str, value: str | Path) -> Path:
    """Return `value` as a path with ~ expanded. `name` is the parameter for the message."""
    PATH.check(**{name: value})
    return Path(value).expanduser()
