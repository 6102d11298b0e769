"""A colour and a symbol for each emotion, the same in every output."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

from emocue.core.labels import USUAL_SENTIMENTS


@dataclass(frozen=True, slots=True)
class EmotionStyle:
    colour: str
    symbol: str
    """Identifies the emotion for colour-blind readers and in greyscale print."""


# Okabe and Ito's colours, then some of Paul Tol's: both sets were made for colour-blind readers.
_FIXED_STYLES = {
    "neutral none other others": EmotionStyle("#a3a9b3", "●"),
    "anger angry mad": EmotionStyle("#d55e00", "▲"),
    "joy joyful happiness happy positive": EmotionStyle("#009e73", "★"),
    "sadness sad negative": EmotionStyle("#0072b2", "▼"),
    "surprise surprised": EmotionStyle("#e69f00", "◆"),
    "fear fearful afraid scared": EmotionStyle("#cc79a7", "✚"),
    "disgust disgusted": EmotionStyle("#882255", "✖"),
    "excitement excited": EmotionStyle("#56b4e9", "✦"),
    "frustration frustrated": EmotionStyle("#999933", "■"),
}
_EXTRA_STYLES = (
    EmotionStyle("#44aa99", "◐"),
    EmotionStyle("#7a68c9", "◢"),
    EmotionStyle("#aa4499", "◤"),
    EmotionStyle("#117733", "✱"),
)
_STYLES_BY_NAME = {n: style for names, style in _FIXED_STYLES.items() for n in names.split()}


def assign_styles(emotions: Iterable[str]) -> dict[str, EmotionStyle]:
    """Return a style for each of `emotions`: a fixed one for a usual name, else an unused one."""
    names = list(dict.fromkeys(emotions))
    fixed: dict[str, EmotionStyle] = {}
    for name in names:
        if name in _STYLES_BY_NAME and _STYLES_BY_NAME[name] not in fixed.values():
            fixed[name] = _STYLES_BY_NAME[name]
    styles = [*_EXTRA_STYLES, *list(_FIXED_STYLES.values())[1:]]
    # When the colours are exhausted, they repeat with other symbols.
    combinations = [
        EmotionStyle(style.colour, styles[(index + offset) % len(styles)].symbol)
        for offset in range(len(styles))
        for index, style in enumerate(styles)
    ]
    unused = cycle([style for style in combinations if style not in fixed.values()])
    return {name: fixed.get(name) or next(unused) for name in names}


def sort_by_sentiment(emotions: Iterable[str]) -> list[str]:
    """Sort `emotions` from negative to positive. Ambiguous and unknown names follow neutral."""
    ranks: dict[tuple[str, ...], int] = {("negative",): 0, ("neutral",): 1, ("positive",): 3}
    return sorted(emotions, key=lambda name: ranks.get(USUAL_SENTIMENTS.get(name, ()), 2))


def assign_css_classes(emotions: Iterable[str]) -> dict[str, str]:
    """Return a CSS class for each of `emotions`, whose names are arbitrary text."""
    return {name: f"e{index}" for index, name in enumerate(sort_by_sentiment(emotions))}
