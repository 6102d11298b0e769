import json

import pytest

from benchmarks.transcripts import compress_members
from emocue.core.errors import EmocueWarning, InputError
from emocue.readers import read_bytes
from tests.readers.reading import read_timed_turns, read_turns, read_utterances

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("morning", "afternoon"),
    [
        ("3/14/25, 9:05\u202fAM - ", "3/14/25, 1:05\u202fPM - "),
        ("14/3/25, 9:05\u202fa.\u00a0m. - ", "14/3/25, 1:05\u202fp.\u00a0m. - "),
        ("14/03/2025 9:05 da manhã - ", "14/03/2025 1:05 da tarde - "),
        ("14.03.25, 9:05 morgens - ", "14.03.25, 1:05 mittags - "),
        ("14/03/2025 à 09:05 - ", "14/03/2025 à 13:05 - "),
        ("14-03-2025 09:05 - ", "14-03-2025 13:05 - "),
        ("14/03/25 09.05 - ", "14/03/25 13.05 - "),
        ("[14.3.2025 klo 9.05.00] ", "[14.3.2025 klo 13.05.00] "),
        ("14.03.2025 ÖÖ 9:05 - ", "14.03.2025 ÖS 1:05 - "),
        ("2025/3/14 上午9:05 - ", "2025/3/14 下午1:05 - "),
        ("[2025. 3. 14. 오전 9:05:00] ", "[2025. 3. 14. 오후 1:05:00] "),
        ("\u200f١٤\u200f/٣\u200f/٢٠٢٥، ٩:٠٥ ص - ", "\u200f١٤\u200f/٣\u200f/٢٠٢٥، ١:٠٥ م - "),
        ("[09:05, 14/03/2025] ", "[13:05, 14/03/2025] "),
        ("Mar 14, 2025, 9:05 AM - ", "Mar 14, 2025, 1:05 PM - "),
    ],
)
def test_whatsapp_reads_dates_of_each_locale(morning, afternoon):
    first, second = read_utterances(f"{morning}Ann: Hi: you\n{afternoon}Bo: Yes\n")
    assert (first.speaker, first.text, second.speaker, second.start) == (
        "Ann",
        "Hi: you",
        "Bo",
        14400,
    )
    assert second.extra == {"timestamp": "2025-03-14T13:05:00"}


def test_whatsapp_android_skips_notices():
    chat = (
        "1/13/24, 11:59\u202fAM - Messages and calls are end-to-end encrypted.\n"
        '1/13/24, 11:59\u202fAM - Ann changed the subject to "Plan: B"\n'
        "1/13/24, 11:59\u202fAM - Ann: First\nBo: quoted\n[1/12/24, 9:00:00 AM] Cy: pasted\n"
        "1/13/24, 12:01\u202fPM - +44 7700 900123: <Medien ausgeschlossen>\n"
        "1/13/24, 12:01\u202fPM - Bo: Diese Nachricht wurde gelöscht.\n"
        "1/13/24, 12:02\u202fPM - Ann: Fine <This message was edited>\n"
        "1/13/24, 12:03\u202fPM - Ann: IMG-1.jpg (file attached)\nLook\n"
    )
    assert read_timed_turns(chat) == [
        ("Ann", 0, None, "First\nBo: quoted\n[1/12/24, 9:00:00 AM] Cy: pasted"),
        ("+44 7700 900123", 120, None, ""),
        ("Ann", 180, None, "Fine"),
        ("Ann", 240, None, "Look"),
    ]


@pytest.mark.parametrize(("before", "after"), [("", "\u200e"), ("\u200e", "\u200e"), ("", "")])
def test_whatsapp_ios_skips_notice_under_group_name(before, after):
    chat = (
        f"{before}[01.02.24, 09:00:00] Trip: {after}Messages are end-to-end encrypted.\r\n"
        "[01.02.24, 09:00:05] ~\u202fAnn: Hello\r\n"
        "[01.02.24, 09:00:06] Trip: \u200eAnn a ajouté Bo\r\n"
        "\u200e[02.02.24, 09:00:10] Bo: \u200eimage omitted\r\n"
    )
    assert read_timed_turns(chat) == [("Ann", 0, None, "Hello"), ("Bo", 86405, None, "")]


