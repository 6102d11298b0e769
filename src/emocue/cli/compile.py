"""emocue compile"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from emocue.cli.console import print_message, show_progress


def compile_directory(
    directory: Annotated[Path, Argument(metavar="DIR", help="A model directory.")],
) -> None:
    """Write a model's outline.zip, with which it runs without PyTorch."""
    from emocue.export.model_export import compile_model

    with show_progress() as progress:
        compile_model(directory, progress)
    print_message(f"Compiled {directory}. It now runs without the 'train' extra.")
