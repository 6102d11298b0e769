"""Streaming XML parsing with limits. An element tree would need several times the memory."""

from collections.abc import Iterator
from typing import Literal
from xml.parsers import expat

from emocue.core.errors import InputError

_MAX_DEPTH = 100
_CHUNK_SIZE = 2**18

type XmlEvent = tuple[Literal["start", "end", "text"], str, dict[str, str]]
"""The event's type, the local tag name or the text, and the element's attributes."""


def iterate_xml(content: str | bytes, name: str) -> Iterator[XmlEvent]:
    """Yield the events of an XML document. Tag and attribute names have no namespace prefix.

    Args:
        content: The document.
        name: The input's name, for error messages.
    """
    events: list[XmlEvent] = []
    open_elements: list[tuple[str, dict[str, str]]] = []

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) >= _MAX_DEPTH:
            raise InputError(
                f"{name} nests its XML over {_MAX_DEPTH} levels deep, which is the limit. Check "
                "that it is the right file."
            )
        if any(":" in key for key in attributes):
            attributes = {key.rpartition(":")[2]: value for key, value in attributes.items()}
        open_elements.append((tag := tag.rpartition(":")[2], attributes))
        events.append(("start", tag, attributes))

    def reject_entity(*_: object) -> None:
        raise InputError(
            f"{name} declares XML entities, which can expand without bound. Export it again."
        )

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda _: events.append(("end", *open_elements.pop()))
    parser.CharacterDataHandler = lambda text: events.append(("text", text, {}))
    parser.EntityDeclHandler = reject_entity
    for offset in range(0, len(content) + 1, _CHUNK_SIZE):
        end = offset + _CHUNK_SIZE
        try:
            parser.Parse(content[offset:end], end > len(content))
        except (expat.ExpatError, LookupError, ValueError) as error:  # or an unknown encoding
            raise InputError(f"{name} is not well-formed XML: {error}. Export it again.") from error
        yield from events
        events.clear()
