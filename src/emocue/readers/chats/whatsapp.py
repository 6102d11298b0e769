"""WhatsApp's exports from Android and iOS, and other logs that start each message with a date."""

import re

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.readers.chats.text_log import Message, build_conversation, split_messages
from emocue.readers.dates import DATE, TIME_OF_DAY
from emocue.readers.document import Document, quote_text

SUFFIXES = ()
_MAX_PASTED_MESSAGES = 20
"""More consecutive messages in another date format are a second export, not pasted text."""
_APP_MARK = "\u200e"
"""iOS puts this left-to-right mark before the text that the application wrote."""
_INVISIBLE = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_HEADER = re.compile(
    rf"(?P<open>[\[(]?)(?:(?P<date>{DATE})(?P<joint>[,،]? (?:(?:à|às|um|at|klo|kl\.?|-) )?|T)"
    rf"(?P<time>{TIME_OF_DAY})|(?P<early_time>{TIME_OF_DAY}), (?P<late_date>{DATE}))"
    r"(?P<close>[\])] ?| [-–] |: | |\t)"
)
# A notice contains a colon only within the quoted name of a group.
_SENDER = re.compile(r'((?:[^:"“„«]|["“„«][^:"”“»]{0,40}["”“»]){1,100}):(?!//|(?<=\d:)\d)')
_ATTACHMENT = re.compile(
    r"<[^\W\d][^<>=/]{1,150}>|null|\S.{0,150}\.\w{2,4} \((?:file attached|Datei angehängt"
    r"|fichier joint|archivo adjunto|arquivo anexado|file allegato|bestand bijgevoegd"
    r"|файл добавлен)\)"
    r"|(?:image|video|audio|sticker|GIF|document|Contact card) omitted"
)
_NOTICE = re.compile(
    r"(?:This message was deleted|You deleted this message|Diese Nachricht wurde gelöscht"
    r"|Du hast diese Nachricht gelöscht|Ce message a été supprimé|Vous avez supprimé ce message"
    r"|Se eliminó este mensaje|Eliminaste este mensaje|Mensagem apagada|Esta mensagem foi apagada"
    r"|Questo messaggio è stato eliminato|Dit bericht is verwijderd|Данное сообщение удалено"
    r"|Missed (?:voice|video) call|Waiting for this message)\.?"
)
_ENCRYPTION_NOTICE = re.compile(
    r"(?:Messages|Nachrichten|Les messages|Los mensajes|As mensagens|I messaggi|Berichten) .{0,60}"
    r"(?:end-to-end|Ende-zu-Ende|bout en bout|extremo a extremo|ponta a ponta)"
)
_GROUP_EVENT = re.compile(r" (?:changed|created|updated|pinned|geändert|modifié|cambió|alterou)\b")
_EDIT_MARK = re.compile(
    r"<[^<>]{0,40}(?:edit|bearbeitet|modifi|bewerkt|измен)[^<>]{0,30}>$", re.IGNORECASE
)


def can_parse(document: Document) -> bool:
    lines = [_INVISIBLE.sub("", line) for line in document.head]
    headers = [match for line in lines if (match := _HEADER.match(line))]
    starts_log = any(map(_HEADER.match, lines[: 5 if len(headers) > 1 else 1]))
    sender_count = sum(bool(_SENDER.match(match.string, match.end())) for match in headers)
    return starts_log and 4 * sender_count > len(headers) - 4 and sender_count > 0


def parse_document(document: Document) -> list[Conversation]:
    headers = (_HEADER.match(_INVISIBLE.sub("", line)) for line in document.head)
    style = _get_style(next(filter(None, headers)))  # The first header is never pasted text.
    pasted: list[str] = []

    def parse_line(line: str) -> Message | None:
        if message := _parse_header(line, style):
            pasted.clear()
        elif header := _HEADER.match(visible := _INVISIBLE.sub("", line).strip()):
            if _SENDER.match(visible, header.end()):
                pasted.append(visible)
            if len(pasted) > _MAX_PASTED_MESSAGES or _ENCRYPTION_NOTICE.search(visible):
                raise _build_mixed_format_error(document, pasted[0] if pasted else visible)
        return message

    messages = split_messages(document, parse_line)
    if len(pasted) > 1:  # The first format never resumes, as it would after pasted text.
        raise _build_mixed_format_error(document, pasted[0])
    return build_conversation(document, messages, _extract_text)


def _build_mixed_format_error(document: Document, line: str) -> InputError:
    return InputError(
        f"{document.name}: the messages from {quote_text(line)} on have another date format than "
        "those above. If they are a second export, save each export as its own file. If they were "
        "pasted into one message, start each of their lines with '>'."
    )


def _get_style(header: re.Match[str]) -> tuple[str | None, ...]:
    """Return the punctuation of a header, which is the same throughout one export."""
    date = header["date"] or header["late_date"]
    separators = "".join(c for c in date if not c.isalnum())
    return header["open"], separators, header["joint"], header["close"].strip().replace("–", "-")


def _parse_header(line: str, style: tuple[str | None, ...]) -> Message | None:
    """A dated line in another `style` was pasted into a message."""
    visible = line.strip() if line.isascii() else _INVISIBLE.sub("", line).strip()
    if not (header := _HEADER.match(visible)) or _get_style(header) != style:
        return None
    timestamp = f"{header['date'] or header['late_date']} {header['time'] or header['early_time']}"
    sender = _SENDER.match(visible, header.end())
    if not sender or (sender[1].count(" ") > 3 and _GROUP_EVENT.search(sender[1])):
        return Message(timestamp, None, [])
    text = visible[sender.end() :].strip()
    if header["open"] and not line.isascii():
        marked = line.split(":", visible.count(":", 0, sender.end()))[-1].strip()
        if line.startswith(_APP_MARK) and not _ENCRYPTION_NOTICE.match(text):
            # An attachment, with an optional caption.
            text = _INVISIBLE.sub("", marked.partition(_APP_MARK)[0]).strip()
        elif marked.startswith(_APP_MARK):
            return Message(timestamp, None, [])
    return Message(timestamp, sender[1].strip().lstrip("~\u202f "), [text])


def _extract_text(lines: list[str]) -> str | None:
    """An attachment is a turn whose only text is its caption."""
    first, *rest = lines
    if _NOTICE.fullmatch(first) or _ENCRYPTION_NOTICE.match(first):
        return None
    text = "\n".join(rest if _ATTACHMENT.fullmatch(first) else lines)
    text = (text if text.isascii() else _INVISIBLE.sub("", text)).strip()
    return _EDIT_MARK.sub("", text).strip() if text.endswith(">") else text
