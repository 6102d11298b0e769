import shutil
import wave
from pathlib import Path

import pytest

from emocue import writers
from emocue.core.conversation import Clip, Utterance
from emocue.core.prediction import Notice
from emocue.pipeline.result import Result
from emocue.readers import read
from emocue.writers import report
from tests.writers.samples import build_chat, build_conversation, build_meeting, build_prediction

pytest_plugins = ["tests.browser"]

SAMPLE_LABELS = ["neutral", "anger", ("fear", 0.4), "neutral", "joy", "joy"]
IS_IN_VIEWPORT = (
    "e => e.getBoundingClientRect().top >= 0 && e.getBoundingClientRect().bottom <= innerHeight"
)
FITS_VIEWPORT = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture
def open_report(tab, tmp_path):
    """Open a saved report, then assert that it raised no error and made no request."""
    path = tmp_path / "report.html"

    def save_and_open(*predictions, notices=()):
        writers.save([predictions], path, notices=notices)
        tab.page.goto(path.as_uri())
        return tab.page

    yield save_and_open
    assert tab.errors == []
    assert set(tab.requests) == {path.as_uri()}


def list_visible_lines(page):
    return page.eval_on_selector_all(
        ".line", "lines => lines.flatMap((line, n) => line.checkVisibility() ? [n] : [])"
    )


def test_report_escapes_markup_in_every_field(open_report):
    [conversation] = read(Path(__file__).with_name("markup.txt"))
    markup = "</title></script></style>'\"><img src=x>{{ 7*7 }}"
    own = build_prediction(
        build_conversation(Utterance(markup, markup), id=markup), [markup], emotions=(markup, "joy")
    )
    page = open_report(build_prediction(conversation), own)
    texts = [utterance.text for utterance in conversation.utterances]
    assert page.locator(".words").all_text_contents() == [*texts, markup]
    page.locator("#c2 .lane a").hover()
    assert page.locator(".tooltip").text_content().count(markup) == 3
    assert page.locator("img, .words *, .speaker-name *, .tooltip *").count() == 0
    assert page.locator("script").count() == 1


def test_filters_combine_and_reset(open_report):
    page = open_report(build_prediction(build_meeting(6), SAMPLE_LABELS))
    page.select_option("[name=speaker]", label="Speaker 2")
    assert list_visible_lines(page) == [1, 3, 5]
    page.click(".chips button:has-text('joy')")
    page.click(".chips button:has-text('anger')")
    assert list_visible_lines(page) == [1, 5]
    page.fill("[name=query]", "LINE 5")
    assert list_visible_lines(page) == [5]
    assert "1 of 6" in page.inner_text(".status")
    page.click("text=Show all")
    assert list_visible_lines(page) == list(range(6))
    for kind, lines in {
        "Shifts": [1, 3, 4],
        "Uncertain": [2],
        "Confident": [0, 1, 3, 4, 5],
    }.items():
        page.select_option("[name=kind]", label=kind)
        assert list_visible_lines(page) == lines


def test_timeline_click_reveals_filtered_line(open_report):
    page = open_report(build_prediction(build_meeting(6), SAMPLE_LABELS))
    assert page.locator(".curve .shift").count() == 3
    page.click(".chips button:has-text('anger')")
    page.locator(".lane").nth(1).locator("a").last.click()
    assert "line 5" in page.inner_text(".current")
    assert page.locator(".current").evaluate(IS_IN_VIEWPORT)
    page.locator(".curve").click(position={"x": 2, "y": 2})
    assert "line 0" in page.inner_text(".current")
    page.click(".moment:has-text('Most negative')")
    assert "line 1" in page.inner_text(".current")


def test_uncertainty_and_emotion_are_visible_without_colour(open_report):
    page = open_report(build_prediction(build_meeting(6), SAMPLE_LABELS))
    marks = "(tags, side) => tags.map(tag => getComputedStyle(tag, side).content)"
    suffixes = page.eval_on_selector_all(".line .tag", marks, "::after")
    assert suffixes == ["none", "none", '"?"', "none", "none", "none"]
    assert len(set(page.eval_on_selector_all(".line .tag", marks, "::before"))) == 4


def test_long_timeline_is_bounded_and_links_to_lines(open_report):
    page = open_report(build_prediction(build_meeting(5000, 3)))
    assert page.locator(".line").count() == 5000
    assert page.locator(".lane rect").count() <= 3 * 100 * 7
    page.locator(".lane").first.click()  # in its middle
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert 2400 < int(page.get_attribute(".current", "id").split("-")[1]) < 2600
    assert page.locator(".current").evaluate(IS_IN_VIEWPORT)


