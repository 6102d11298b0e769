"""A study's report files."""

import csv

from emocue.infra.atomic import write_atomically
from emocue.studies import formats
from emocue.studies.results import StudyResult
from emocue.studies.tables import build_tables
from emocue.writers.csv import escape_formula


def write_report(result: StudyResult, *, confusion: bool, tsne: bool) -> None:
    """Write the tables and plots. With no finished run, an earlier report is left as it is.

    Args:
        result: The study's results, which name the directory.
        confusion: Plot confusion matrices.
        tsne: Plot the t-SNE projections.
    """
    if not any(result.group_runs(row) for row in result.rows):
        return
    tables = list(build_tables(result))
    for name, render in (
        ("results.md", formats.render_markdown),
        ("results.tex", formats.render_latex),
    ):
        with write_atomically(result.directory / name) as temporary:
            temporary.write_text(render(result.title, tables), encoding="utf-8")
    sheets = {
        "results.csv": formats.build_summary_rows(tables),
        "runs.csv": formats.build_run_rows(result),
    }
    for name, rows in sheets.items():
        with (
            write_atomically(result.directory / name) as temporary,
            temporary.open("w", encoding="utf-8", newline="") as stream,
        ):
            safe = ([escape_formula(c) if isinstance(c, str) else c for c in row] for row in rows)
            csv.writer(stream).writerows(safe)

    from emocue.studies.figures import save_figures

    with write_atomically(result.directory / "figures") as temporary:
        temporary.mkdir()
        save_figures(result, temporary, confusion=confusion, tsne=tsne)
