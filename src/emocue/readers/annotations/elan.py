"""ELAN's annotation format (EAF)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.readers.annotations import tiers
from emocue.readers.document import Document, quote_text
from emocue.readers.xml_events import iterate_xml
from emocue.text.segmentation import Fragment

SUFFIXES = (".eaf",)
EMOTION_TYPE = "emocue-emotion"
"""The linguistic type of the emotion tiers that emocue writes."""


@dataclass(slots=True)
class _Content:
    """The tiers of a file."""

    children: dict[str | None, list[tiers.Tier]] = field(default_factory=lambda: defaultdict(list))
    """The tiers, by their parent's name."""
    intervals: dict[str | None, Fragment] = field(default_factory=dict)
    """The annotations, by id."""
    references: list[tuple[list[Fragment], int, str | None, str]] = field(default_factory=list)
    """For each reference annotation: its tier's intervals, its index, its id and its parent's."""


def can_parse(document: Document) -> bool:
    return document.head[0].startswith("<") and "<ANNOTATION_DOCUMENT" in document.sample[:2000]


def parse_document(document: Document) -> list[Conversation]:
    selected = _select_tiers(_resolve_references(_parse_content(document)))
    return tiers.build_conversation(document, selected, is_result=EMOTION_TYPE in document.text)


def read_tiers(document: Document) -> list[tiers.Tier]:
    """Return every tier of `document`, including dependent ones, with times in the media file."""
    children = _resolve_references(_parse_content(document))
    return [replace(t, is_dependent=bool(parent)) for parent, own in children.items() for t in own]


def _resolve_references(content: _Content) -> dict[str | None, list[tiers.Tier]]:
    """Give each reference annotation its parent's times, and return the tiers by parent."""
    # A parent can be a reference too, and can come later in the file. The second pass finds it.
    for intervals, index, annotation_id, parent_id in content.references * 2:
        if parent := content.intervals.get(parent_id):
            intervals[index] = Fragment(intervals[index].text, parent.start, parent.end)
            content.intervals[annotation_id] = intervals[index]
    return content.children


def _parse_content(document: Document) -> _Content:
    def parse_milliseconds(value: str) -> int:
        if not value.strip().removeprefix("-").isdecimal() or len(value) > 15:
            raise InputError(
                f"{document.name}: the time {quote_text(value)} is not a whole number of "
                "milliseconds. Save the file again from ELAN."
            )
        return int(value)

    content = _Content()
    slots: dict[str | None, float] = {}
    origin: int | None = None
    intervals: list[Fragment] = []
    text: list[str] = []
    for event, value, attributes in iterate_xml(document.text.lstrip(), document.name):
        if event == "text":
            text.append(value)
        elif event == "start":
            if value == "TIME_SLOT" and "TIME_VALUE" in attributes:
                time = parse_milliseconds(attributes["TIME_VALUE"]) + (origin or 0)
                slots[attributes.get("TIME_SLOT_ID", "")] = time / 1000
            elif value == "MEDIA_DESCRIPTOR" and origin is None:
                # The annotations' time 0 is this far into the first media file.
                origin = parse_milliseconds(attributes.get("TIME_ORIGIN", "0"))
            elif value == "TIER":
                participant = attributes.get("PARTICIPANT", "").strip() or None
                tier = tiers.Tier(attributes.get("TIER_ID", ""), intervals := [], participant)
                content.children[attributes.get("PARENT_REF")].append(tier)
            text.clear()
        elif value in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            start = slots.get(attributes.get("TIME_SLOT_REF1"))
            end = slots.get(attributes.get("TIME_SLOT_REF2"))
            annotation_id = attributes.get("ANNOTATION_ID")
            if parent_id := attributes.get("ANNOTATION_REF"):
                content.references.append((intervals, len(intervals), annotation_id, parent_id))
            intervals.append(Fragment("".join(text).strip(), start, end))
            content.intervals[annotation_id] = intervals[-1]
    return content


def _select_tiers(children: dict[str | None, list[tiers.Tier]]) -> Iterator[tiers.Tier]:
    """Yield the top-level tiers and the emotion tiers. Other dependent tiers repeat or gloss."""
    for top in children.pop(None, []):
        tier, descendants = top, children.pop(top.name, [])
        # Field linguists put numbers or nothing on the top tier, and the text one level below.
        if not tiers.is_speech_tier(top) or not any(each.text for each in top.intervals):
            child = next(filter(tiers.is_speech_tier, descendants), None)
            tier = (
                replace(child, participant=top.participant or child.participant) if child else top
            )
        yield tier
        for descendant in descendants:
            descendants.extend(children.pop(descendant.name, []))
            if tiers.is_emotion_tier(descendant):
                yield replace(descendant, participant=tiers.get_speaker(tier))
