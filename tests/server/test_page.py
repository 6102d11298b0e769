import re
import shutil

import pytest

from tests.server.harness import PAIRS, PLAIN_TEXT, TIMED_CSV, TOKEN, encode_wav, synthesize_wav

pytest_plugins = ["tests.browser"]
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)> <b>hi</b>"


@pytest.fixture
def page(server, tab):
    tab.page.goto(server.url)
    return tab.page


def choose_files(page, files):
    payloads = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    page.set_input_files("#drop-zone input", payloads)


def drop_path(page, selector, path):
    """Drop a real file or directory on an element, as a file manager does."""
    page.locator(selector).scroll_into_view_if_needed()
    box, session = page.locator(selector).bounding_box(), page.context.new_cdp_session(page)
    event = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    event["data"] = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, **event})


def submit_text(page, text):
    page.fill("#line", text)
    page.press("#line", "Enter")


def get_report(page, source="upload"):
    return page.frame_locator(f"#{source}-report iframe")


def test_dropped_file_gives_report_and_downloads(server, tab, page, tmp_path):
    (path := tmp_path / "our chat.txt").write_bytes(PLAIN_TEXT)
    drop_path(page, "#drop-zone", path)
    expect(get_report(page).locator(".words")).to_have_text([text for _, text in PAIRS])
    get_report(page).locator("[name=query]").fill("train")
    expect(get_report(page).locator(".line:visible")).to_have_count(1)
    links = page.locator(".downloads a")
    expect(links).to_have_text(["Report", "CSV", "Excel", "JSON Lines", "Figure"])
    for index, format in enumerate(["html", "csv"]):
        with page.expect_download() as download:
            links.nth(index).click()
        assert download.value.suggested_filename == f"our chat.emotions.{format}"
        expected = server.upload_file(path.name, PLAIN_TEXT, format=format).content
        assert download.value.path().read_bytes() == expected
    assert tab.errors == []
    assert all(url.removeprefix("blob:").startswith(server.url) for url in tab.requests)


def test_drop_on_report_replaces_it_without_history_entry(page, tmp_path):
    history_length = page.evaluate("history.length")
    choose_files(page, {"first.txt": PLAIN_TEXT})
    expect(get_report(page).locator(".words")).to_have_count(len(PAIRS))
    (path := tmp_path / "second.csv").write_bytes(TIMED_CSV)
    drop_path(page, "iframe", path)
    expect(get_report(page).locator(".words")).to_have_text(["You came!", "I had to."])
    assert page.evaluate("history.length") == history_length
    drop_path(page, "iframe", tmp_path)
    expect(page.locator("#upload > .error")).to_contain_text("is a folder")
    expect(page.locator("#upload > .error")).to_be_in_viewport()


def test_paired_recording_is_used_and_warnings_are_shown(page):
    choose_files(page, {"call.wav": synthesize_wav(), "call.csv": TIMED_CSV + b"Ann,,,Bye.\n"})
    expect(get_report(page).locator(".facts")).to_contain_text("voice")
    expect(get_report(page).locator(".notices")).to_contain_text("no start")
    page.get_by_role("link", name="Subtitles").click()
    expect(page.locator(".report .warning")).to_contain_text("1 untimed turn")


def test_column_error_opens_options_and_retry_uses_them(page):
    choose_files(page, {"<i>.csv": b"speaker,start,Said\nAnn,1,Hi\nBo,2,Hello\n"})
    expect(page.locator("#upload > .error")).to_contain_text("<i>.csv has no text column")
    page.fill("[data-column=text]", "Said")
    page.check("[name=sentences]")
    page.click("#retry")
    expect(get_report(page).locator(".words")).to_have_text(["Hi", "Hello"])


