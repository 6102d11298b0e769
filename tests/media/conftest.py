import pytest

from emocue.core.conversation import Conversation, Utterance
from emocue.media.rttm import read_turns
from tests.media.signals import read_audio


@pytest.fixture(scope="session")
def calls(shared):
    return shared / "data" / "calls"


@pytest.fixture(scope="session")
def call_samples(calls):
    return read_audio(calls / "sample.flac")


@pytest.fixture(scope="session")
def turns(calls):
    return read_turns(calls / "sample.rttm", calls / "sample.flac")


@pytest.fixture(scope="session")
def transcript(calls):
    rows = [line.split(maxsplit=5) for line in (calls / "sample.stm").read_text().splitlines()]
    utterances = (Utterance(row[5], row[2], float(row[3]), float(row[4])) for row in rows)
    return Conversation("sample", tuple(utterances))
