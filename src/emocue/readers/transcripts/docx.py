"""Extracting the text of a Word document, which is then parsed like any text file."""

from emocue.readers import limits
from emocue.readers.archives import Archive, is_archive
from emocue.readers.document import Document
from emocue.readers.xml_events import iterate_xml

SUFFIXES = (".docx",)
_BODY_MEMBERS = ("word/document.xml", "word/document2.xml")
_SKIPPED_ELEMENTS = frozenset(["del", "moveFrom", "pPr", "Fallback", "rt", "rPrChange"])
"""Tracked deletions, tab stops, the duplicate of a drawing, ruby text and former formatting."""
_CHARACTER_ELEMENTS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def can_parse(document: Document) -> bool:
    """Return whether `document` is a .docx file."""
    return is_archive(document) and not Archive(document).sizes.keys().isdisjoint(_BODY_MEMBERS)


def extract_text(document: Document) -> str:
    """Return the visible body text of `document`.

    A blank line follows each paragraph, and each table row is a line of tab-separated cells.
    """
    archive = Archive(document)
    xml = archive.read_member(next(name for name in _BODY_MEMBERS if name in archive.sizes))
    blocks: list[str] = []
    runs: list[str] = []
    cells: list[list[str]] = []
    skip_depth = table_depth = 0
    is_text = is_hidden = False
    for event, value, attributes in iterate_xml(xml, document.name):
        if event == "text":
            if is_text and not is_hidden:
                runs.append(value)
        elif value in _SKIPPED_ELEMENTS:
            skip_depth += 1 if event == "start" else -1
        elif skip_depth:
            continue
        elif value == "t":
            is_text = event == "start"
        elif value == "tbl":
            table_depth += 1 if event == "start" else -1
        elif event == "start":
            if value in ("r", "vanish"):
                is_hidden = value == "vanish" and attributes.get("val") not in ("0", "false")
            elif value in _CHARACTER_ELEMENTS:
                runs.append(_CHARACTER_ELEMENTS[value])
            elif value == "tc" and table_depth == 1:
                cells.append([])
                limits.check_columns(len(cells), document.name)
        elif value == "p" and runs:
            (cells[-1] if cells else blocks).append("".join(runs) + "\n\n")
            runs.clear()
            limits.check_fragments(len(blocks), document.name)
        elif value == "tr" and table_depth == 1:
            texts = ["".join(cell) for cell in cells]
            is_layout_table = len(texts) == 1
            row = "\t".join(" ".join(text.split()) for text in texts)
            blocks.append(texts[0] if is_layout_table else row + "\n")
            cells.clear()
    return "".join(blocks)
