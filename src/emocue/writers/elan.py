"""ELAN's annotation format, EAF 3.0."""

import mimetypes
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import accumulate, count
from pathlib import Path
from typing import TextIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from emocue.core.prediction import Prediction
from emocue.readers.annotations import elan
from emocue.writers.rows import Group, format_link
from emocue.writers.tiers import (
    build_tier_pairs,
    get_only_prediction,
    read_input_tiers,
    rename_input_tiers,
)

_TEXT_TYPE, _EMOTION_TYPE, _CONSTRAINT = "emocue-text", elan.EMOTION_TYPE, "Included_In"
_SCHEMA_ORDER = (
    "LICENSE",
    "HEADER",
    "TIME_ORDER",
    "TIER",
    "LINGUISTIC_TYPE",
    "LOCALE",
    "LANGUAGE",
    "CONSTRAINT",
)
"""The order of the root's children. Those that are not listed come last."""
_INVALID_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(groups: Iterable[Group], stream: TextIO, output_directory: Path | None) -> None:
    """Write the input's tiers, if it has any, and each speaker's text and emotion tiers.

    The parameters are those of `writers.Format.write`.
    """
    prediction = get_only_prediction(groups)
    pairs = build_tier_pairs(prediction)
    source, input_tiers = read_input_tiers(prediction)
    renamed = rename_input_tiers({tier.name for tier in input_tiers}, pairs)
    if source and source.path and source.suffix in elan.SUFFIXES:
        # The reader has refused entity declarations. Extending the tree keeps all that it holds.
        editor = _Editor(ElementTree.fromstring(source.text.lstrip()))
        editor.rename_tiers(renamed)
        editor.rebase_links(source.path.parent, output_directory)
    else:
        editor = _Editor(_create_document(prediction, output_directory))
        for tier in input_tiers:
            entries = [(i.start or 0, i.end or 0, i.text) for i in tier.intervals]
            editor.add_tier(renamed.get(tier.name, tier.name), _TEXT_TYPE, entries)
    for pair in pairs:
        participant = {"PARTICIPANT": pair.speaker} if pair.speaker else {}
        texts = [(i.start, i.end, i.text or " ") for i in pair.intervals]
        emotions = [(i.start, i.end, i.emotion) for i in pair.intervals]
        editor.add_tier(pair.text_name, _TEXT_TYPE, texts, **participant)
        editor.add_tier(
            pair.emotion_name, _EMOTION_TYPE, emotions, PARENT_REF=pair.text_name, **participant
        )
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{editor.serialize_document()}\n')


