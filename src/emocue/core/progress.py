"""The callback through which long jobs report progress."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with a task's name, the amount done and the total amount."""


def ignore_progress(task: str, done: float, total: float) -> None:
    """The default callback, which does nothing."""
