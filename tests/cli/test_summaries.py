"""emocue summarize and emocue report"""

import json

import pytest
from typer.testing import CliRunner

from emocue.cli import app
from emocue.core.errors import InputError, OutputError
from emocue.pipeline.result import Result
from tests.writers.samples import build_chat

CHATS = """conversation,speaker,text,agent,date
1,customer,"Thank you so much, this is wonderful!",Ann,2024-01-01
2,customer,This is ridiculous! I am furious!,Bo,2024-01-08
2,agent,Let me check.,Bo,2024-01-08
"""


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chats").mkdir()
    (tmp_path / "chats" / "in.csv").write_text(CHATS)
    (tmp_path / "results").mkdir()
    Result((build_chat("a", [("joy", 0.9), ("fear", 0.3)], agent="Cy"),)).save("results/out.csv")


def run_command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def read_records(line):
    return [json.loads(row) for row in run_command(f"{line} --format jsonl").stdout.splitlines()]


def test_summarize_combines_transcripts_and_saved_results():
    rows = read_records("summarize chats results --by agent,week --speaker customer")
    assert [(r["agent"], r["week"], r["negative_share"]) for r in rows] == [
        ("Ann", "2024-W01", 0),
        ("Bo", "2024-W02", 1),
        ("Cy", None, 0),
    ]


def test_summarize_lists_failed_input_and_keeps_complete_summary(tmp_path):
    assert run_command("summarize chats -o page.html").exit_code == 0
    complete = (tmp_path / "page.html").read_text("utf-8")
    assert run_command("summarize chats missing.txt -o page.html").exit_code == 2
    assert (tmp_path / "page.html").read_text("utf-8") == complete
    assert "missing.txt" in (tmp_path / "page.partial.html").read_text("utf-8")
    (tmp_path / "page.partial.html").write_text("Edited")
    with pytest.raises(OutputError, match="not an unedited result"):
        run_command("summarize chats missing.txt -o page.html --overwrite")


def test_summarize_checks_columns_and_output_before_loading_model():
    with pytest.raises(InputError, match="column 'team'"):
        run_command("summarize chats --by team --model missing")
    with pytest.raises(OutputError, match="destroy the input"):
        run_command("summarize results/out.csv -o results/out.csv --overwrite")
    assert read_records("summarize results/out.csv --model missing")[0]["negative_share"] == 0.5


def test_summarize_rejects_directory_with_one_result_in_two_formats():
    run_command("report results/out.csv -o results/out.jsonl")
    with pytest.raises(InputError, match="counted twice"):
        run_command("summarize results")


def test_report_converts_corrected_table(tmp_path):
    assert [row["index"] for row in read_records("report results/out.csv --least-certain 1")] == [1]
    table = tmp_path / "results" / "out.csv"
    table.write_bytes(table.read_bytes().replace(b"line 1,fear", b"line 1,joy"))
    for suffix in ("html", "vtt", "svg", "xlsx", "eaf", "TextGrid", "parquet"):
        assert run_command(f"report results/out.csv -o fixed.{suffix}").exit_code == 0
    assert "</b> corrected" in (tmp_path / "fixed.html").read_text("utf-8")
    assert [row["sentiment"] for row in read_records("report fixed.parquet")] == ["positive"] * 2
    assert read_records("summarize results/out.csv")[0]["joy_share"] == 1


def test_report_rejects_transcript_and_user_file():
    with pytest.raises(InputError, match="not a result table"):
        run_command("report chats/in.csv")
    with pytest.raises(OutputError, match="overwrite=True"):
        run_command("report results/out.csv -o chats/in.csv")
