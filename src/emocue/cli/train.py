"""emocue train"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from emocue.cli import options
from emocue.cli.console import print_message, show_progress
from emocue.core.progress import ignore_progress


def train(
    data: options.Data,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The new model directory.")
    ],
    preset: Annotated[
        str | None,
        Option(metavar="NAME", help="A paper's or a bundled model's settings. [default: by data]"),
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="A file of settings.")] = None,
    overrides: options.Overrides = None,
    start: Annotated[
        list[str] | None,
        Option(
            "--from",
            metavar="NAME|DIR",
            help="Adapt this model, such as base, to the data. Several are averaged.",
        ),
    ] = None,
    features: options.Features = None,
    columns: options.Columns = None,
    layout: options.Layout = None,
    label_map: options.LabelMap = None,
    store: options.Store = None,
    seed: Annotated[int | None, Option(metavar="N", help="The random seed. [default: 0]")] = None,
    resume: Annotated[bool, Option("--resume", help="Resume the interrupted run.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in DIR.")] = False,
) -> None:
    """Train a model on labelled conversations."""
    from emocue.core.settings import validate_settings

    settings = options.parse_settings(overrides, config)
    config_preset = settings.pop("preset", None)
    settings |= {key: v for key, v in {"seed": seed, "start": start}.items() if v is not None}
    validate_settings(settings)
    corpus = options.load_data(data, features, columns, layout, label_map)

    import emocue
    from emocue.inference.checkpoint import WEIGHTS, check_target

    if resume and not overwrite and (output / WEIGHTS).exists():
        print_message(f"{output} already holds a finished model, so there is nothing to resume.")
        return
    check_target(output, overwrite)
    state = Path(f"{output.resolve()}.resume")
    # Under torchrun, only one process prints and saves.
    is_main_process = os.environ.get("RANK", "0") == "0"
    with _suggest_resuming(state, is_main_process), show_progress() as progress:
        model = emocue.train(
            corpus,
            preset=preset or config_preset,
            settings=settings,
            store=store,
            state=state,
            resume=resume,
            progress=progress if is_main_process else ignore_progress,
        )
    if not is_main_process:
        return
    with show_progress() as progress:
        model.save(output, overwrite=overwrite, progress=progress)
    state.unlink(missing_ok=True)
    task = model.settings.task
    scores = [epoch[f"dev_{task}"] for epoch in model.history]
    score = scores[-1] if model.settings.keep_epoch == "last" else max(scores)
    print_message(f"Saved {output}. Weighted F1 for {task} on dev: {score:.1f}.")


@contextmanager
def _suggest_resuming(state: Path, is_main_process: bool) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if is_main_process and state.exists():
            print_message("Interrupted. Run the same command with --resume to continue.")
        raise
