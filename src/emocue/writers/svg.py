"""The timeline as a standalone SVG figure, with a panel for each conversation."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len

from emocue.writers.files import FormatLimitError
from emocue.writers.pages import load_template
from emocue.writers.palette import assign_styles, sort_by_sentiment
from emocue.writers.report import name_conversations
from emocue.writers.rows import Group
from emocue.writers.timeline import build_timeline


def write(groups: Iterable[Group], stream: TextIO, output_directory: Path | None) -> None:
    """Write the figure. The parameters are those of `writers.Format.write`."""
    predictions = [p for group in groups for p in group if any(t.sentiment for t in p.turns)]
    if not predictions:
        raise FormatLimitError("No turn has a label, so there is no timeline to draw.")
    names = name_conversations([prediction.conversation for prediction in predictions])
    palette = assign_styles(emotion for p in predictions for emotion in p.emotions)
    occurring = {turn.emotion for prediction in predictions for turn in prediction.turns}
    figure = load_template("timeline.svg").render(
        panels=[
            (name, build_timeline(p.turns)) for name, p in zip(names, predictions, strict=True)
        ],
        palette=palette,
        legend=[emotion for emotion in sort_by_sentiment(palette) if emotion in occurring],
        measure_text=cell_len,
    )
    stream.write(f"{figure}\n")
