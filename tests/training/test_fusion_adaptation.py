import csv
from dataclasses import replace

import pytest

import emocue
from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.core.errors import InputError

# No bundled classifier has these names, and boredom is no emotion of theirs at all.
LABELS = {"anger": "frustration", "boredom": "boredom", "sadness": "grief"}


@pytest.fixture(scope="module")
def speakers(shared, base):
    """One conversation of encoded clips for each of five EmoDB speakers."""
    with (shared / "data/emodb/labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["emotion"] in LABELS]
    conversations = []
    for speaker in ("03", "09", "11", "13", "16"):
        utterances = []
        for emotion, label in LABELS.items():
            matching = [r for r in rows if (r["speaker"], r["emotion"]) == (speaker, emotion)]
            utterances += (
                Utterance(
                    "", speaker, emotion=label, media=Clip(shared / "data/emodb" / r["media"])
                )
                for r in matching[:3]
            )
        conversations.append(Conversation(speaker, tuple(utterances)))
    return base.prepare_inputs(conversations, ["audio"])


def compute_accuracy(model, conversation):
    turns = list(model.predict(conversation))
    return sum(turn.emotion == turn.utterance.emotion for turn in turns) / len(turns)


def test_train_adapts_voice_head_to_new_labels_from_clips_alone(speakers, tmp_path):
    emocue.train(speakers[:4], settings={"start": "base"}).save(tmp_path / "model")
    model = emocue.load(tmp_path / "model")
    assert set(model.labels.emotions) == set(LABELS.values())
    assert model.history[-1]["dev_emotion"] > 60
    assert compute_accuracy(model, speakers[4]) > 0.7

    adapted_again = emocue.train(speakers[:4], settings={"start": tmp_path / "model"})
    assert compute_accuracy(adapted_again, speakers[4]) > 0.7


def test_train_lets_voice_decide_when_words_are_uninformative(speakers):
    conversations = [
        replace(c, utterances=tuple(replace(u, text="Yes.") for u in c.utterances))
        for c in speakers
    ]
    model = emocue.train(conversations[:4], settings={"start": "base", "epochs": 1})
    assert compute_accuracy(model, conversations[4]) > 0.7


def test_train_rejects_too_few_clips(speakers):
    with pytest.raises(InputError, match="Label more clips"):
        emocue.train([c.slice_rows(slice(2, 4)) for c in speakers[:2]], settings={"start": "base"})