def test_many_speakers_fit_narrow_viewport_and_print(open_report):
    page = open_report(
        build_prediction(build_meeting(130, 40, timed=False)),
        build_prediction(build_conversation("x" * 300, id="y" * 99)),
    )
    assert page.locator("#c1 .lane").count() == 40
    assert page.locator("#c1 .axis span").all_inner_texts()[:2] == ["20", "40"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(FITS_VIEWPORT)
    page.emulate_media(media="print")
    assert not page.locator(".filters").first.is_visible()
    assert "line 129" in page.inner_text("body")


def test_overview_sorts_and_opens_conversations(open_report):
    labels_by_id = {
        "call 10": ["joy", "anger"],
        "call 9": [("anger", 0.6), ("anger", 0.7)],
        "call 2": ["anger", "neutral", "joy"],
        "call 1": ["neutral"],
    }
    page = open_report(
        *(
            build_prediction(build_meeting(len(labels), id=name), labels)
            for name, labels in labels_by_id.items()
        )
    )
    for heading, order in [
        ("Negative", [9, 10, 2, 1]),
        ("Negative", [1, 2, 10, 9]),
        ("Change", [10, 9, 1, 2]),
        ("Conversation", [1, 2, 9, 10]),
    ]:
        page.click(f"thead button:text-is('{heading}')")
        assert page.locator("tbody:not([hidden]) th").all_inner_texts() == [
            f"call {n}" for n in order
        ]
    assert list_visible_lines(page) == []
    page.click("a:text-is('call 9'):visible")
    assert list_visible_lines(page) == [2, 3]
    page.click("text=Open all")
    assert page.locator(".conversation[open]").count() == 4


def test_report_marks_labels_decided_by_voice_or_face(open_report):
    without = {1: {"audio": "neutral", "context": "anger"}, 4: {"audio": "joy", "visual": "fear"}}
    page = open_report(build_prediction(build_meeting(6), SAMPLE_LABELS, without=without))
    assert page.locator(".marker").all_text_contents() == ["☺", "♪"]
    page.select_option("[name=kind]", label="Changed by the face")
    assert list_visible_lines(page) == [4]
    assert "The face changed this from fear" in page.text_content("#c1-4")
    page.select_option("[name=kind]", label="Changed by the voice")
    assert list_visible_lines(page) == [1]
    assert "The voice changed this from neutral" in page.text_content("#c1-1")
    assert "without the context 60%" in page.text_content("#c1-1")


@pytest.fixture
def with_recording(tab, tmp_path):
    recording = tmp_path / "my calls" / "#1: 50% ça?.wav"
    recording.parent.mkdir()
    with wave.open(str(recording), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * 8000 * 90))
    lines = (Utterance("Hi", "Ann", at, media=Clip(recording, at)) for at in (0, 40, 80))
    prediction = build_prediction(build_conversation(*lines))
    writers.save([[prediction]], tmp_path / "out" / "report.html")
    tab.page.goto((tmp_path / "out" / "report.html").as_uri())
    return prediction


def test_line_click_plays_recording_from_offset(tab, with_recording):
    assert len(tab.requests) == 1
    tab.page.click("#c1-1 .words")
    playing = "video => !video.paused && video.readyState > 2 && video.currentTime"
    video = tab.page.query_selector("video")
    assert 40 <= tab.page.wait_for_function(playing, arg=video).json_value() < 80
    video.evaluate("video => video.currentTime = 81")
    tab.page.wait_for_selector("#c1-2.current")
    assert tab.errors == []


def test_missing_recording_shows_error(tab, tmp_path, with_recording):
    shutil.rmtree(tmp_path / "my calls")
    tab.page.click("#c1-1 button")
    message = tab.page.wait_for_selector(".player p").inner_text()
    assert "cannot be played" in message
    assert " ../my calls/#1: 50% ça?.wav" in message


def test_render_omits_directory_names():
    line = Utterance("Hi", media=Clip(Path("/secret/call.wav")))
    page = report.render(
        [[build_prediction(build_conversation(line, source=Path("/secret/call.txt")))]]
    )
    assert "call.txt" in page
    assert "secret" not in page
    assert "<video" not in page


def test_notebook_frame_is_isolated_and_interactive(tab):
    result = Result((build_prediction(build_meeting(6), SAMPLE_LABELS),))
    tab.page.set_content(f"<h1>Notebook</h1>{result._repr_html_()}")
    frame = tab.page.frame_locator("iframe")
    frame.locator(".moment:has-text('Most negative')").click()
    assert "line 1" in frame.locator(".current").inner_text()
    assert tab.page.locator("style, script").count() == 0
    assert (tab.errors, tab.requests) == ([], [])


def test_report_lists_notices_as_text(open_report):
    notices = [Notice("error", "<b>a.pdf</b> is a PDF."), Notice("skipped", ".b is hidden.")]
    notices.append(Notice("warning", "A row has no time."))
    page = open_report(build_prediction(build_meeting(2)), notices=notices)
    assert page.locator(".notices li").all_inner_texts() == [n.message for n in notices]


