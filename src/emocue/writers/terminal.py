"""A coloured table for the terminal.

Lines are laid out here, one turn at a time, because rich's Table needs every row before it prints
the first, and takes about a millisecond for each.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import COLOR_SYSTEMS, Console
from rich.style import Style

from emocue.analysis.ablations import find_deciding_modalities
from emocue.core.prediction import Turn
from emocue.writers.formatting import (
    DISPLAY_NAMES,
    describe_ablations,
    format_single_line,
    format_time,
    is_uncertain,
)
from emocue.writers.palette import assign_styles
from emocue.writers.rows import Group, iterate_in_row_order, peek_multiple

MAX_TABLE_WIDTH = 140
MAX_COLUMN_WIDTH = 18
MIN_TEXT_WIDTH = 20
"""With less space than this beside the other columns, the text is printed below them."""
_COLUMN_GAP = "  "
_BIDI_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True, slots=True)
class Column:
    """A column of single-line cells, each with a rich style definition."""

    title: str
    cells: Sequence[str]
    styles: Sequence[str]
    width: int


def build_column(
    title: str,
    cells: Sequence[str],
    styles: str | Sequence[str] = "",
    max_width: int = MAX_COLUMN_WIDTH,
) -> Column:
    """Build a column as wide as its content.

    Args:
        title: The heading.
        cells: Text that `sanitize_text` has processed, or that needs no processing.
        styles: One style for all cells, or one for each.
        max_width: The width at which cells are truncated, in terminal cells.
    """
    width = min(max(map(_measure_width, {title, *cells})), max_width)
    return Column(title, cells, [styles] * len(cells) if isinstance(styles, str) else styles, width)


def sanitize_text(text: str) -> str:
    """Return `text` on one line, without characters that control the terminal or the direction."""
    return format_single_line(text if text.isascii() else _BIDI_CONTROLS.sub("", text))


class Terminal:
    """A text stream with its width, colour system and encoding."""

    def __init__(self, stream: TextIO) -> None:
        console = Console(file=stream)
        is_plain = console.no_color or console.legacy_windows
        self._colour_system = None if is_plain else COLOR_SYSTEMS.get(console.color_system or "")
        self._encoding = console.encoding
        self._stream = stream
        self.width = min(console.width, MAX_TABLE_WIDTH)
        self.supports_unicode = console.encoding.startswith("utf")

    def apply_style(self, text: str, style: str) -> str:
        """Return `text` with the escape codes of `style`, if the terminal has colours."""
        return _parse_style(style).render(text, color_system=self._colour_system) if style else text

    def write_line(self, text: str = "") -> None:
        """Write `text`, replacing characters that the encoding lacks."""
        if not self.supports_unicode:
            text = text.encode(self._encoding, "replace").decode(self._encoding)
        self._stream.write(f"{text.rstrip()}\n")

    def write_table(
        self,
        columns: Sequence[Column],
        text_title: str,
        texts: Sequence[str],
        notes: Sequence[str],
        optional_titles: Collection[str] = (),
    ) -> None:
        """Write fixed-width columns followed by a column of wrapped text.

        Args:
            columns: The fixed-width columns. One without any content is omitted.
            text_title: The heading of the last column.
            texts: The last column's cells.
            notes: A dimmed line to print below each of `texts`, or "".
            optional_titles: The columns to omit, in this order, while the table is too wide.
        """
        columns = [column for column in columns if any(column.cells)]
        for title in optional_titles:
            if _sum_widths(columns) - len(_COLUMN_GAP) > self.width:
                columns = [column for column in columns if column.title != title]
        used_width = _sum_widths(columns)
        is_inline = self.width - used_width >= MIN_TEXT_WIDTH
        indent = " " * (used_width if is_inline else 2)
        longest = max(map(_measure_width, [text_title, *texts, *notes]))
        text_width = max(min(self.width - len(indent), longest), 2)

        titles = [set_cell_size(column.title, column.width) for column in columns]
        header = _COLUMN_GAP.join(titles + [text_title] * is_inline)
        self.write_line(self.apply_style(header.rstrip(), "bold"))
        rule = ("─" if self.supports_unicode else "-") * min(used_width + text_width, self.width)
        self.write_line(self.apply_style(rule, "dim"))

        format_cell = lru_cache(maxsize=1024)(self._format_cell)
        for row, (text, note) in enumerate(zip(texts, notes, strict=True)):
            cells = "".join([format_cell(c.cells[row], c.styles[row], c.width) for c in columns])
            lines = _wrap_text(text, text_width)
            lines += [self.apply_style(line, "dim") for line in _wrap_text(note, text_width)]
            for left, right in zip_longest([cells], lines if is_inline else ["", *lines]):
                self.write_line((left or indent) + (right or ""))

    def _format_cell(self, text: str, style: str, width: int) -> str:
        if _measure_width(text) > width:  # Generated ids often differ only in their ends.
            head = set_cell_size(text, (width - 1) // 2)
            tail = set_cell_size(text[::-1], width // 2)[::-1]
            text = f"{head}{'…' if self.supports_unicode else '~'}{tail}"
        return self.apply_style(set_cell_size(text, width), style) + _COLUMN_GAP


def write(groups: Iterable[Group], stream: TextIO, output_directory: Path | None) -> None:
    """Write a table for each input. The parameters are those of `writers.Format.write`."""
    terminal = Terminal(stream)
    has_sources, groups = peek_multiple(groups)
    for index, group in enumerate(groups):
        if index:
            terminal.write_line()
        if has_sources:
            conversation = group[0].conversation
            name = sanitize_text(str(conversation.source or conversation.id))
            terminal.write_line(terminal.apply_style(name, "bold"))
        turns = [turn for _, turn in iterate_in_row_order(group)]
        terminal.write_table(
            list(_build_columns(group, turns, "→" if terminal.supports_unicode else ">")),
            "text",
            [sanitize_text(turn.text) for turn in turns],
            [format_single_line(describe_ablations(turn)) for turn in turns],
            optional_titles=("sentiment", "sure", "time", "decided by"),
        )


def _build_columns(group: Group, turns: Sequence[Turn], shift_marker: str) -> Iterator[Column]:
    colours = {name: style.colour for name, style in assign_styles(group[0].emotions).items()}
    if len(group) > 1:
        yield build_column("conversation", [sanitize_text(t.conversation) for t in turns], "dim")
    if any(len(p.turns) < len(p.conversation) for p in group):  # Only some turns are shown.
        yield build_column("index", [str(t.index) for t in turns], "dim")
    yield build_column(
        "time", ["" if t.start is None else format_time(t.start) for t in turns], "dim"
    )
    yield build_column("speaker", [sanitize_text(t.speaker or "") for t in turns], "bold")
    yield build_column(
        "emotion",
        [format_single_line(t.emotion or "-") for t in turns],
        [colours.get(t.emotion or "", "dim") for t in turns],
    )
    yield build_column(
        "sure",
        ["" if t.confidence is None else f"{t.confidence:4.0%}" for t in turns],
        ["dim" if is_uncertain(t) else "" for t in turns],
    )
    yield build_column(
        "sentiment",
        [f"{shift_marker if t.shift else ' '} {t.sentiment}" if t.sentiment else "" for t in turns],
        ["" if t.shift else "dim" for t in turns],
    )
    modalities = map(find_deciding_modalities, turns)
    yield build_column("decided by", ["+".join(DISPLAY_NAMES[m] for m in ms) for ms in modalities])


def _sum_widths(columns: Sequence[Column]) -> int:
    return sum(column.width + len(_COLUMN_GAP) for column in columns)


def _measure_width(text: str) -> int:
    """Return the width in terminal cells. ASCII bypasses rich's cache, which long tables thrash."""
    return len(text) if text.isascii() else cell_len(text)


def _wrap_text(text: str, width: int) -> list[str]:
    """Break `text` at spaces into lines of at most `width` terminal cells."""
    if _measure_width(text) <= width:
        return [text] if text else []
    lines, line, line_width = [], "", 0
    for word in text.split(" "):
        word_width = _measure_width(word)
        if line and line_width + 1 + word_width <= width:
            line, line_width = f"{line} {word}", line_width + 1 + word_width
            continue
        *full_lines, remainder = chop_cells(word, width) if word_width > width else [word]
        lines += [line, *full_lines] if line else full_lines
        line, line_width = remainder, _measure_width(remainder)
    return [*lines, line]


@cache
def _parse_style(definition: str) -> Style:
    return Style.parse(definition)
