"""Distinguishing speaker names from other text before a colon or in brackets."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

_METADATA_KEYS = """age agenda attendees audio channel code consent date duration example
    file filename gender id interview keywords
    language length link location meeting method nb note notes
    p.s. participants place present project ps recorded recording session setting site source
    speakers study subject summary time title topic transcribed transcriber transcript url venue
    version warning"""
_SENTENCE_OPENERS = """actually, additionally, again, also, alternatively, and, anyway, as in,
    basically, besides, bottom line, btw, but, by the way, conclusion, consequently, e.g., edit,
    error, finally, first, firstly, for example, for instance, furthermore, fyi, however, i.e.,
    important, in conclusion, in fact, in other words, in short, in summary, instead, lastly, like,
    listen, look, meanwhile, moreover, namely, nevertheless, next, no, nonetheless, now, of course,
    okay, on the other hand, or, otherwise, outcome, overall, plus, problem, quote, reason,
    remember, reminder, result, results, second, secondly, so, solution, specifically, status,
    still, then, therefore, third, thirdly, thus, tip, total, unfortunately, update, well, yes,
    yet"""
_PROSE = """again am are as asked because but follows goes has have he i if is it it's like me one
    said say says she so that that's then there these they thing things this three told two was we
    went were what when which you"""
_NAME_PARTICLES = (
    "& al and at bin da de del della den der di du el from in la le of on the van von with"
)
_ROLES = """agent assistant bot caller client customer facilitator host human informant interviewee
    interviewer moderator participant patient researcher respondent speaker subject therapist user
    visitor"""
ROLES = frozenset(_ROLES.split())
"""The roles by which transcripts name their speakers, in lower case."""
METADATA_KEYS = frozenset(_METADATA_KEYS.split())
"""The words that usually introduce a header field such as `Date:`, in lower case."""
_NON_NAMES = METADATA_KEYS | set(map(str.strip, _SENTENCE_OPENERS.split(",")))
_PROSE_WORDS = frozenset(_PROSE.split())
_PARTICLES = frozenset(_NAME_PARTICLES.split())
_MAX_NAME_WORDS = 6

_COLON_PREFIX = re.compile(
    r"(?P<name>[^:：]{1,80})"
    # Without a following space, exclude times, URLs, paths and emoticons.
    r"(?:：|:(?:\*\*|__)?(?:\s|$|(?<!\s:)(?![/\\:)]|[-(]\)?(?:\s|$))(?!(?<=\d:)\d)))(?P<text>.*)",
    re.DOTALL,
)
_BRACKET_PREFIX = re.compile(r"(?:\[([^\[\]:]{1,40})\]|\(([^():]{1,40})\)|<([^<>:/]{1,40})>):?\s*")
_NUMBERED_SPEAKER = re.compile(r"(?:speaker|spk)[ _]?(?:\d+|[a-z?])", re.IGNORECASE)
_SOUND = re.compile(
    r"\b(?:applau|bang|beep|bell|blank_|break|breath|buzz|cheer|chuckl|clap|clear|cough|crosstalk"
    r"|cries|cry|door|end\b|exhal|gasp|giggl|groan|grunt|inaudible|indistinct|inhal|knock|laugh"
    r"|music|noise|pause|phone|ring|scoff|scream|shout|sigh|silence|sing(?:s|ing)|sniff|sob"
    r"|unintelligible|whisper|yell)",
    re.IGNORECASE,
)
_HANDLE = re.compile(r"@\w[\w.-]*|[^\W\d][\w-]*(?:[\d_]|[.@#]\w\w)[\w.@#-]*")
_OPAQUE_ID = re.compile(r"(?=\S*\d)\S{9,}")
_DATE_LIKE = re.compile(r"\d\b.*\b(?:19|20)\d\d\b|\b(?:19|20)\d\d[-/.年]\d")
_PARENTHETICAL = re.compile(r"\([^()]*\)")


def split_colon_prefix(line: str) -> tuple[str, str] | None:
    """Return the name and the text of a `line` of the form `Name: text`, or None."""
    match = _COLON_PREFIX.match(line)
    return (clean_name(match["name"]), match["text"].strip()) if match else None


def split_bracket_prefix(line: str) -> tuple[str, str] | None:
    """Return the name and the text of `[Name] text` or `(Name) text`, unless it names a sound."""
    match = _BRACKET_PREFIX.match(line)
    name = match[match.lastindex or 0].strip() if match else ""
    if not match or not any(map(str.isalpha, name)) or _SOUND.search(name):
        return None
    return name, line[match.end() :]


def clean_name(name: str) -> str:
    """Return `name` without enclosing brackets or Markdown emphasis."""
    name = " ".join(name.split()).strip("*").removeprefix("__").removesuffix("__")
    return name[1:-1].strip() if name[:1] + name[-1:] == "[]" else name


def is_numbered_speaker(name: str) -> bool:
    """Return whether `name` is a diarization label such as "speaker 0" or "SPEAKER_01"."""
    return bool(_NUMBERED_SPEAKER.fullmatch(name))


@lru_cache(maxsize=1024)
def is_name_like(text: str) -> bool:
    """Return whether `text` is a few capitalized words, a user handle or a diarization label."""
    words = _split_words(text)
    lower = [word for word in words if word[0].islower() and word.islower()]
    if 0 < len(words) <= _MAX_NAME_WORDS and _PARTICLES.issuperset(lower):
        return words[-1] not in lower
    return len(text) <= 80 and bool(_HANDLE.fullmatch(text) or is_numbered_speaker(text))


def select_speakers(candidates: Iterable[str], *, is_expected: bool) -> set[str]:
    """Return the line prefixes that are speaker names.

    Args:
        candidates: Every prefix of a file, with repeats.
        is_expected: Whether the layout implies a name, so that less evidence is required.
    """
    counts = Counter(candidates)
    total = counts.total()

    def is_speaker(name: str, count: int) -> bool:
        # An interview's "Subject" has many turns, unlike a header field or a "However".
        is_frequent = count > 1 and count**2 >= total
        words = _split_words(name.lower())
        if is_numbered_speaker(name):
            return True
        if not words or name[-1] in ",!?" or (name.lower() in _NON_NAMES and not is_frequent):
            return False
        if count == 1 and _DATE_LIKE.search(name):
            return False
        return is_name_like(name) or (
            _PROSE_WORDS.isdisjoint(words)
            and len(words) <= (3 if count == 1 else _MAX_NAME_WORDS)
            and (is_expected or count > 1)
        )

    return {name for name, count in counts.items() if is_speaker(name, count)}


def unify_speakers(names: Iterable[str]) -> dict[str, str]:
    """Map `names` that differ only in case, spacing or final punctuation to one spelling."""
    counts = Counter(names)
    groups: dict[str, list[str]] = defaultdict(list)
    for name in counts:
        key = " ".join(unicodedata.normalize("NFC", name.casefold()).split()).rstrip(".:,")
        groups[name if not key or _OPAQUE_ID.fullmatch(name) else key].append(name)
    return {
        name: best
        for spellings in groups.values()
        for best in [max(spellings, key=lambda name: (counts[name], name.istitle(), -len(name)))]
        for name in spellings
    }


def _split_words(name: str) -> list[str]:
    return _PARENTHETICAL.sub(" ", name).split()