def test_message_order_determines_day_and_month():
    chat = "12/01/24, 09:00 - Ann: a\n01/02/24, 09:00 - Bo: b\n"
    assert read_utterances(chat)[1].start == 20 * 86400


def test_whatsapp_zip_ignores_attachments():
    members = {"WhatsApp Chat with Bo.txt": "14/03/2025, 09:05 - Bo: Hi\n", "notes.txt": "A: b"}
    (conversation,) = read_bytes(compress_members(members | {"a.jpg": b"\xff"}), "Bo.zip")
    assert (conversation.id, [u.text for u in conversation.utterances]) == ("Bo", ["Hi"])


def test_zip_gives_conversation_for_each_member_and_reports_others():
    members = {"a/1.txt": "Ann: Hi\nBo: Yes", "b/1.txt": "Cy: No", "c.json": "{", "d.wav": ""}
    with pytest.warns(EmocueWarning) as warnings:
        conversations = read_bytes(compress_members(members), "calls.zip")
    assert [(c.id, c.utterances[0].row) for c in conversations] == [("a/1", 0), ("b/1", 2)]
    assert ["c.json" in str(warnings[0].message), "d.wav" in str(warnings[1].message)] == [True] * 2


@pytest.mark.parametrize(
    "layout",
    [
        "10:00:0{0}\t From  {1}  to  Bo Li(Direct Message) : {2}\n",
        "10:00:0{0}\t From {1} : {2}\n",
        "10:00:0{0}\t{1}:\t{2}\n",
        "10:00:0{0} Von {1} an Alle:\n\t{2}\n",
        "March 14, 2025    10:00:0{0} AM    from {1} to everyone:    {2}\n",
    ],
)
def test_zoom_and_webex_chat_skips_reactions_and_quotes(layout):
    messages = [
        ("Ann", "Where is it: here?"),
        ("Bo", 'Replying to "Where is it: he..."\n\t\n\tNo.'),
        ("Ann", 'Reacted to "No." with 😢'),
        ("Ann", 'Removed a 😢 reaction from "No."'),
    ]
    text = "".join(layout.format(index, *message) for index, message in enumerate(messages))
    assert read_turns(text) == [("Ann", "Where is it: here?"), ("Bo", "No.")]


def test_discord_text_skips_attachments_notices_and_footer():
    rule = "=" * 62
    text = (
        f"{rule}\nGuild: Shop\nChannel: help\n{rule}\n\n[3/14/2025 10:04 AM] ann#1234 (pinned)\n"
        "Note: it broke\n\n{Attachments}\nhttps://example.org/a.png\n\n{Reactions}\n👍\n\n"
        "[3/14/2025 10:05 AM] bo\nPinned a message.\n\n[3/14/2025 10:06 AM] bo\nSorry\n\n"
        f"{rule}\nExported 3 message(s)\n{rule}\n"
    )
    assert read_turns(text) == [("ann#1234", "Note: it broke"), ("bo", "Sorry")]


def test_discord_json_skips_notices():
    messages = [
        {"type": kind, "timestamp": "2025-03-14T10:00:00+00:00", "content": text}
        | {"author": {"id": "1", "name": "ann"}}
        for kind, text in [("GuildMemberJoin", "Joined the server."), ("Reply", "Hi")]
    ]
    assert read_turns({"guild": {}, "messages": messages}) == [("ann", "Hi")]


def test_slack_export_joins_days_and_resolves_names():
    def encode_day(user, text, time):
        return json.dumps(
            [{"type": "message", "user": user, "text": text, "ts": f"174194640{time}"}]
        )

    users = [{"id": "U1", "profile": {"real_name": "Ann"}}, {"id": "U2", "profile": {"name": "bo"}}]
    members = {
        "users.json": json.dumps(users),
        "channels.json": "[]",
        "help/2025-03-14.json": encode_day("U1", "<@U2> see <https://a.example|this> &amp; go", 0),
        "help/2025-03-15.json": encode_day("U2", "<!here> done", 9),
    }
    assert read_timed_turns(compress_members(members), "export.zip") == [
        ("Ann", 0, None, "@bo see this & go"),
        ("bo", 9, None, "@here done"),
    ]