def _create_document(prediction: Prediction, output_directory: Path | None) -> Element:
    root = Element(
        "ANNOTATION_DOCUMENT",
        {
            "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
        },
        AUTHOR="emocue",
        DATE=datetime.now(UTC).isoformat(timespec="seconds"),
        FORMAT="3.0",
        VERSION="3.0",
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    recordings = {turn.utterance.media.path for turn in prediction.turns if turn.utterance.media}
    if output_directory and len(recordings) == 1:  # Several files are clips, on no common timeline.
        recording = recordings.pop()
        SubElement(
            header,
            "MEDIA_DESCRIPTOR",
            MEDIA_URL=recording.resolve().as_uri(),
            MIME_TYPE=mimetypes.guess_file_type(recording)[0] or "unknown",
            RELATIVE_MEDIA_URL=_format_relative_url(recording, output_directory),
        )
    return root


def _format_relative_url(path: Path, output_directory: Path) -> str:
    link = format_link(path, output_directory)
    return link if link.startswith("../") else f"./{link}"


class _Editor:
    """Adds tiers to the document `root`, with ids that it does not use."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._header = self._ensure_element("HEADER")
        self._time_order = self._ensure_element("TIME_ORDER")
        media = self._header.find("MEDIA_DESCRIPTOR")
        origin = "" if media is None else media.get("TIME_ORIGIN", "").strip()
        self._origin_ms = int(origin) if origin.removeprefix("-").isdecimal() else 0
        self._slot_numbers = self._count_after("TIME_SLOT_ID")
        self._annotation_numbers = self._count_after("ANNOTATION_ID")
        flags = {"TIME_ALIGNABLE": "true", "GRAPHIC_REFERENCES": "false"}
        self._ensure_element("LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=_TEXT_TYPE).attrib |= flags
        flags["CONSTRAINTS"] = _CONSTRAINT
        self._ensure_element("LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=_EMOTION_TYPE).attrib |= flags
        constraint = self._ensure_element("CONSTRAINT", STEREOTYPE=_CONSTRAINT)
        constraint.attrib.setdefault("DESCRIPTION", "Time-aligned within the parent annotation")

    def rename_tiers(self, names: Mapping[str, str]) -> None:
        """Replace each tier name that is a key of `names`, also in references to the tier."""
        for tier in self._root.iterfind("TIER"):
            for key in ("TIER_ID", "PARENT_REF"):
                if (name := tier.get(key)) and name in names:
                    tier.set(key, names[name])

    def rebase_links(self, input_directory: Path, output_directory: Path | None) -> None:
        """Make the links that are relative to `input_directory` relative to `output_directory`."""
        for descriptor in self._header:
            for key in ("RELATIVE_MEDIA_URL", "RELATIVE_LINK_URL"):
                if output_directory and (link := descriptor.get(key)):
                    path = input_directory / link.removeprefix("file:/")
                    descriptor.set(key, _format_relative_url(path, output_directory))

    def add_tier(
        self,
        name: str,
        type_id: str,
        entries: Sequence[tuple[float, float, str]],
        **attributes: str,
    ) -> None:
        """Add a time-aligned tier.

        Args:
            name: The tier's id.
            type_id: Its linguistic type.
            entries: Each annotation's start and end in seconds, and its value. Empty ones are
                omitted, and a point lasts 1 ms.
            **attributes: Further attributes of the tier.
        """
        tier = SubElement(self._root, "TIER", attributes, LINGUISTIC_TYPE_REF=type_id, TIER_ID=name)
        for start, end, value in (entry for entry in entries if entry[2]):
            start_ms = max(round(start * 1000) - self._origin_ms, 0)
            end_ms = max(round(end * 1000) - self._origin_ms, start_ms + 1)
            annotation = SubElement(
                SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{next(self._annotation_numbers)}",
                TIME_SLOT_REF1=self._add_time_slot(start_ms),
                TIME_SLOT_REF2=self._add_time_slot(end_ms),
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = value.strip()

    def serialize_document(self) -> str:
        """Return the XML, with time slots and elements in the order that ELAN expects."""
        last_id = self._ensure_element("PROPERTY", self._header, NAME="lastUsedAnnotationId")
        last_id.text = str(next(self._annotation_numbers) - 1)
        # A slot without a value is positioned by the slot before it.
        values = (slot.get("TIME_VALUE") for slot in self._time_order)
        times = list(accumulate(values, lambda time, value: int(value or time), initial=0))[1:]
        slots = sorted(zip(times, self._time_order, strict=True), key=lambda pair: pair[0])
        self._time_order[:] = [slot for _, slot in slots]
        ranks = {tag: rank for rank, tag in enumerate(_SCHEMA_ORDER)}
        self._root[:] = sorted(self._root, key=lambda child: ranks.get(child.tag, len(ranks)))
        ElementTree.indent(self._root, "    ")
        return _INVALID_XML.sub("\ufffd", ElementTree.tostring(self._root, encoding="unicode"))

    def _add_time_slot(self, milliseconds: int) -> str:
        slot_id = f"ts{next(self._slot_numbers)}"
        SubElement(
            self._time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(milliseconds)
        )
        return slot_id

    def _ensure_element(self, tag: str, parent: Element | None = None, **identity: str) -> Element:
        """Return the child with `tag` and the attributes `identity`, which is added if missing."""
        parent = self._root if parent is None else parent
        matches = [c for c in parent.iterfind(tag) if identity.items() <= c.attrib.items()]
        return matches[0] if matches else SubElement(parent, tag, identity)

    def _count_after(self, attribute: str) -> Iterator[int]:
        ids = (element.get(attribute, "") for element in self._root.iter())
        numbers = (int(match[1]) for i in ids if (match := re.fullmatch(r"(?:a|ts)(\d{1,18})", i)))
        return count(max(numbers, default=0) + 1)
