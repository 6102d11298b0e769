import pandas
import polars
import pytest
from pandas.testing import assert_frame_equal

import emocue
from emocue.core.errors import InputError

COLUMNS = {
    "ticket": [7, 8, 7, 8],
    "speaker": ["Ann", "Cy", "Bo", None],
    "Body": ["I love it! It works.", "This is ridiculous!", None, "Let me check."],
    "emotion": ["joy", "anger", None, "neutral"],
    "cost": [1.5, None, 3.0, 4.0],
}
MAPPING = {"conversation": "ticket"}


def test_pandas_frame_returns_with_its_index_columns_and_types(base):
    frame = pandas.DataFrame(COLUMNS, index=pandas.Index(["d", "a", "a", "b"], name="key"))
    frame["day"] = pandas.Categorical(["Mon", "Mon", "Tue", "Mon"])
    expected = frame.rename(columns={"emotion": "input_emotion"})
    result = base.predict(frame, columns=MAPPING)
    del frame["cost"]
    table = result.to_pandas()
    assert_frame_equal(table[list(expected.columns)], expected)
    assert table["emotion"].fillna("none").tolist() == ["joy", "anger", "none", "neutral"]
    assert table["conversation"].tolist() == ["7", "8", "7", "8"]
    assert table["index"].tolist() == [0, 0, 1, 1]


def test_polars_frame_gets_the_same_rows_as_pandas(base):
    from_pandas = base.predict(pandas.DataFrame(COLUMNS), columns=MAPPING)
    frame = polars.DataFrame(COLUMNS)
    for source in (frame, frame.lazy()):
        result = base.predict(source, columns=MAPPING)
        assert list(result) == list(from_pandas)
    table = result.to_polars()
    assert table.select("ticket", "speaker", "Body", "cost").equals(frame.drop("emotion"))
    assert table["emotion"].to_list() == from_pandas.to_polars()["emotion"].to_list()
    assert table.schema["shift"] == polars.Boolean
    assert result.to_pandas().columns.tolist() == table.columns


def test_sentences_repeat_the_index_of_their_turn(base):
    frame = pandas.DataFrame({"text": ["I love it! It works.", "Good."]}, index=[10, 20])
    table = base.predict(frame, sentences=True).to_pandas()
    assert table.index.tolist() == [10, 10, 20]
    assert table["text"].tolist() == ["I love it!", "It works.", "Good."]


def test_row_that_is_no_turn_is_kept_without_labels(base):
    frame = pandas.DataFrame({"speaker": ["Ann", "Total"], "text": ["Hi there.", None]})
    with pytest.warns(emocue.EmocueWarning):
        table = base.predict(frame).to_pandas()
    assert table["emotion"].isna().tolist() == [False, True]


def test_list_of_turns_converts_to_either_library(base):
    result = base.predict([("Ann", "Hi."), ("Bo", "No!")])
    assert result.to_polars().columns == result.to_pandas().columns.tolist()
    assert result.to_polars()["text"].to_list() == ["Hi.", "No!"]


def test_empty_frame_returns_empty_with_its_columns(base):
    table = base.predict(pandas.DataFrame({"text": [], "note": []})).to_pandas()
    assert (len(table), {"text", "note", "emotion"} <= set(table)) == (0, True)


def test_frame_without_text_column_lists_its_columns(base):
    with pytest.raises(InputError, match=r"columns are 'a', '0'\."):
        base.predict(pandas.DataFrame({"a": [1], 0: [2]}))


@pytest.mark.parametrize("library", [pandas, polars])
def test_evaluate_scores_the_test_split_of_a_frame(base, library):
    frame = library.DataFrame(
        {
            "conversation": [1, 2, 2],
            "split": ["train", "test", "test"],
            "text": ["Hello.", "I love it!", "I hate you!"],
            "emotion": ["neutral", "joy", "joy"],
        }
    )
    scores = emocue.evaluate(base, frame).emotion
    assert (scores.count, scores.accuracy) == (2, 50)


def test_relabelled_result_frame_is_not_scored_against_itself(base):
    first = base.predict(pandas.DataFrame({"text": ["I love it!", "That is awful."]})).to_pandas()
    second = base.predict(first).to_pandas()
    assert second["previous_emotion"].tolist() == first["emotion"].tolist()
    with pytest.raises(InputError, match="scored against itself"):
        emocue.evaluate(base, second)
