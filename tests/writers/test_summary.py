import polars
import pytest

from emocue.core.errors import OutputError
from emocue.core.prediction import Notice
from emocue.pipeline.result import Result
from emocue.readers.table_files import read_rows
from tests.writers.samples import build_chat

pytest_plugins = ["tests.browser"]

MARKUP = "=<img src=x>"


@pytest.fixture
def summary():
    chats = (
        build_chat("a", ["anger", "neutral"], agent=MARKUP, date="2024-01-01"),
        build_chat("b", ["joy", "neutral"], agent=MARKUP, date="2024-01-15"),
        build_chat("c", ["anger", "anger"], agent="Bo", date="2024-01-08"),
        build_chat("d", [None], agent="Bo", date="2024-01-15"),
    )
    return Result(chats, (Notice("error", "e.pdf is a PDF."),)).summarize(["agent", "week"])


def test_summary_saves_same_rows_in_every_table_format(summary, tmp_path):
    for suffix in ("csv", "xlsx", "jsonl", "parquet"):
        summary.save(tmp_path / f"out.{suffix}")
    assert polars.read_parquet(tmp_path / "out.parquet").to_dicts() == list(summary)
    assert polars.read_ndjson(tmp_path / "out.jsonl").to_dicts() == summary.to_polars().to_dicts()
    header, rows = read_rows(tmp_path / "out.xlsx")
    assert (header, rows[0][:4]) == (list(summary.to_pandas()), [MARKUP, "2024-W01", "2", "0.5"])
    assert f"\n'{MARKUP},2024-W01,2,0.5," in (tmp_path / "out.csv").read_text("utf-8")
    assert str(summary).splitlines()[2].split()[2:5] == ["2024-W01", "2", "50%"]


def test_summary_save_rejects_user_file_and_unknown_suffix(summary, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(OutputError, match="overwrite=True"):
        summary.save(tmp_path / "mine.csv")
    with pytest.raises(OutputError, match=r"\.csv, \.jsonl"):
        summary.save(tmp_path / "out.vtt")


def test_summary_page_draws_trends_and_sorts(summary, tab, tmp_path):
    summary.save(tmp_path / "out.html")
    page = tab.page
    page.goto((tmp_path / "out.html").as_uri())
    assert page.locator("figcaption").all_inner_texts() == ["All turns", MARKUP, "Bo"]
    assert page.locator(".total .negative title").all_text_contents() == [
        f"2024-W0{week}: {share}% negative of 2 turns"
        for week, share in ((1, 50), (2, 100), (3, 0))
    ]
    assert (
        page.locator("figure").nth(1).locator(".negative polyline").count() == 2
    )  # Week 2 is empty.
    page.click("thead button:text-is('Negative')")
    assert page.locator("tbody tr").first.locator("th").all_inner_texts() == ["Bo", "2024-W02"]
    assert page.inner_text(".notices li") == "e.pdf is a PDF."
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (tab.errors, len(tab.requests), page.locator("img").count()) == ([], 1, 0)
