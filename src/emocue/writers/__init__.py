"""Writing predictions to files and streams.

A group is the predictions of one input. Each format is a module with a function
`write(groups, stream, output_directory)`. Links to recordings are relative to `output_directory`,
which is None for a stream.
"""

import importlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import IO, Any, TextIO

from emocue.core.arguments import validate_path
from emocue.core.errors import OutputError, SettingsError, require_extra
from emocue.core.prediction import Notice, Prediction
from emocue.writers.files import (
    FormatLimitError,
    check_not_input,
    check_output_path,
    check_suffix,
    name_output_in_errors,
    open_output,
)
from emocue.writers.formatting import describe_conversation, format_count
from emocue.writers.rows import Group

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Format:
    """An output format.

    Attributes:
        module: The name of the writer's module in this package.
        suffix: The file suffix, or None if the format is only printed.
        encoding: The encoding of a saved file, or None for a binary format.
        requires_times: Whether a conversation without times is refused.
        max_conversations: The most conversations that one file holds, if there is a limit.
        lists_notices: Whether the module's `write` takes the run's notices as a fourth argument.
        extra: The package extra that the writer needs, and a module that it installs.
    """

    module: str
    suffix: str | None
    encoding: str | None = "utf-8"
    requires_times: bool = False
    max_conversations: int | None = None
    lists_notices: bool = False
    extra: tuple[str, str] | None = None

    def import_writer(self) -> ModuleType:
        """Import the writer's module, or raise an error that names the missing extra."""
        if self.extra:
            require_extra(*self.extra)
        return importlib.import_module(f"{__name__}.{self.module}")

    def write(
        self,
        groups: Iterable[Group],
        stream: IO[Any],
        output_directory: Path | None,
        notices: Sequence[Notice] = (),
    ) -> None:
        """Write predictions in this format.

        Args:
            groups: The predictions of each input. The iterable may be lazy.
            stream: A text stream, or a binary one if `encoding` is None.
            output_directory: The directory to which links to recordings are relative.
            notices: The run's errors and warnings, for a format that lists them.
        """
        writer = self.import_writer()
        extra_arguments = [notices] if self.lists_notices else []
        writer.write(self._check_groups(groups), stream, output_directory, *extra_arguments)

    def _check_groups(self, groups: Iterable[Group]) -> Iterator[Group]:
        conversation_count = 0
        for group in groups:
            conversation_count += len(group)
            self.check_conversations(group, conversation_count)
            yield group

    def check_conversations(self, predictions: Iterable[Prediction], total_count: int = 1) -> None:
        """Raise FormatLimitError unless the format holds `predictions`, among `total_count`."""
        if self.max_conversations and total_count > self.max_conversations:
            raise FormatLimitError(
                f"A {self.suffix} file holds {format_count(self.max_conversations, 'conversation')}"
                ", and this result has more. Write a file for each input, or write .csv or .html."
            )
        for prediction in predictions if self.requires_times else ():
            if all(turn.start is None for turn in prediction.turns):
                raise FormatLimitError(
                    f"{describe_conversation(prediction.conversation)} has no times, and a "
                    f"{self.suffix} file needs them. Give a timed transcript, or write .csv, "
                    ".xlsx, .jsonl or .html instead."
                )


FORMATS = {
    "table": Format("terminal", None),
    "csv": Format("csv", ".csv", "utf-8-sig"),  # Excel reads UTF-8 without a BOM as ANSI.
    "jsonl": Format("jsonl", ".jsonl"),
    "xlsx": Format("xlsx", ".xlsx", None),
    "parquet": Format("parquet", ".parquet", None, extra=("parquet", "arro3")),
    "vtt": Format("vtt", ".vtt", requires_times=True),
    "html": Format("report", ".html", lists_notices=True),
    "eaf": Format("elan", ".eaf", requires_times=True, max_conversations=1),
    "textgrid": Format("textgrid", ".TextGrid", requires_times=True, max_conversations=1),
    "svg": Format("svg", ".svg", max_conversations=20),
}


def save(
    groups: Iterable[Group],
    path: str | Path,
    *,
    notices: Sequence[Notice] = (),
    overwrite: bool = False,
    sources: Iterable[Path] = (),
) -> None:
    """Write a file atomically, in the format that its suffix names.

    Args:
        groups: The predictions of each input. The iterable may be lazy.
        path: The output file.
        notices: The run's errors and warnings, which the HTML report lists. They are read after
            `groups` is exhausted.
        overwrite: Also replace a file that is not an unedited result. An input is never replaced.
        sources: Input files besides those that the predictions name.
    """
    path = validate_path("path", path)
    output_format = get_format(path)
    sources = set(sources)
    check_target(path, sources, overwrite)

    def iterate_checked_groups() -> Iterator[Group]:
        for group in filter(None, groups):
            files = _list_input_files(group)
            check_not_input(path, files)
            sources.update(files)
            yield group

    remaining = iterate_checked_groups()
    if (first := next(remaining, None)) is None:
        raise OutputError(f"{path}: not written, because there is no result.")
    logger.info("Writing %s with the %s writer", path, output_format.module)
    with open_output(path, output_format.encoding, overwrite, sources) as stream:
        output_format.write(chain([first], remaining), stream, path.parent.resolve(), notices)


def dump(
    groups: Iterable[Group], stream: TextIO, format: str, *, notices: Sequence[Notice] = ()
) -> None:
    """Write to an open text stream.

    Args:
        groups: The predictions of each input. The iterable may be lazy.
        stream: The destination.
        format: The name of a text format in `FORMATS`.
        notices: As for `save`.
    """
    check_format(format)
    FORMATS[format.lower()].write(filter(None, groups), stream, None, notices)


def check_format(format: str, formats: Mapping[str, Format] = FORMATS) -> None:
    """Raise SettingsError unless `format` names one of `formats` that can be printed."""
    names = [name for name, candidate in formats.items() if candidate.encoding]
    if format.lower() not in names:
        remedy = f', or save a file with `output="NAME.{format}"`' if format in formats else ""
        raise SettingsError(
            f"The format {format!r} cannot be printed. Choose from {', '.join(names)}{remedy}."
        )


def check_target(path: Path, inputs: Iterable[Path], overwrite: bool = False) -> None:
    """Raise OutputError for a path that `save` would refuse, so that a run can fail early.

    Args:
        path: The output file.
        inputs: The files that the run reads.
        overwrite: As for `save`.
    """
    check_output_path(path, inputs, overwrite, _list_suffixes())
    if extra := get_format(path).extra:
        require_extra(*extra)


def check_conversations(predictions: Sequence[Prediction], path: Path) -> None:
    """Raise OutputError if the format of `path` cannot hold `predictions`."""
    with name_output_in_errors(path):
        get_format(path).check_conversations(predictions, len(predictions))


def get_format(path: Path) -> Format:
    """Return the format that the suffix of `path` names, in any letter case."""
    check_suffix(path, _list_suffixes())
    return next(f for f in FORMATS.values() if (f.suffix or "").lower() == path.suffix.lower())


def _list_suffixes() -> list[str]:
    return [candidate.suffix for candidate in FORMATS.values() if candidate.suffix]


def _list_input_files(group: Group) -> set[Path]:
    recordings = {t.utterance.media.path for p in group for t in p.turns if t.utterance.media}
    return recordings | {p.conversation.source for p in group if p.conversation.source}
