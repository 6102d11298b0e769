"""Timed Text Markup Language (TTML and DFXP).

pysubs2 is not used, since it rejects frame and tick times and ignores `ttm:agent`.
"""

import re
from collections.abc import Iterator, Mapping

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError
from emocue.readers import limits
from emocue.readers.document import Document, quote_text
from emocue.readers.subtitles.cues import Cue, build_line, build_utterances
from emocue.readers.xml_events import iterate_xml

SUFFIXES = (".ttml", ".dfxp", ".itt")
_ROOT = re.compile(r"<(?:\w+:)?tt[\s>]")
_NUMBER = r"\d{1,15}(?:\.\d{1,9})?"
_CLOCK_TIME = re.compile(rf"(?:(\d{{1,6}}):)?(\d\d?):({_NUMBER})(?:[:;]({_NUMBER}))?")
_OFFSET_TIME = re.compile(rf"({_NUMBER})(h|m|s|ms|f|t|)")
_DEFAULT_FRAME_RATE = 30


def can_parse(document: Document) -> bool:
    return document.head[0].startswith("<") and bool(_ROOT.search(document.sample, 0, 4000))


def parse_document(document: Document) -> list[Conversation]:
    cues = []
    for cue in _iterate_cues(document):
        cues.append(cue)
        limits.check_fragments(len(cues), document.name)
    return document.build_conversation(build_utterances(sorted(cues, key=lambda c: c.start or 0)))


def _iterate_cues(document: Document) -> Iterator[Cue]:
    units = _compute_units({})
    agents: dict[str, str] = {}
    # The start, end and agent of each open element, which its children inherit.
    scopes: list[tuple[float | None, float | None, str]] = [(None, None, "")]
    agent_id = ""
    lines: list[tuple[str, list[str]]] = []
    span: list[float] = []
    text: list[str] = []

    def parse_time(attributes: Mapping[str, str], key: str, origin: float | None) -> float | None:
        if key not in attributes:
            return None
        if (seconds := _parse_time(attributes[key].strip(), units)) is None:
            raise InputError(f"{document.name}: {quote_text(attributes[key])} is not a TTML time.")
        return round((origin or 0) + seconds, 6)

    for event, value, attributes in iterate_xml(document.text.lstrip(), document.name):
        if event == "text":
            text.append(value)
        elif event == "start":
            units = _compute_units(attributes) if value == "tt" else units
            origin, parent_end, agent = scopes[-1]
            start = parse_time(attributes, "begin", origin)
            start = origin if start is None else start
            end = parse_time(attributes, "end", origin) or parse_time(attributes, "dur", start)
            scopes.append((start, end or parent_end, agent := attributes.get("agent", agent)))
            if value == "p":
                lines, span = [], []
            if value in ("p", "br", "name") or (lines and lines[-1][0] != agent):
                lines.append((agent, text := []))
            span += [time for time in (start, end) if time is not None]
            agent_id = attributes.get("id", "") if value == "agent" else agent_id
        else:
            start, end, _ = scopes.pop()
            if value == "name":
                agents.setdefault(agent_id, " ".join("".join(text).split()))
            elif value == "p":
                texts = ((agent, " ".join("".join(parts).split())) for agent, parts in lines)
                yield Cue(
                    min(span, default=None) if start is None else start,
                    max(span[1:], default=None) if end is None else end,
                    [build_line(line, agents.get(a) or a or None) for a, line in texts if line],
                )
                lines, text = [], []


def _compute_units(attributes: Mapping[str, str]) -> dict[str, float]:
    """Return the seconds per unit of each time metric, from the root element's attributes."""
    frame_rate, tick_rate = (
        int(value) if re.fullmatch(r"[1-9]\d{0,14}", value := attributes.get(key, "")) else 0
        for key in ("frameRate", "tickRate")
    )
    return {"h": 3600, "m": 60, "s": 1, "": 1, "ms": 0.001} | {
        "f": 1 / (frame_rate or _DEFAULT_FRAME_RATE),
        "t": 1 / (tick_rate or frame_rate or 1),
    }


def _parse_time(expression: str, units: Mapping[str, float]) -> float | None:
    if match := _CLOCK_TIME.fullmatch(expression):
        parts = zip(match.groups("0"), "hmsf", strict=True)
        return sum(float(part) * units[unit] for part, unit in parts)
    match = _OFFSET_TIME.fullmatch(expression)
    return float(match[1]) * units[match[2]] if match else None
