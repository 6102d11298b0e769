import pytest

from emocue import writers
from emocue.core.conversation import Utterance
from emocue.core.errors import EmocueWarning, OutputError
from tests.writers.samples import build_conversation, build_meeting, build_prediction

pytest_plugins = ["tests.browser"]

PARSE = """async (vtt) => {
    const track = document.createElement("track");
    track.src = URL.createObjectURL(new Blob([vtt]));
    document.body.appendChild(document.createElement("video")).append(track);
    track.track.mode = "hidden";
    await new Promise((done, fail) => Object.assign(track, {onload: done, onerror: fail}));
    return [...track.track.cues].map((cue) => {
        const html = cue.getCueAsHTML();
        return [cue.startTime, cue.endTime, html.firstChild.title, html.textContent];
    });
}"""


def test_browser_parses_cues_with_text_and_emotion(tmp_path, tab):
    conversation = build_conversation(
        Utterance("I <3 <b>you</b> &amp; -->\n\nthem", "Ann", 3599.9996, 3601.25),
        Utterance("No end time", "Bo", 1),
        Utterance("Ends before it starts", None, 2, 1),
        Utterance("Too early", "Bo", -2, -1),
    )
    labels = ["joy", ("fear", 0.3), "neutral", "anger"]
    writers.save([[build_prediction(conversation, labels)]], tmp_path / "out.vtt")
    assert tab.page.evaluate(PARSE, (tmp_path / "out.vtt").read_text("utf-8")) == [
        [0, 0.001, "Bo", "[anger] Too early"],
        [1, 2, "Bo", "[fear?] No end time"],
        [2, 6, "", "[neutral] Ends before it starts"],
        [3600, 3601.25, "Ann", "[joy] I <3 <b>you</b> &amp; --> them"],
    ]


def test_save_vtt_rejects_untimed_conversation(tmp_path):
    with pytest.raises(OutputError, match=r"'meeting' has no times.*\.html"):
        writers.save([[build_prediction(build_meeting(2, timed=False))]], tmp_path / "out.vtt")
    assert not list(tmp_path.iterdir())


def test_save_vtt_warns_of_untimed_turns_and_multiple_conversations(tmp_path):
    with pytest.warns(EmocueWarning, match="omits 1 untimed turn"):
        writers.save(
            [[build_prediction(build_conversation(Utterance("a", start=0), "b"))]],
            tmp_path / "out.vtt",
        )
    with pytest.warns(EmocueWarning, match="several conversations"):
        writers.save([[build_prediction(build_meeting(2))]] * 2, tmp_path / "out.vtt")
    assert (tmp_path / "out.vtt").read_text("utf-8").count(" --> ") == 4
