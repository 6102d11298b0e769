"""emocue check"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, echo

from emocue.cli import options
from emocue.cli.console import show_progress

if TYPE_CHECKING:
    from emocue.corpora.checking import CorpusReport, Finding

MAX_LISTED_LOCATIONS = 5


def check(
    data: options.Data,
    features: options.Features = None,
    columns: options.Columns = None,
    layout: options.Layout = None,
    label_map: options.LabelMap = None,
    no_media: Annotated[bool, Option("--no-media", help="Do not decode the recordings.")] = False,
    as_json: Annotated[bool, Option("--json", help="Give JSON, with every location.")] = False,
) -> None:
    """Validate a corpus. The exit status is 1 if it has faults."""
    from emocue import corpora

    corpus = options.load_data(data, features, columns, layout, label_map)
    with show_progress() as progress:
        report = corpora.check(corpus, media=not no_media, progress=progress)
    echo(json.dumps(asdict(report), indent=2) if as_json else "\n".join(_format_report(report)))
    if report.faults:
        raise Exit(1)


def _format_report(report: CorpusReport) -> Iterator[str]:
    from emocue.cli.aligned import align_columns
    from emocue.writers.formatting import format_single_line

    yield from align_columns(
        [[format_single_line(name), *cells] for name, *cells in _format_counts(report)]
    )
    for title, findings in (("Faults", report.faults), ("Notes", report.notes)):
        if findings:
            yield f"\n{title}"
            yield from (
                "  " * depth + format_single_line(line)
                for depth, line in _format_findings(findings)
            )
    if not report.faults:
        yield "\nNo faults."


def _format_counts(report: CorpusReport) -> Iterator[list[str]]:
    splits = report.splits.values()
    yield [report.name, *report.splits]
    for name in ("conversations", "utterances", "speakers"):
        yield [name, *(f"{getattr(split, name):,}" for split in splits)]
    for part, prefix in (
        ("modalities", "with"),
        ("emotions", "emotion"),
        ("sentiments", "sentiment"),
    ):
        for name in dict.fromkeys(name for split in splits for name in getattr(split, part)):
            counts = ((getattr(split, part).get(name, 0), split.utterances) for split in splits)
            yield [f"{prefix} {name}", *(f"{n:,} {n / max(total, 1):6.1%}" for n, total in counts)]


def _format_findings(findings: Sequence[Finding]) -> Iterator[tuple[int, str]]:
    for finding in findings:
        yield 1, f"{finding.problem}: {len(finding.places):,}"
        yield from ((2, place) for place in finding.places[:MAX_LISTED_LOCATIONS])
        if len(finding.places) > MAX_LISTED_LOCATIONS:
            yield 2, f"and {len(finding.places) - MAX_LISTED_LOCATIONS:,} more (--json lists them)"
