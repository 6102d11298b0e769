"""Means, deviations and the paired t-test over seeds."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

MIN_DEVIATION = 1e-9
"""Differences that vary by less than this vary by rounding alone."""


@dataclass(frozen=True, slots=True)
class Summary:
    mean: float
    deviation: float | None
    """The sample's (n - 1); None for a single run."""


def summarise_values(values: Iterable[float | None]) -> Summary | None:
    """Summarise the `values` that are not None."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Summary(statistics.fmean(known), statistics.stdev(known) if len(known) > 1 else None)


def compute_paired_p(one: Mapping[int, float], other: Mapping[int, float]) -> float | None:
    """The two-sided p-value over the seeds of both `one` and `other`; None if t is undefined."""
    differences = [one[seed] - other[seed] for seed in sorted(one.keys() & other.keys())]
    summary = summarise_values(differences)
    if summary is None or summary.deviation is None or summary.deviation < MIN_DEVIATION:
        return None
    from scipy.special import stdtr  # Student's distribution, without scipy.stats's import time

    t = summary.mean / summary.deviation * math.sqrt(len(differences))
    return float(2 * stdtr(len(differences) - 1, -abs(t)))