def test_overview_narrows_to_speaker_and_sorting_resets_scroll(open_report):
    labels = [("neutral", 0.9), ("joy", 0.9), ("anger", 0.9), ("joy", 0.9)]
    page = open_report(*(build_chat(f"chat {n}", labels) for n in range(25)))
    first_row = page.locator("tbody:not([hidden]) tr").first
    assert first_row.locator("td").all_inner_texts()[2:5] == ["25%", "neutral", "positive"]
    page.select_option("[name=view]", label="customer")
    assert first_row.locator("td").all_inner_texts()[2:5] == ["50%", "neutral", "negative"]
    assert page.locator("main > .facts:visible dd").all_inner_texts()[2:4] == ["25", "0"]
    container = page.locator(".overview .scroll")
    assert container.evaluate("e => (e.scrollTop = 200, e.scrollTop)") == 200
    page.click("thead button:text-is('Negative')")
    assert container.evaluate("e => e.scrollTop") == 0
    first_row.locator("a").press("Enter")
    assert page.evaluate("document.activeElement.matches('#c1[open] > summary')")


def test_speaker_card_counts_negative_surprise_as_negative(open_report):
    labels = [("surprise", 0.9, "negative"), "neutral", "neutral", ("surprise", 0.9, "positive")]
    page = open_report(build_chat("chat", labels))
    assert page.locator(".share.negative b").all_inner_texts() == ["50%", "0%"]
    titles = page.eval_on_selector_all(".speaker i", "items => items.map(item => item.title)")
    assert [title.split()[0] for title in titles] == ["surprise", "neutral", "neutral", "surprise"]
    page.select_option("[name=sentiment]", label="Negative")
    assert list_visible_lines(page) == [0]


def test_search_ignores_accents_and_quote_style(open_report):
    page = open_report(
        build_prediction(build_conversation("I can’t", "Café", "it's", "cafe", "Maß"))
    )
    for query, lines in {
        "can't": [0],
        "cafe": [1, 3],
        "CAFÉ": [1, 3],
        "it’s": [2],
        "mass": [4],
    }.items():
        page.fill("[name=query]", query)
        assert list_visible_lines(page) == lines


def test_back_undoes_jump_and_restores_filters(open_report):
    page = open_report(build_prediction(build_meeting(60), SAMPLE_LABELS * 10))
    page.select_option("[name=sentiment]", label="Positive")
    filtered_lines = list_visible_lines(page)
    link = page.locator(".moment:has-text('Most negative')")
    link.scroll_into_view_if_needed()
    scroll_offset = page.evaluate("scrollY")
    link.click()
    assert page.url.endswith(f"#{page.get_attribute('.current', 'id')}")
    assert page.input_value("[name=sentiment]") == ""
    page.go_back()
    page.wait_for_selector(".status")
    assert (page.input_value("[name=sentiment]"), page.evaluate("scrollY")) == (
        "positive",
        scroll_offset,
    )
    assert list_visible_lines(page) == filtered_lines
    page.reload()
    page.wait_for_selector(".status")
    assert list_visible_lines(page) == filtered_lines


def test_line_url_opens_its_conversation(open_report):
    page = open_report(*(build_chat(f"chat {n}", SAMPLE_LABELS) for n in range(5)))
    url = page.locator("#c5-3 .time a").evaluate("link => link.href")
    page.goto("about:blank")
    page.goto(url)
    assert page.wait_for_selector("#c5-3.current").evaluate(IS_IN_VIEWPORT)


def test_least_certain_turns_are_listed_lowest_first(open_report):
    page = open_report(build_chat("a", ["joy", ("fear", 0.45)]), build_chat("b", [("joy", 0.3)]))
    page.click(".least-certain summary")
    assert page.locator(".least-certain q").all_inner_texts() == ["b line 0", "a line 1"]
    page.locator(".least-certain a").first.click()
    assert page.get_attribute(".current", "id") == "c2-0"


def test_names_are_neither_cut_nor_broken(open_report):
    ids = [f"support_chat_export_from_the_help_desk_2024_{n}" for n in range(2)]
    utterance = Utterance("Hi", "Venkatanarasimharajuvari")
    page = open_report(*(build_prediction(build_conversation(utterance, id=id)) for id in ids))
    assert page.locator(".speaker-name").first.bounding_box()["height"] < 30
    page.set_viewport_size({"width": 390, "height": 700})
    is_whole = (
        "e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= innerWidth"
    )
    assert page.locator("tbody th").first.evaluate(is_whole)
    assert page.evaluate(FITS_VIEWPORT)


def test_dark_theme_follows_preference_except_in_print(open_report):
    page = open_report(build_prediction(build_meeting(2)))
    get_red = (
        "Number(getComputedStyle(document.querySelector('.card')).backgroundColor.match(/\\d+/))"
    )
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(get_red) < 50
    page.emulate_media(media="print")
    assert page.evaluate(get_red) == 255
