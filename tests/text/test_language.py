import pytest
from hypothesis import given
from hypothesis import strategies as st

from emocue.core.conversation import Utterance
from emocue.readers import read
from emocue.text.language import detect_language, detect_languages, get_language_name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Spanish", "Hola, ¿cómo estás? Muy bien, gracias. ¿Y tú? Estoy muy cansado hoy."),
        ("German", "Ich warte seit heute Morgen und niemand hat mich angerufen."),
        ("French", "J'attends depuis ce matin et personne ne m'a appelé, c'est incroyable."),
        ("Portuguese", "Estou esperando a manhã toda e ninguém me ligou ainda."),
        ("Chinese", "你好吗？我很好，谢谢。"),
        ("Chinese", "我等了一個上午，沒有人給我打電話。"),
        ("Japanese", "朝からずっと待っていますが、誰も電話をくれません。"),
        ("Russian", "Я жду всё утро, и никто мне не позвонил."),
        ("Hindi", "मैं सुबह से इंतज़ार कर रहा हूँ और किसी ने फोन नहीं किया।"),
        ("Hebrew", "אני מחכה כל הבוקר ואף אחד לא התקשר אליי."),
    ],
)
def test_detect_language_identifies_one_sentence(name, text):
    assert get_language_name(detect_language([text])) == name


@pytest.mark.parametrize(
    "texts",
    [
        [],
        ["No.", "Ok!", "Hasta la vista!"],
        [
            "He only said muchas gracias, señora, and left.",
            "C'est la vie. We will try again later.",
        ],
        ["ha " * 200],
        ["Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor."],
    ],
)
def test_short_or_mixed_english_is_not_another_language(texts):
    assert detect_language(texts) in (None, "en")


@given(st.text(st.characters(), min_size=30))
def test_any_text_gives_a_code_or_none(text):
    assert (
        len(detect_language([text, "with enough other words to reach the detector"]) or "en") == 2
    )


def test_no_english_conversation_is_certainly_another_language(shared):
    data = shared / "data"
    tables = [*data.glob("meld/*.csv"), data / "dailydialog" / "dev.csv"]
    conversations = [c.utterances for table in tables for c in read(table)]
    lines = (data / "goemotions" / "dev.tsv").read_text(encoding="utf-8").splitlines()
    conversations += ([Utterance(line.partition("\t")[0])] for line in lines)
    assert len(conversations) > 7_000
    languages = (language for turns in conversations for language in detect_languages(turns))
    assert [one.code for one in languages if one.is_certain and one.code != "en"] == []


def test_customers_language_is_found_in_mixed_support_chats(shared):
    chats = read(shared / "data/maia/dev.csv", columns={"text": "as_typed"})
    matches = [
        {language.code for language in detect_languages(chat.utterances)} - {"en"}
        == {utterance.extra["language"][:2] for utterance in chat.utterances} - {"en"}
        for chat in chats
    ]
    assert sum(matches) >= 0.98 * len(chats) > 0
