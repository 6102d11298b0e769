from xml.etree import ElementTree

import pytest

from emocue import writers
from emocue.core.conversation import Utterance
from emocue.core.errors import OutputError
from emocue.writers.palette import assign_styles
from tests.writers.samples import EMOTIONS, build_conversation, build_meeting, build_prediction


def save_figure(predictions, directory):
    writers.save([predictions], directory / "out.svg")
    return ElementTree.parse(directory / "out.svg").getroot()


def test_figure_has_mark_for_each_turn_and_escapes_names(tmp_path):
    names = ["<script>&\x01", "Bo", "Bo"]
    conversation = build_conversation(
        *(Utterance("Hi", name, 5.0 * n) for n, name in enumerate(names))
    )
    figure = save_figure([build_prediction(conversation, ["anger", "joy", "neutral"])], tmp_path)
    marks = figure.findall("{*}g[@class='lane']/{*}rect")
    styles = assign_styles(EMOTIONS)
    assert [m.get("fill") for m in marks] == [styles[e].colour for e in ("anger", "joy", "neutral")]
    assert {r"<script>&\x01", "Bo", "Time", " anger"} <= set(figure.itertext())
    assert " fear" not in set(figure.itertext())


def test_figure_stacks_bounded_panels(tmp_path):
    one = save_figure([build_prediction(build_meeting(2000))], tmp_path)
    assert len(one.findall(".//{*}rect")) <= 2 * 100 * len(EMOTIONS)
    two = save_figure([build_prediction(build_meeting(4, id=id)) for id in "ab"], tmp_path)
    assert len(two.findall("{*}g[@class='curve']")) == 2
    assert float(two.get("height")) > 1.8 * float(one.get("height"))


def test_figure_rejects_too_many_or_unlabelled_conversations(tmp_path):
    with pytest.raises(OutputError, match="20 conversations"):
        save_figure([build_prediction(build_meeting(1))] * 21, tmp_path)
    with pytest.raises(OutputError, match="No turn has a label"):
        save_figure([build_prediction(build_meeting(1), [None])], tmp_path)
