"""The errors and warnings that are meant for users.

A message names a parameter by its Python name, in backticks; see `core.parameters`.
"""

import importlib.util
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_recorders: ContextVar[tuple[dict[str, None], ...]] = ContextVar("recorders", default=())


class EmocueError(Exception):
    """An error that the user can fix. The message names the location, cause and remedy."""


class InputError(EmocueError):
    """A transcript, recording, corpus or feature file cannot be used."""


class SettingsError(EmocueError):
    """A setting, preset or option is unknown or out of range."""


class ModelError(EmocueError):
    """A model directory or one of its encoders cannot be loaded."""


class OutputError(EmocueError):
    """A result cannot be written."""


class EmocueWarning(UserWarning):
    """The job continued, but it omitted or assumed something that the user should know of."""


def warn(message: str) -> None:
    """Emit an EmocueWarning, and add its message to every enclosing `record_warnings`."""
    for recorder in _recorders.get():
        recorder[message] = None
    warnings.warn(message, EmocueWarning, stacklevel=2)


@contextmanager
def record_warnings() -> Iterator[Collection[str]]:
    """Yield the distinct messages that this thread passes to `warn` within the block."""
    messages: dict[str, None] = {}
    token = _recorders.set((*_recorders.get(), messages))
    try:
        yield messages
    finally:
        _recorders.reset(token)


def require_extra(extra: str, *modules: str) -> None:
    """Raise an error with the install command of `extra` if one of its `modules` is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise EmocueError(
                f"This needs emocue's '{extra}' extra ({module} is not installed). "
                f"Install it with: {format_install_command(extra)}"
            )


def format_install_command(extra: str) -> str:
    """Return the command that adds `extra` to this environment, from where emocue came from."""
    import json
    from importlib.metadata import distributions

    installer, options, requirement = "pip install", "", f".[{extra}]"
    for distribution in distributions(name="emocue"):
        if (distribution.read_text("INSTALLER") or "").strip() == "uv":
            installer = f'uv pip install --python "{sys.executable}"'
        if origin := json.loads(distribution.read_text("direct_url.json") or "{}"):
            scheme = "git+" if "vcs_info" in origin else ""
            options = "-e " if origin.get("dir_info", {}).get("editable") else ""
            requirement = f"emocue[{extra}] @ {scheme}{origin['url']}"
    return f'{installer} {options}"{requirement}"'
