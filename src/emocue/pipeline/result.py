"""What `Model.predict` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from emocue import writers
from emocue.core import arguments
from emocue.core.prediction import Notice, Prediction, Turn
from emocue.pipeline.dataframes import build_dataframe
from emocue.pipeline.options import PredictOptions
from emocue.readers.tables.frames import Frame
from emocue.writers import rows

if TYPE_CHECKING:
    from emocue.pipeline.summary import GroupSummary


@dataclass(frozen=True, repr=False)
class Result(Sequence[Turn]):
    """One input's turns, in the input's order."""

    predictions: tuple[Prediction, ...]
    """The same turns, conversation by conversation."""
    notices: tuple[Notice, ...] = field(default=(), compare=False)
    """The failures and warnings of the prediction, which a saved report lists."""
    frame: Frame | None = field(default=None, compare=False)
    """The input, if it was a DataFrame."""
    options: PredictOptions = field(default_factory=PredictOptions, compare=False)

    @property
    def failures(self) -> tuple[str, ...]:
        """A message for each group of conversations whose language no model reads."""
        return tuple(notice.message for notice in self.notices if notice.kind == "error")

    @cached_property
    def _turns(self) -> tuple[Turn, ...]:
        return tuple(turn for _, turn in rows.iterate_in_row_order(self.predictions))

    def __len__(self) -> int:
        return len(self._turns)

    def __iter__(self) -> Iterator[Turn]:
        return iter(self._turns)

    @overload
    def __getitem__(self, index: int) -> Turn: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Turn, ...]: ...
    def __getitem__(self, index: int | slice) -> Turn | tuple[Turn, ...]:
        return self._turns[index]

    def __repr__(self) -> str:
        return f"Result(turns={len(self)}, conversations={len(self.predictions)})"

    def __str__(self) -> str:
        table = StringIO()
        writers.dump([self.predictions], table, "table")
        return table.getvalue().rstrip()

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the result to a file.

        Args:
            path: The file, whose suffix selects the format, such as .csv, .xlsx or .html.
            overwrite: Also replace a file that is not an unedited result of emocue.
        """
        target = arguments.validate_path("path", path)
        writers.save([self.predictions], target, notices=self.notices, overwrite=overwrite)

    def summarize(
        self, by: str | Sequence[str] = "conversation", *, speaker: str | None = None
    ) -> GroupSummary:
        """Return shares, valences and the most negative turn for each group of turns.

        Args:
            by: Any columns of the result. `day`, `week` and `month` are derived from the input's
                dates if it has no such column.
            speaker: Count only this speaker's turns.
        """
        from emocue.analysis.saved_results import RecordSource
        from emocue.analysis.summary import summarize_records
        from emocue.pipeline.summary import GroupSummary

        sources = tuple(filter(None, {p.conversation.source: None for p in self.predictions}))
        name = str(sources[0]) if sources else "the input"
        table = RecordSource(name, lambda: rows.build_records([self.predictions], None))
        return GroupSummary(summarize_records([table], by, speaker), self.notices, sources)

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame: the CSV columns, after an input DataFrame's index and own."""
        return build_dataframe("pandas", self.predictions, self.frame, self.options)

    def to_polars(self) -> Any:
        """Return a Polars DataFrame: the CSV columns, after those of an input DataFrame."""
        return build_dataframe("polars", self.predictions, self.frame, self.options)

    def _repr_html_(self) -> str:
        from emocue.writers import report

        return report.render_frame([self.predictions], self.notices)
