import pytest

from emocue.core.parameters import translate_parameters

FLAGS = {"speakers": "--speakers", "columns": "--column", "settings": "--set", "force": "--force"}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass `speakers`.", "Pass --speakers."),
        ("Pass `speakers=2` or `force=True`.", "Pass --speakers 2 or --force."),
        ('`columns={"text": "NAME"}`', "--column text=NAME"),
        ("`columns={'text': 'Body 2', 'end': 'to'}`", '--column "text=Body 2" --column end=to'),
        ('`settings={"tune": False, "a": {"b": "c"}}`', "--set tune=false --set a.b=c"),
        ("`speakers=N`", "--speakers N"),
        ("Run `ray start`, and set `epochs`.", "Run `ray start`, and set `epochs`."),
    ],
)
def test_translate_parameters_formats_flags(message, expected):
    assert translate_parameters(message, FLAGS) == expected
