"""Tables as Markdown, LaTeX and CSV."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from emocue.studies.results import TASKS, StudyResult
from emocue.studies.statistics import Summary
from emocue.studies.tables import Cell, Reference, Table
from emocue.writers.formatting import format_single_line

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{
            character: f"{{{character}}}" for character in "[]*"
        },  # `\\` would parse them as options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "–": "--",
    }
)


def format_text_rows(table: Table) -> list[list[str]]:
    """Return the header and the rows of `table` as plain text."""
    columns = (
        [
            format_single_line(column.title),
            *(_format_cell(cell, column.format) for cell in column.cells),
        ]
        for column in table.columns
    )
    return [list(row) for row in zip(*columns, strict=True)]


def _format_cell(cell: Cell, format: str) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, str):
        return format_single_line(cell)
    if isinstance(cell, Reference):
        return cell.label
    if not isinstance(cell, Summary):
        return f"{cell:{format}}"
    return f"{cell.mean:{format}}" + (
        "" if cell.deviation is None else f" ± {cell.deviation:{format}}"
    )


def render_markdown(title: str, tables: Sequence[Table]) -> str:
    """Render `tables` as a document headed `title`."""

    def escape_text(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", format_single_line(text))

    lines = [f"# {escape_text(title)}"]
    for table in tables:
        header, *rows = (
            f"| {' | '.join(map(escape_text, row))} |" for row in format_text_rows(table)
        )
        rule = "|---|" + "---:|" * (len(table.columns) - 1)
        lines += ["", f"## {table.title}", "", header, rule, *rows, "", escape_text(table.note)]
        lines += (f"\n{escape_text(footnote)}" for footnote in table.footnotes)
    return "\n".join(lines) + "\n"


def render_latex(title: str, tables: Sequence[Table]) -> str:
    """Render `tables`, with `title` in each caption."""
    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in format_text_rows(table)
        )
        caption = " ".join([f"{title}. {table.title}. {table.note}", *table.footnotes])
        caption = format_single_line(caption).translate(_LATEX)
        lines += ["", r"\begin{table*}", r"\centering", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}", r"\toprule", header]
        lines += [r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def build_summary_rows(tables: Sequence[Table]) -> list[Sequence[float | str | None]]:
    """Join `tables` into one row for each variant, with deviations in columns of their own."""
    columns: list[list[float | str | None]] = []
    for table in tables:
        for column in table.columns[bool(columns) :]:
            title = f"{table.title}: {column.title}" if columns else column.title
            columns.append([title, *map(_get_cell_value, column.cells)])
            if any(isinstance(cell, Summary) for cell in column.cells):
                deviations = (c.deviation if isinstance(c, Summary) else None for c in column.cells)
                columns.append([f"{title} (deviation)", *deviations])
    return list(zip(*columns, strict=True))


def _get_cell_value(cell: Cell) -> float | str | None:
    if isinstance(cell, Reference):
        return cell.text
    return cell.mean if isinstance(cell, Summary) else cell


def build_run_rows(result: StudyResult) -> Iterator[Sequence[float | str | None]]:
    """Yield a header, and a row for each run of `result`."""
    metrics = list(product(result.evaluations, TASKS, ("accuracy", "weighted_f1")))
    costs = "epochs", "seconds", "peak_mb"
    yield ["variant", "seed", *map("_".join, metrics), *costs, "folder", "fold", "warnings"]
    for row in result.rows:
        for run in row.runs:
            yield [
                row.variant.name,
                run.seed,
                *(
                    getattr(run.get_scores(name, task), metric, None)
                    for name, task, metric in metrics
                ),
                len(run.result.history),
                run.result.seconds,
                run.result.peak_mb,
                f"runs/{run.directory.name}",
                run.fold + 1 if result.fold_count > 1 else None,
                " ".join(result.list_warnings(run, result.get_main_task(row))),
            ]
