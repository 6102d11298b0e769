import io
import json

import pytest

from emocue.core.conversation import Utterance
from emocue.core.errors import OutputError
from emocue.evaluation.metrics import score
from emocue.writers import evaluation
from tests.writers.samples import (
    EMOTIONS,
    LABELS,
    build_conversation,
    build_prediction,
    build_scored_prediction,
)

pytest_plugins = ["tests.browser"]

MARKUP = "[/b]<img src=x>"


@pytest.fixture
def scored():
    unknown = build_prediction(
        build_conversation(Utterance(MARKUP, MARKUP, emotion=MARKUP)), [("joy", 0.99)]
    )
    return score(
        [
            build_scored_prediction(EMOTIONS, EMOTIONS),
            build_scored_prediction(["joy"] * 2, ["joy", "fear"]),
            unknown,
        ],
        LABELS,
        model="base",
        data=f"{MARKUP}.csv",
    )


def test_show_prints_every_metric_in_narrow_terminal(scored, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    evaluation.show(scored, stream := io.StringIO())
    lines = [line.split() for line in stream.getvalue().splitlines()]
    assert ["Accuracy", "80.0"] in lines
    assert ["joy", "66.7", "66.7", "66.7", "3"] in lines
    assert ["joy", "0", "0", "1", "2", "0", "0", "0", "0"] in lines
    assert f"Note: The model does not know the emotion '{MARKUP}'" in stream.getvalue()


def test_page_shows_matrix_reliability_and_mistakes(scored, tab, tmp_path):
    evaluation.save(scored, tmp_path / "report.html")
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.page.goto((tmp_path / "report.html").as_uri())
    cells = tab.page.locator(".confusion").first.locator("td").all_inner_texts()
    assert cells == [str(count) for row in scored.emotion.confusion for count in row]
    dots = tab.page.locator(".reliability").first.locator("circle")
    assert dots.count() == len(scored.calibration.bins)
    assert f"{MARKUP}: {MARKUP}" in tab.page.locator(".mistake").first.inner_text()
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert tab.page.locator("main > .facts dd").all_inner_texts() == ["base", f"{MARKUP}.csv", "3"]
    matrix = tab.page.locator(".confusion").first
    matrix.evaluate(
        "table => { table.style.width = '900px'; table.parentElement.scrollLeft = 500 }"
    )
    assert matrix.locator("tbody th").first.bounding_box()["x"] >= 0
    assert (tab.errors, len(tab.requests)) == ([], 1)


def test_sentiment_only_data_omits_emotion_metrics():
    scored = score(
        [build_prediction(build_conversation(Utterance("Hi", sentiment="positive")), ["joy"])],
        LABELS,
    )
    evaluation.show(scored, stream := io.StringIO())
    for text in (stream.getvalue(), evaluation.render(scored)):
        assert "no emotion labels" in text
        assert "nan" not in text


def test_save_selects_format_by_suffix(scored, tmp_path):
    evaluation.save(scored, tmp_path / "scores.json")
    assert json.loads((tmp_path / "scores.json").read_text()) == scored.to_dict()
    with pytest.raises(OutputError, match=r"\.html, \.json"):
        evaluation.save(scored, tmp_path / "scores.csv")
