"""What `Result.summarize` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any

from emocue.analysis.summary import SummaryTable
from emocue.core import arguments
from emocue.core.prediction import Notice
from emocue.pipeline.dataframes import import_library
from emocue.writers import summary as writer


@dataclass(frozen=True, repr=False)
class GroupSummary(Sequence[dict[str, Any]]):
    """A summary's rows, each a dict by column name.

    Attributes:
        table: The statistics behind the rows.
        notices: The failures and warnings of the prediction, which a saved page lists.
        sources: The input files, which `save` never replaces.
    """

    table: SummaryTable
    notices: tuple[Notice, ...] = ()
    sources: tuple[Path, ...] = ()

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        header = list(self.table.column_types)
        return [dict(zip(header, row, strict=True)) for row in self.table.iterate_rows()]

    def __len__(self) -> int:
        return len(self.table.groups)

    def __getitem__(self, index: Any) -> Any:
        return self._records[index]

    def __repr__(self) -> str:
        return f"GroupSummary(by={list(self.table.key_columns)}, rows={len(self)})"

    def __str__(self) -> str:
        return self._format_table("table").rstrip()

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the summary to a file.

        Args:
            path: A .csv, .xlsx, .jsonl, .parquet or .html file.
            overwrite: Also replace a file that is not an unedited result of emocue.
        """
        target = arguments.validate_path("path", path)
        writer.save(
            self.table, target, notices=self.notices, overwrite=overwrite, sources=self.sources
        )

    def to_pandas(self) -> Any:
        """Return the rows as a pandas DataFrame."""
        return import_library("pandas").DataFrame(self._records, columns=[*self.table.column_types])

    def to_polars(self) -> Any:
        """Return the rows as a Polars DataFrame."""
        return import_library("polars").DataFrame(self._records, schema=self.table.column_types)

    def _repr_html_(self) -> str:
        from emocue.writers.pages import embed_page

        return embed_page(self._format_table("html"))

    def _format_table(self, format: str) -> str:
        stream = StringIO()
        writer.dump(self.table, stream, format, notices=self.notices)
        return stream.getvalue()
