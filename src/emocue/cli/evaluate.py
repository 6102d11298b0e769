"""emocue evaluate"""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from emocue.cli import options
from emocue.cli.console import show_progress


def evaluate(
    data: options.Data,
    model: options.ModelName = None,
    split: Annotated[
        str | None,
        Option(
            metavar="NAME", help="train, dev, test or all. [default: test, if there are splits]"
        ),
    ] = None,
    modalities: options.Modalities = None,
    features: options.Features = None,
    columns: options.Columns = None,
    layout: options.Layout = None,
    label_map: options.LabelMap = None,
    store: options.Store = None,
    live: Annotated[bool, Option("--live", help="Label each turn from the past alone.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="report.html", help="Also write a report.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model on labelled conversations."""
    import emocue
    from emocue.infra.atomic import check_writable
    from emocue.writers import evaluation as writer

    sources = [data, *options.parse_feature_files(features).values()]
    if output:
        writer.check_target(output, sources, overwrite)
        check_writable(output)
    corpus = options.load_data(data, features, columns, layout, label_map)
    with show_progress() as progress:
        evaluation = emocue.evaluate(
            emocue.load(model),
            corpus,
            split=split,
            modalities=modalities,
            live=live,
            store=store,
            progress=progress,
        )
    if output:
        writer.save(evaluation, output, overwrite=overwrite, sources=sources)
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2))
    else:
        writer.show(evaluation, sys.stdout)
