"""emocue export"""

from pathlib import Path
from typing import Annotated

from typer import Option

from emocue.cli.console import print_message, show_progress


def export(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The new directory.")],
    model: Annotated[
        str, Option(metavar="NAME|DIR", help="A bundled model, a model directory or a hub id.")
    ] = "base",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in DIR.")] = False,
) -> None:
    """Write a model as a directory that runs offline and without PyTorch."""
    import emocue

    with show_progress() as progress:
        emocue.load(model).export(output, overwrite=overwrite, progress=progress)
    print_message(f"Exported to {output}. Use it with --model {output}.")
