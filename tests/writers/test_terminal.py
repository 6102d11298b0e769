import io
from pathlib import Path

import pytest
from rich.cells import cell_len

from emocue import writers
from emocue.core.conversation import Utterance
from tests.writers.samples import build_conversation, build_meeting, build_prediction


@pytest.fixture
def render_table(monkeypatch):
    def table(*groups, width=100, colour=False, encoding="utf-8"):
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setenv("TERM", "xterm-256color")
        monkeypatch.setenv("TTY_COMPATIBLE", str(int(colour)))
        monkeypatch.delenv("NO_COLOR", raising=False)
        stream = io.TextIOWrapper(io.BytesIO(), encoding)
        stream.isatty = lambda: colour
        writers.dump(groups, stream, "table")
        stream.seek(0)
        return stream.read()

    return table


@pytest.mark.parametrize("width", [30, 50, 80, 120])
def test_table_wraps_long_lines_without_loss(render_table, width):
    text = "Words and more words " * 9 + "x" * 150 + " 日本語" * 30
    table = render_table(
        [build_prediction(build_conversation(Utterance(text, "Alexandria Montgomery", 65)))],
        width=width,
    )
    assert max(map(cell_len, table.splitlines())) <= width
    assert "".join(text.split()) in "".join(table.split())


def test_table_escapes_markup_and_control_characters(render_table):
    line = Utterance("[red]a[/] :smile: \x1b[2J\x9b\u202eb\rc", "\x1b]0;x\x07")
    table = render_table([build_prediction(build_conversation(line))])
    assert r"[red]a[/] :smile: \x1b[2J\x9bb c" in table
    assert table.replace("\n", "").isprintable()


def test_table_uses_colour_only_on_tty(render_table):
    group = [build_prediction(build_conversation("Hi"), ["joy"])]
    assert "\x1b[38;" in render_table(group, colour=True)
    assert "\x1b" not in render_table(group)


def test_table_supports_ascii_stream(render_table):
    assert "> negative  caf?" in render_table(
        [build_prediction(build_conversation("Hi", "café"), ["joy", "fear"])], encoding="ascii"
    )


def test_table_omits_empty_columns(render_table):
    assert render_table([build_prediction(build_conversation("Hi"))]).split()[:4] == [
        "emotion",
        "sure",
        "sentiment",
        "text",
    ]
    two = [build_prediction(build_meeting(1, id=name, source=Path("a.csv"))) for name in "xy"]
    table = render_table(two, [build_prediction(build_conversation("Hi", source=Path("b.txt")))])
    assert table.split()[:4] == ["a.csv", "conversation", "time", "speaker"]
    assert "\nb.txt\n" in table


def test_table_shows_ablations_of_explained_turn(render_table):
    turn = build_prediction(
        build_conversation("Fine."), ["anger"], without={0: {"audio": "joy", "context": "anger"}}
    )
    assert "without the voice 7% (reads as joy), without the context 60%" in render_table(
        [turn], width=120
    )


def test_table_names_deciding_modality_and_omits_other_ablations(render_table):
    without = {0: {"audio": "anger"}, 1: {"audio": "joy", "visual": "neutral"}}
    prediction = build_prediction(
        build_conversation("One", "Two"), ["anger", "joy"], without=without
    )
    header, _, first, second, note = render_table([prediction], width=140).splitlines()
    assert "decided by" in header
    assert (first.split()[-2], second.split()[-2]) == ("negative", "face")
    assert "(reads as neutral)" in note
