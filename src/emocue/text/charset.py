"""Decoding bytes to text."""

import re

from emocue.core.errors import InputError

_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x14\x16-\x1a\x1c-\x1f\x7f]")
"""Excludes white space, the escape of color codes, and the bullet of TalkBank's CHAT format."""
_SAMPLE_CHARACTERS = 2000
_MAX_CONTROL_SHARE = 0.03
_PADDING = re.compile(r"(?<=[^\0]{8})\0+")
"""Fixed-width exports pad their text with NULs."""


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, keeping the line endings. Binary data is an error.

    Args:
        data: The file's content.
        name: The file's name, for the error message.
    """
    from charset_normalizer import from_bytes

    # The threshold disables the "mess" test, which rejects emoji and ASCII art.
    matches = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100, preemptive_behaviour=False
    )
    match = next((m for m in matches if "utf_8" in m.could_be_from_charset), matches.best())
    text = "\0" if match is None else str(match)
    sample = _PADDING.sub("", text[:_SAMPLE_CHARACTERS]).removesuffix("\x1a")
    if len(_CONTROL_CHARACTER.findall(sample)) > _MAX_CONTROL_SHARE * len(sample):
        raise InputError(
            f"{name} is binary data, not text in UTF-8, Windows-1252 or UTF-16 with a byte order "
            "mark. If it is a transcript, save it again as UTF-8 text."
        )
    return text.lstrip("\ufeff").replace("\0", "")
