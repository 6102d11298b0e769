"""Rejecting files that are not transcripts, with an error that names their type."""

import re

from emocue.core.errors import InputError
from emocue.readers.document import Document

_SIGNATURES = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0\0|....ftyp(?:hei|avi)": (
        "is a picture (image file), not text. Convert it to text with OCR software."
    ),
    rb"\s{0,9}%PDF-": "is a PDF, which is not supported. Save it as plain text or as .docx.",
    rb"\xd0\xcf\x11\xe0": (
        "is an old or password-protected Office file. Save it as .xlsx or .docx without a password."
    ),
    rb"\{\\rtf": "is an RTF document, which is not supported. Save it as plain text or as .docx.",
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh.1AY|\x28\xb5\x2f\xfd": (
        "is a compressed file. Decompress it first."
    ),
    rb"RIFF....(?:WAVE|AVI )|fLaC[\0\x80]|OggS\0|ID3[\2-\4]|\0...ftyp|\x1aE\xdf\xa3": (
        "is a recording without a recording's suffix. Give it one, such as .wav or .mp4."
    ),
}
_RTTM_LINE = re.compile(
    r"(?:SPEAKER|SPKR-INFO)\s+\S+\s+\S+\s+(?:[\d.]+\s+[\d.]+|<NA>\s+<NA>)\s+<NA>"
)
_ROOT_TAG = re.compile(r"<(\?xml|!doctype|!--|[\w:.-]+(?=[\s>/]|$))", re.IGNORECASE)
_MARKUP_ROOTS = ("?xml", "!doctype", "!--", "html", "svg")


def reject_binary_file(document: Document) -> None:
    """Raise InputError if `document` starts with the signature of an unsupported file type."""
    for signature, problem in _SIGNATURES.items():
        if re.match(signature, document.data, re.DOTALL):
            raise InputError(f"{document.name} {problem}")


def reject_non_transcript(document: Document) -> None:
    """Raise InputError if the text of `document` is an RTTM file, HTML or XML."""
    if any(map(_RTTM_LINE.match, document.head[:5])):
        raise InputError(
            f"{document.name} is an RTTM file: it has speakers and times, but no text. Pass it as "
            "`rttm` with its recording."
        )
    root = match[1] if (match := _ROOT_TAG.match(document.head[0])) else ""
    is_closed = document.text.rstrip().endswith(f"</{root}>") and root not in ("b", "i", "u")
    if root and (root.lower() in _MARKUP_ROOTS or is_closed):
        kind = "an SVG picture" if "<svg" in document.sample[:1000] else "an HTML or XML document"
        raise InputError(
            f"{document.name} is {kind}, not a transcript. Export the conversation as plain text, "
            "JSON or a table."
        )