def test_messenger_repairs_encoding_and_skips_reactions():
    def garble(text):
        return text.encode().decode("latin-1")

    texts = ["Reacted 😢 to your message ", "Voilà", "It’s late 😠"]
    messages = [
        {"sender_name": garble("Zoë"), "timestamp_ms": 1741946400000, "content": garble(text)}
        for text in texts
    ]
    assert read_turns({"messages": messages}) == [("Zoë", "It’s late 😠"), ("Zoë", "Voilà")]


def test_telegram_account_gives_conversation_for_each_chat():
    date = "2025-03-14T10:00:04"
    messages = [
        {"type": "service", "date": date, "actor": "Ann", "text": ""},
        {"type": "message", "date": date, "from": "Ann", "text": ["So ", {"text": "late"}, "!"]},
    ]
    root = {"chats": {"list": [{"name": "Bo", "messages": messages}] * 2}}
    conversations = read_bytes(json.dumps(root).encode(), "result.json")
    assert [(c.id, [u.text for u in c.utterances]) for c in conversations] == [
        ("Bo", ["So late!"]),
        ("Bo (2)", ["So late!"]),
    ]


def test_chatgpt_skips_tool_calls_and_survives_cycle():
    def build_node(parent, role, text, **fields):
        message = {"author": {"role": role}, "content": {"parts": [{"asset": 1}, text]}} | fields
        return {"parent": parent, "message": message}

    mapping = {
        "a": build_node("d", "user", "Why?"),
        "b": build_node("a", "assistant", "search()", recipient="browser"),
        "c": build_node("b", "tool", "42"),
        "d": build_node("c", "assistant", "Because."),
    }
    turns = read_turns({"current_node": "d", "mapping": mapping})
    assert turns == [("user", "Why?"), ("assistant", "Because.")]


ANDROID_MESSAGE = "14/03/2025, 09:05 - Ann: Hi\n"
IOS_MESSAGE = "[15.03.25, 10:00:00] Bo: Yes\n"


@pytest.mark.parametrize(
    "rest",
    [
        IOS_MESSAGE * 2,
        "14/03/2025, 09:06 - Ann left\n" + IOS_MESSAGE * 2,
        IOS_MESSAGE * 30 + ANDROID_MESSAGE,
        "[15.03.25, 10:00:00] Bo: Messages are end-to-end encrypted.\n" + ANDROID_MESSAGE,
    ],
)
def test_whatsapp_rejects_second_export_in_another_date_format(rest):
    with pytest.raises(InputError, match=r"15\.03\.25.* another date format"):
        read_utterances(ANDROID_MESSAGE + rest)


def test_whatsapp_keeps_pasted_messages_as_text():
    first, _ = read_utterances(ANDROID_MESSAGE + IOS_MESSAGE * 3 + ANDROID_MESSAGE)
    [quoted] = read_utterances(ANDROID_MESSAGE + f">{IOS_MESSAGE}" * 3)
    assert first.text.count("Bo: Yes") == quoted.text.count("Bo: Yes") == 3


@pytest.mark.parametrize(
    ("heading", "evening", "morning"),
    [
        ("Fri, {}/03/2025", "23:59", "0:01"),
        ("Fri, 3/{}/2025", "11:59 PM", "12:01 AM"),
        ("2025/03/{}(金)", "23:59", "00:01"),
        ("2025/03/{}（五）", "下午11:59", "上午12:01"),
    ],
)
def test_line_times_include_day(heading, evening, morning):
    chat = (
        f"[LINE] Chat history with Bo\nSaved on: 20/03/2025, 10:00\n\n{heading.format(14)}\n"
        f'{evening}\tAnn\t"Say ""no""\nuntil 01/04/2025\nplease"\n'
        f"{evening}\t\tBo unsent a message.\n"
        f"\n{heading.format(16)}\n{morning}\tBo Li\t[Sticker]\n{morning}\tBo Li\tNo\n"
    )
    assert read_timed_turns(chat) == [
        ("Ann", 0, None, 'Say "no"\nuntil 01/04/2025\nplease'),
        ("Bo Li", 86520, None, ""),
        ("Bo Li", 86520, None, "No"),
    ]


def test_dated_transcript_with_offsets_is_not_line_history():
    turns = read_timed_turns("14/03/2025\n00:05\tAnn\tHello.\n00:09\tBo\tHi.\n00:12\tAnn\tBye.\n")
    assert [start for _, start, _, _ in turns] == [5, 9, 12]
