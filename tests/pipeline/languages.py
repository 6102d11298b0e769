"""Conversations in several languages, and a stand-in for the multilingual model."""

from dataclasses import replace

from emocue.core.conversation import Conversation, Utterance
from emocue.inference.config import Calibration
from emocue.pipeline.backend import Backend
from emocue.pipeline.model import Model

ENGLISH = [
    ("Ann", "I have been waiting all morning, and nobody has called me back."),
    ("Bo", "Let me look up the order for you."),
]
GERMAN = [
    ("Uwe", "Ich warte seit heute Morgen und niemand hat mich angerufen."),
    ("Eva", "Das tut mir leid, ich schaue sofort nach Ihrer Bestellung."),
]
FINNISH = [
    ("Aino", "Olen odottanut koko aamun, eikä kukaan ole soittanut minulle."),
    ("Eero", "Olen pahoillani, tarkistan tilauksenne heti."),
]


def build_conversation(name, turns, **fields):
    return Conversation(name, tuple(Utterance(text, speaker) for speaker, text in turns), **fields)


def build_routed_model(base):
    """Return `base` with a fallback for German, whose bias makes it label every turn `fear`."""
    update = {"languages": ("en", "de"), "calibration": Calibration(bias={"fear": 100.0})}
    config = base.checkpoint.config.model_copy(update=update)
    fallback = Backend(replace(base.checkpoint, config=config, name="bilingual"), base.runtime)
    return Model(base.checkpoint, base.runtime, fallbacks=[fallback])


def write_table(path, conversations):
    rows = [
        f'{name},{speaker},"{text}"'
        for name, turns in conversations.items()
        for speaker, text in turns
    ]
    path.write_text("\n".join(["conversation,speaker,text", *rows]), encoding="utf-8")
    return path
