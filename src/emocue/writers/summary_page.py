"""A summary as an HTML page: trends by period, and a sortable table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from emocue.analysis.summary import SummaryTable, Trend, compute_trends
from emocue.core.prediction import Notice
from emocue.writers.pages import load_template
from emocue.writers.palette import assign_css_classes, assign_styles

MAX_TABLE_ROWS = 5000
MAX_TRENDS = 25
MAX_TICKS = 6


@dataclass(frozen=True, slots=True)
class TrendPoint:
    """One period of one line. Coordinates are percentages of the plot."""

    x: float
    y: float
    period: str
    share: float
    turn_count: int


def render_page(table: SummaryTable, notices: Sequence[Notice] = ()) -> str:
    """Return the page for `table`, which lists the run's `notices`."""
    periods, trends = compute_trends(table)
    shown = trends[:MAX_TRENDS] if len(periods) > 1 else []
    max_share = max(
        (
            max(c["negative"], c["positive"]) / c["labelled"]
            for t in shown
            for c in t.counts.values()
        ),
        default=0,
    )
    axis_limit = max(math.ceil(max_share * 10), 1) / 10
    offsets = {period: round(100 * (i + 0.5) / len(periods), 2) for i, period in enumerate(periods)}
    palette = assign_styles(table.emotions)
    groups = [group for _, group in table.groups]
    labelled_count = sum(group.labelled_count for group in groups) or 1
    return load_template("summary.html").render(
        title=f"Emotions by {' and '.join(table.key_columns)}" if table.key_columns else "Emotions",
        table=table,
        notices=notices,
        palette=palette,
        styles=assign_css_classes(palette),
        max_rows=MAX_TABLE_ROWS,
        turn_count=sum(group.turn_count for group in groups),
        shares={
            sentiment: sum(group.count_sentiment(sentiment) for group in groups) / labelled_count
            for sentiment in ("negative", "positive")
        },
        axis_limit=axis_limit,
        ticks=list(offsets.items())[:: math.ceil(len(periods) / MAX_TICKS) or 1],
        trends=[(trend.key, _build_lines(trend, offsets, axis_limit)) for trend in shown],
        omitted_trend_count=len(trends) - len(shown) if shown else 0,
    )


def _build_lines(
    trend: Trend, offsets: dict[str, float], axis_limit: float
) -> dict[str, list[list[TrendPoint]]]:
    """Return each sentiment's line as segments, which break at periods without turns."""

    def build_point(period: str, sentiment: str) -> TrendPoint:
        counts = trend.counts[period]
        share = counts[sentiment] / counts["labelled"]
        y = round(100 - 100 * share / axis_limit, 1)
        return TrendPoint(offsets[period], y, period, share, counts["labelled"])

    runs = [
        list(run) for has_turns, run in groupby(offsets, trend.counts.__contains__) if has_turns
    ]
    return {
        sentiment: [[build_point(period, sentiment) for period in run] for run in runs]
        for sentiment in ("positive", "negative")
    }