def test_recording_shows_progress_and_survives_live_report(page, speech_pcm):
    submit_text(page, "Ann: You came!")
    expect(page.locator("#turns bdi")).to_have_text("Ann")
    page.click("#options summary")
    page.fill("[name=speakers]", "1")
    page.evaluate("""() => {
        const status = document.querySelector("#progress p");
        window.stages = [];
        const observer = new MutationObserver(() => stages.push(status.textContent));
        observer.observe(status, {childList: true});
    }""")
    choose_files(page, {"call.wav": encode_wav(speech_pcm * 3)})
    page.click("#make-report")
    expect(get_report(page, "live").locator(".words")).to_have_text("You came!")
    expect(get_report(page).locator(".words").first).to_contain_text("hello", ignore_case=True)
    assert any(re.fullmatch(r"Transcribing: \d+%", stage) for stage in page.evaluate("stages"))


def test_typed_turns_fit_phone_in_dark_theme(tab, page, base):
    session, pairs = base.live(), [*PAIRS, ("Wolfeschlegelstein", MARKUP)]
    page.set_viewport_size({"width": 390, "height": 700})
    page.emulate_media(color_scheme="dark")
    for speaker, text in pairs:
        submit_text(page, f"{speaker}: {text}")
    emotions = [session.push(text, speaker).emotion for speaker, text in pairs]
    expect(page.locator("#turns .tag")).to_have_text(emotions)
    assert page.locator("#turns .words").all_text_contents() == [text for _, text in pairs]
    assert page.locator("#turns bdi").last.evaluate("e => e.getClientRects().length") == 1
    expect(page.locator("#restart")).to_have_css("background-color", "rgb(26, 32, 41)")
    page.click("#options summary")
    page.click("#make-report")
    expect(get_report(page, "live").locator(".words")).to_have_count(len(pairs))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.click("#restart")
    page.click("#example")
    expect(page.locator("#turns bdi")).to_have_text(["Ann", "Bo"] * 3 + ["Ann"])
    assert tab.errors == []


def test_pasted_transcript_keeps_speakers_and_refused_lines_stay(page):
    submit_text(page, "[00:01] Ann: You came!\n[01:05] Bo: I had to.")
    expect(page.locator("#turns .speaker")).to_have_text(["Ann 0:01", "Bo 1:05"])
    lines = ['{"text": 1}', '{"text": 2}']
    for line in lines:
        submit_text(page, line)
    expect(page.locator(".refused .words")).to_have_text(lines)
    page.locator(".refused button").first.click()
    expect(page.locator("#line")).to_have_value(lines[0])
    expect(page.locator(".refused .words")).to_have_text(lines[1:])


def test_microphone_streams_speech(server, chromium, speech_pcm, tmp_path):
    (path := tmp_path / "speech.wav").write_bytes(encode_wav(speech_pcm + bytes(2 * 32000)))
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={path}"]
    with chromium.browser_type.launch(executable_path=shutil.which("chromium"), args=flags) as app:
        page = app.new_page(permissions=["microphone"])
        page.goto(server.url)
        page.click("#microphone")
        expect(page.locator("#microphone")).to_have_attribute("aria-pressed", "true")
        expect(page.locator("#turns")).to_contain_text("hello", ignore_case=True)
        assert server.list_files() == []
        page.click("#microphone")
        expect(page.locator("#microphone-status")).to_be_hidden()
        expect(page.locator("#microphone")).to_be_enabled()
        expect(page.locator("#live > .error")).to_be_hidden()
        expect(page.locator("#turns bdi").first).not_to_be_empty()


def test_unavailable_microphone_is_reported(page):
    page.click("#microphone")
    expect(page.locator("#live > .error")).to_contain_text("microphone")
    expect(page.locator("#microphone")).to_be_enabled()


def test_token_unlocks_page(restricted, tab):
    page = tab.page
    page.goto(restricted.url)
    expect(page.locator("#tools")).to_be_hidden()
    for token, visible in (("wrong", "#login .error"), (TOKEN, "#tools")):
        page.fill("#token", token)
        page.press("#token", "Enter")
        expect(page.locator(visible)).to_be_visible()
    submit_text(page, "Ann: You came!")
    expect(page.locator("#turns bdi")).to_have_text("Ann")
    choose_files(page, {"big.txt": bytes(10**6 + 1)})
    expect(page.locator("#upload > .error")).to_contain_text("limit of 1 MB")
    choose_files(page, {"chat.txt": PLAIN_TEXT})
    expect(get_report(page).locator(".words")).to_have_count(len(PAIRS))
