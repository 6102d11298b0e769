"""Turns as Python programs give them, in a list."""

import numpy as np
import pandas
import pytest

from emocue.core.errors import InputError
from emocue.pipeline.options import PredictOptions
from emocue.pipeline.sources import read_source


def read_pairs(turns):
    [conversation] = read_source(turns, PredictOptions())
    return [(u.speaker, u.text) for u in conversation.utterances]


@pytest.mark.parametrize("nullable", [False, True])
def test_empty_cells_of_a_dataframe_are_missing_values(nullable):
    table = pandas.DataFrame({"speaker": [1, None, 2], "text": ["nan", "Hi.", None]})
    table = table.convert_dtypes() if nullable else table
    expected = [("1", "nan"), (None, "Hi."), ("2", "")]
    assert read_pairs(zip(table["speaker"], table["text"], strict=True)) == expected
    assert read_pairs(table.to_dict("records")) == expected
    assert read_pairs(table) == expected


def test_pair_in_the_wrong_order_is_refused():
    with pytest.raises(InputError, match=r"Item 2 .* the speaker first"):
        read_pairs([(np.int64(1), "Hi."), ("Hello.", 2)])


def test_records_keep_their_conversation_times_and_other_keys():
    records = [
        {"conversation": 1, "role": "user", "content": "Hi.", "start": 2.5, "agent": "Kim"},
        {"conversation": 2, "role": "user", "content": "No.", "path": "secret.wav"},
        {"conversation": 1, "role": "bot", "content": "", "start": "0:04"},
    ]
    first, second = read_source(records, PredictOptions())
    assert [(u.speaker, u.text, u.start, u.row) for u in first.utterances] == [
        ("user", "Hi.", 2.5, 0),
        ("bot", "", 4, 2),
    ]
    assert (first.id, second.id, first.utterances[0].extra["agent"]) == ("1", "2", "Kim")
    assert (second.utterances[0].media, second.utterances[0].extra["path"]) == (None, "secret.wav")


def test_records_take_a_column_mapping():
    options = PredictOptions(columns={"text": "said", "media": "clip"})
    [conversation] = read_source([{"said": "Hi.", "clip": "a.wav"}], options)
    assert (conversation.utterances[0].text, str(conversation.utterances[0].media.path)) == (
        "Hi.",
        "a.wav",
    )


def test_record_whose_text_is_not_a_string_is_refused():
    with pytest.raises(InputError, match=r"Item 1 .* text of type list"):
        read_pairs([{"id": 1, "content": [{"type": "text"}]}])
