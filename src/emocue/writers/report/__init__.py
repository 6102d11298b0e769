"""The report: one HTML file that makes no network request."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from emocue.analysis.moments import find_least_certain
from emocue.core.conversation import Conversation
from emocue.core.prediction import Notice
from emocue.writers.formatting import MIN_CONFIDENCE, format_count, is_uncertain
from emocue.writers.pages import embed_page, load_template
from emocue.writers.palette import assign_css_classes, assign_styles
from emocue.writers.report.overview import build_overview
from emocue.writers.report.sections import Section, format_position
from emocue.writers.rows import Group

MAX_CHARTED_CONVERSATIONS = 1000
"""Later conversations have only a transcript, which bounds the size of the page."""
MAX_NOTEBOOK_TURNS = 2000
LEAST_CERTAIN_COUNT = 20


def render(
    groups: Iterable[Group],
    *,
    title: str | None = None,
    folder: Path | None = None,
    notices: Sequence[Notice] = (),
) -> str:
    """Return the report as a string.

    Args:
        groups: The predictions of each input.
        title: The heading; by default, the input's name or the number of conversations.
        folder: The directory to which links to recordings are relative. Without it the page has
            no player.
        notices: The inputs that were left out, and the run's warnings.
    """
    return "".join(_generate_page(groups, title, folder, notices))


def write(
    groups: Iterable[Group],
    stream: TextIO,
    output_directory: Path | None,
    notices: Sequence[Notice] = (),
) -> None:
    """Write the report. The parameters are those of `writers.Format.write`."""
    stream.writelines(_generate_page(groups, None, output_directory, notices))


def render_frame(groups: Iterable[Group], notices: Sequence[Notice] = ()) -> str:
    """Return the first `MAX_NOTEBOOK_TURNS` turns of `groups`, with `notices`, for a notebook."""
    shown, remaining = [], MAX_NOTEBOOK_TURNS
    for prediction in (prediction for group in groups for prediction in group):
        if remaining > 0:
            shown.append(replace(prediction, turns=prediction.turns[:remaining]))
        remaining -= len(prediction.turns)
    frame = embed_page(render([shown], notices=notices))
    if remaining < 0:
        frame += (
            f"<p>This omits the last {format_count(-remaining, 'turn')}. "
            'For all of them, call <code>.save("report.html")</code>.</p>'
        )
    return frame


def name_conversations(conversations: Sequence[Conversation]) -> list[str]:
    """Return a display name for each of `conversations`, with its file if there are several."""
    sources = {conversation.source for conversation in conversations if conversation.source}
    file_names = _name_files(sources) if len(sources) > 1 else {}
    has_splits = len({conversation.split for conversation in conversations}) > 1
    names = []
    for conversation in conversations:
        name, source = conversation.id, conversation.source
        if source and source.stem == name:
            name = file_names.get(source, source.name)
        elif source in file_names:
            name = f"{file_names[source]}: {name}"
        names.append(
            f"{name} ({conversation.split})" if has_splits and conversation.split else name
        )
    return names


def _name_files(sources: Collection[Path]) -> dict[Path | None, str]:
    """The page may be shared, so it names a directory only to distinguish two files."""
    counts = Counter(source.name for source in sources)
    return {s: "/".join(s.parts[-2:]) if counts[s.name] > 1 else s.name for s in sources}


def _generate_page(
    groups: Iterable[Group],
    title: str | None,
    output_directory: Path | None,
    notices: Sequence[Notice],
) -> Iterator[str]:
    predictions = [prediction for group in groups for prediction in group if prediction.turns]
    palette = assign_styles(emotion for p in predictions for emotion in p.emotions)
    styles = assign_css_classes(palette)
    names = name_conversations([prediction.conversation for prediction in predictions])
    sources = {p.conversation.source for p in predictions if p.conversation.source}
    if len(names) == 1:
        default_title = names[0]
    else:
        default_title = (
            sources.pop().name if len(sources) == 1 else format_count(len(names), "conversation")
        )
    overview = build_overview(predictions)
    uncertain = [(i, t) for i, p in enumerate(predictions) for t in p.turns if is_uncertain(t)]
    page = load_template("report.html").stream(
        title=title or default_title,
        names=names,
        predictions=predictions,
        notices=notices,
        palette=palette,
        styles=styles,
        min_confidence=MIN_CONFIDENCE,
        max_charted=MAX_CHARTED_CONVERSATIONS,
        overview=overview,
        uncertain_count=len(uncertain),
        least_certain=find_least_certain(uncertain, LEAST_CERTAIN_COUNT),
        format_position=format_position,
        sections=(
            Section(p.turns, overview, i, styles, output_directory, i < MAX_CHARTED_CONVERSATIONS)
            for i, p in enumerate(predictions)
        ),
        has_player=bool(output_directory)
        and any(t.utterance.media for p in predictions for t in p.turns),
    )
    page.enable_buffering(1000)
    return page
