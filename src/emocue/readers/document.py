"""One input file, as the parser of every format receives it."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from emocue.core.conversation import Conversation, Utterance
from emocue.core.errors import InputError
from emocue.readers import limits
from emocue.text.charset import decode_text

STDIN = "standard input"
_SAMPLE_CHARACTERS = 200_000
"""The length of the prefix from which a file's format is detected."""
_HEAD_LINE_COUNT = 100
_CODE_FENCE = re.compile(r"```\w*(?=[\r\n])")
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
_LINE = re.compile(r"([^\r\n]*)(?:\r{0,2}\n|\r|\Z)")


@dataclass(frozen=True)
class Document:
    """A file's content, with the caller's options for reading it."""

    name: str
    data: bytes
    path: Path | None = None
    """None for uploads and standard input, whose cells must not reference local files."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The table column that the caller selected for each field."""

    @classmethod
    def open(cls, source: str | Path, columns: Mapping[str, str] | None = None) -> Document:
        """Read the file `source`, or standard input for "-", within the size limit."""
        if str(source) == "-":
            return cls(STDIN, _read_stream(sys.stdin.buffer, STDIN), None, columns or {})
        path = Path(source)
        try:
            limits.check_bytes(path.stat().st_size, str(path))
            with path.open("rb") as file:
                data = file.read() if path.is_file() else _read_stream(file, str(path))
        except OSError as error:
            raise convert_os_error(path, error) from error
        return cls(str(path), data, path, columns or {})

    @property
    def stem(self) -> str:
        return "stdin" if self.name == STDIN else PurePath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @cached_property
    def text(self) -> str:
        """The decoded content, without a Markdown code fence around it."""
        text = decode_text(self.data, self.name)
        fence = _CODE_FENCE.match(text)
        return text[fence.end() :].rstrip().removesuffix("```") if fence else text

    @cached_property
    def sample(self) -> str:
        """The prefix of the text from which its format is detected."""
        return self.text[: len(self.text) - len(self.text.lstrip()) + _SAMPLE_CHARACTERS]

    @cached_property
    def head(self) -> list[str]:
        """The first non-blank lines, stripped."""
        lines = map(str.strip, split_lines(self.sample.lstrip()))
        return list(islice(filter(None, lines), _HEAD_LINE_COUNT))

    def iterate_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line after its one-based number."""
        limits.check_lines(self.text, self.name)
        return enumerate(split_lines(self.text), 1)

    def build_error(self, line_number: int, problem: str) -> InputError:
        """Return an error that locates `problem` at `line_number`."""
        return InputError(f"{self.name}, line {line_number}: {problem}")

    def build_conversation(self, utterances: Iterable[Utterance]) -> list[Conversation]:
        """Return `utterances` as the file's only conversation, or no conversation for none."""
        numbered = tuple(
            Utterance(u.text, u.speaker, u.start, u.end, u.emotion, u.sentiment, None, row, u.extra)
            for row, u in enumerate(islice(utterances, limits.MAX_UTTERANCES + 1))
        )
        limits.check_utterances(len(numbered), self.name)
        return [Conversation(self.stem, numbered, source=self.path)] if numbered else []


def _read_stream(stream: Any, name: str) -> bytes:
    """Read in chunks: a pipe has no size, and one `read(limit)` would allocate the whole limit."""
    buffer = io.BytesIO()
    while chunk := stream.read1(2**20):
        limits.check_bytes(buffer.tell() + len(chunk), name)
        buffer.write(chunk)
    return buffer.getvalue()


def split_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text`, with any line ending, after `clean_text`."""
    return (match[1] for match in _LINE.finditer(clean_text(text)))


def clean_text(text: str) -> str:
    """Remove ANSI color codes from `text`, and replace its non-breaking spaces."""
    return (_ANSI_COLOR.sub("", text) if "\x1b" in text else text).replace("\xa0", " ")


def convert_os_error(path: Path, error: OSError) -> InputError:
    """Return the user-facing error for a `path` that raised `error`."""
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path} does not exist. Check the path.")
    if isinstance(error, IsADirectoryError):
        return InputError(f"{path} is a directory. Name a file in it.")
    return InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.")


def quote_text(value: str) -> str:
    """Return `value` truncated and escaped for use in a message."""
    return repr(value if len(value) <= 60 else value[:57] + "...")
