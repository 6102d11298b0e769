"""Text styles that simulate the punctuation and case of speech recognition and chat."""

import re
from collections.abc import Callable
from dataclasses import replace

from emocue.core.conversation import Conversation
from emocue.core.errors import SettingsError


def _replace_exclamations(text: str) -> str:
    return re.sub(r"[!?]*![!?]*", lambda marks: "?" if "?" in marks[0] else ".", text)


def _strip_case_and_punctuation(text: str) -> str:
    words = re.findall(r"\w+(?:['’]\w+)*", text.lower())
    return " ".join(words) or text


STYLES: dict[str, Callable[[str], str]] = {
    "plain": str,
    "no-exclamations": _replace_exclamations,
    "exclamations-deleted": lambda text: text.replace("!", "").strip() or text,
    "bare": _strip_case_and_punctuation,
}


def apply_style(conversation: Conversation, style: str) -> Conversation:
    """Return `conversation` with each text rewritten in `style`, a key of STYLES."""
    if style not in STYLES:
        raise SettingsError(f"Unknown style '{style}'. The styles are {', '.join(STYLES)}.")
    rewrite = STYLES[style]
    utterances = tuple(replace(u, text=rewrite(u.text)) for u in conversation.utterances)
    return replace(conversation, utterances=utterances)
