"""emocue study"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, echo

from emocue.cli import options
from emocue.cli.console import print_message, show_progress

if TYPE_CHECKING:
    from emocue.studies.results import StudyResult


def study(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The study.")],
    output: Annotated[
        Path,
        Option(
            "-o", "--output", metavar="DIR", help="For runs and reports; finished runs are reused."
        ),
    ],
    data: Annotated[
        list[Path] | None, Option("--data", metavar="DATA", help="Use this data, not the file's.")
    ] = None,
    features: options.Features = None,
    columns: options.Columns = None,
    layout: options.Layout = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="For the variants that name no preset.")
    ] = None,
    overrides: options.Overrides = None,
    seeds: Annotated[
        str | None, Option(metavar="N|A,B", help="How many seeds, or which: 5, or 0,1,2.")
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Cross-validate: score every turn once for each seed.")
    ] = None,
    fold_by: Annotated[
        str | None, Option(metavar="conversation|speaker", help="The unit that a fold holds out.")
    ] = None,
    dev_only: Annotated[bool, Option("--dev-only", help="Do not score test.")] = False,
    best_test_epoch: Annotated[
        bool | None,
        Option(
            "--best-test-epoch/--no-best-test-epoch",
            help="Add the score of the epoch that is best on test.",
        ),
    ] = None,
    keep_models: Annotated[bool, Option("--keep-models", help="Keep each run's model.")] = False,
    tsne: Annotated[
        bool, Option("--tsne", help="Draw t-SNE before and after the network.")
    ] = False,
    ray: options.Ray = None,
) -> None:
    """Compare variants over several seeds: tables, t-tests and plots."""
    from emocue.studies.study import read_study

    values = {
        "data": data,
        "features": options.parse_feature_files(features),
        "columns": options.parse_pairs(columns),
        "layout": layout,
        "preset": preset,
        "settings": options.parse_settings(overrides),
        "dev_only": dev_only,
        "keep_models": keep_models,
        "tsne": tsne,
    }
    overridden: dict[str, object] = {key: value for key, value in values.items() if value}
    optional = {"best_test_epoch": best_test_epoch, "folds": folds, "fold_by": fold_by}
    overridden |= {key: value for key, value in optional.items() if value is not None}
    if seeds is not None:
        overridden["seeds"] = int(seeds) if seeds.isdecimal() else seeds.replace(",", " ").split()
    loaded = read_study(file, **overridden)

    from emocue.studies.running import run_study

    with show_progress() as progress:
        results = run_study(loaded, output, ray=ray, progress=progress)
    for result in results:
        _print_result(result)
    if any(result.failures for result in results):
        raise Exit(2)


def _print_result(result: StudyResult) -> None:
    from emocue.cli.aligned import align_columns
    from emocue.studies.formats import format_text_rows
    from emocue.studies.tables import build_tables
    from emocue.writers.formatting import format_count, format_single_line

    if runs := {run.directory for row in result.rows for run in row.runs}:
        for table in build_tables(result):
            if not table.is_detail:
                lines = [
                    format_single_line(f"{result.title}. {table.title}"),
                    *align_columns(format_text_rows(table)),
                ]
                echo(
                    "\n".join(
                        [*lines, *map(format_single_line, [table.note, *table.footnotes]), ""]
                    )
                )
        reused = len(runs) - result.trained_count
        print_message(
            f"Wrote {result.directory}, from {format_count(len(runs), 'run')}, of "
            f"which {reused} reused."
        )
    for failure in result.failures:
        print_message(f"error: {failure}")
