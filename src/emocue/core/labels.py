"""Emotion names and the sentiments that go with them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from emocue.core.conversation import Utterance
from emocue.core.errors import InputError

SENTIMENTS = ("negative", "neutral", "positive")

STANDARD_EMOTIONS = ("anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise")
"""The spellings of the bundled models and of every corpus loader."""

_SPELLINGS = """anger angry ang mad | disgust disgusted disgusting dis
    | fear fearful afraid scared frightened fea | joy joyful joyous happiness happy hap
    | neutral neutrality neu neut no_emotion | sadness sad | surprise surprised surprising sur
    | excited excitement exc | frustrated frustration fru | annoyance annoyed | anxiety anxious
    | amusement amused | boredom bored | confusion confused | contempt contemptuous
    | curiosity curious | disappointment disappointed | embarrassment embarrassed
    | gratitude grateful | guilt guilty | hope hopeful | irritation irritated | nervousness nervous
    | pride proud | relief relieved | satisfaction satisfied | shame ashamed | worry worried"""
"""Each group is one emotion. Emotions that a corpus distinguishes, such as IEMOCAP's happy and
excited or GoEmotions' anger and annoyance, are in different groups."""
_CANONICAL_EMOTIONS = {
    name: group.split()[0] for group in _SPELLINGS.split("|") for name in group.split()
}

_NAMES_BY_SENTIMENT = {
    "negative": """negative anger angry mad annoyance annoyed irritation irritated frustration
        frustrated sadness sad grief disappointment disappointed fear fearful afraid scared anxiety
        anxious worry worried nervousness nervous disgust disgusted contempt disapproval boredom
        bored embarrassment embarrassed shame ashamed guilt guilty remorse lonely hurt upset
        stressed dissatisfied hate""",
    "neutral": "neutral none other others calm confusion confused curiosity curious realization",
    "positive": """positive joy joyful happiness happy excitement excited amusement amused love
        gratitude grateful admiration approval caring desire optimism hope hopeful pride proud
        relief relieved satisfaction satisfied content peaceful powerful trust anticipation""",
}
USUAL_SENTIMENTS: Mapping[str, tuple[str, ...]] = {
    **{
        name: (sentiment,)
        for sentiment, names in _NAMES_BY_SENTIMENT.items()
        for name in names.split()
    },
    "surprise": ("positive", "negative"),
    "surprised": ("positive", "negative"),
}
"""The sentiments that each usual emotion name can have."""

_MIN_SENTIMENT_SHARE = 0.1
"""A sentiment that is rarer than this among an emotion's rows is treated as a labelling error."""


def get_canonical_emotion(label: str) -> str:
    """Return the key that all spellings of one emotion share, such as "anger" for `Angry`."""
    name = label.strip().lower()
    return _CANONICAL_EMOTIONS.get(name.replace(" ", "_"), name)


@dataclass(frozen=True, slots=True)
class Labels:
    """A model's emotions, each with the sentiments that it may be given."""

    polarities: Mapping[str, tuple[str, ...]]

    @property
    def emotions(self) -> tuple[str, ...]:
        return tuple(self.polarities)

    def build_compatibility_matrix(self) -> list[list[bool]]:
        """Return [emotions, sentiments]: whether each pair is compatible."""
        return [[s in allowed for s in SENTIMENTS] for allowed in self.polarities.values()]

    def get_sentiment(self, utterance: Utterance) -> str | None:
        """Return the sentiment of `utterance`, or else the only one that its emotion allows."""
        if utterance.sentiment or not utterance.emotion:
            return utterance.sentiment
        emotion = utterance.emotion
        allowed = self.polarities.get(emotion) or USUAL_SENTIMENTS.get(emotion, ())
        return allowed[0] if len(allowed) == 1 else None

    @classmethod
    def from_utterances(
        cls, utterances: Iterable[Utterance], sentiments: Mapping[str, str]
    ) -> Labels:
        """Return the label set of training data.

        Args:
            utterances: The labelled data.
            sentiments: The sentiment of each of some emotions, in any spelling. For the others it
                comes from the data, or else from the emotion's name.
        """
        seen: dict[str, Counter[str]] = defaultdict(Counter)
        for utterance in utterances:
            if utterance.emotion:
                seen[utterance.emotion].update([utterance.sentiment] if utterance.sentiment else [])

        by_emotion = {get_canonical_emotion(name): value for name, value in sentiments.items()}
        polarities: dict[str, tuple[str, ...]] = {}
        for emotion, counts in sorted(seen.items()):
            common = tuple(
                s for s in SENTIMENTS if counts[s] > _MIN_SENTIMENT_SHARE * counts.total()
            )
            key = get_canonical_emotion(emotion)
            mapped = sentiments.get(emotion) or by_emotion.get(key)
            polarities[emotion] = (mapped,) if mapped else common or USUAL_SENTIMENTS.get(key, ())

        if unknown := [emotion for emotion, allowed in polarities.items() if not allowed]:
            raise InputError(
                f"No sentiment is known for the emotion {', '.join(map(repr, unknown[:8]))}. Add a "
                f"'sentiment' column, or map each name to negative, neutral or positive, as in "
                f'`settings={{"sentiments": {{"{unknown[0]}": "negative"}}}}`, or rename it with '
                "`label_map`."
            )
        return cls(polarities)
