"""The field layouts of the published feature pickles."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emocue.core.conversation import MODALITIES, Conversation, Corpus, Features, Utterance
from emocue.core.errors import InputError
from emocue.corpora import iemocap, mosei
from emocue.corpora.source import Source
from emocue.readers.features import build_features

_FIELDS = {  # by the tuple's length; "-" is not used, nor are the last three text layers
    9: "- speakers labels text audio visual sentences train test",
    10: "- speakers labels text audio visual sentences train test -",
    12: "- speakers labels text - - - audio visual sentences train test",
    13: "- speakers labels text - - - audio visual sentences train test -",
    14: "- speakers labels sentiments text - - - audio visual sentences train test -",
}
_MELD_EMOTIONS = ("neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger")
_MELD_SENTIMENTS = ("neutral", "positive", "negative")
_MELD_DEV_KEYS = frozenset(map(str, range(1039, 1153)))
_MELD_DEV_UTTERANCES = 1109


def _build_lookup(names: Sequence[str]) -> Callable[[float], str | None]:
    by_number: dict[float, str] = dict(enumerate(names))
    return by_number.get


@dataclass(frozen=True, slots=True)
class _Layout:
    name: str
    lengths: tuple[int, ...]
    widths: tuple[tuple[int, ...], ...]
    """Text, audio and visual widths of the published nine-field pickles, which look alike."""
    emotion: Callable[[float], str | None]
    sentiments: Mapping[str, str]


_LAYOUTS = (
    _Layout(
        "iemocap6",
        (9, 12),
        ((100, 1582, 342), (100, 100, 512)),
        _build_lookup(iemocap.EMOTIONS["iemocap6"]),
        iemocap.SENTIMENTS,
    ),
    _Layout(
        "iemocap4",
        (9,),
        ((1024, 100, 512),),
        _build_lookup(iemocap.EMOTIONS["iemocap4"]),
        iemocap.SENTIMENTS,
    ),
    _Layout("meld", (10, 13, 14), (), _build_lookup(_MELD_EMOTIONS), {}),
    _Layout("mosei", (9,), ((1024, 384, 35),), mosei.get_score_bin, mosei.SENTIMENTS),
)


def build_corpus(content: Any, source: Source) -> Corpus:
    """Return the corpus in the unpickled `content` of `source`."""
    fields = _name_fields(content, source)
    dialogues = [
        _Dialogue.from_fields(fields, key, split, source)
        for split in ("train", "test")
        for key in _list_keys(fields[split])
    ]
    if not dialogues:
        raise _build_layout_error(source, "its splits name no dialogue")
    widths = {dialogue.widths for dialogue in dialogues}
    if len(widths) > 1:
        raise _build_layout_error(source, f"its feature widths vary: {sorted(widths)[:3]}")
    labels = {label for dialogue in dialogues for label in dialogue.labels}
    layout = _select_layout(source, len(content), widths.pop(), labels)
    conversations = [dialogue.apply_layout(layout) for dialogue in dialogues]
    return Corpus(layout.name, _restore_dev_split(conversations, layout), layout.sentiments)


@dataclass(frozen=True, slots=True)
class _Dialogue:
    """A conversation whose labels are still numbers."""

    conversation: Conversation
    labels: list[float]

    @classmethod
    def from_fields(
        cls, fields: Mapping[str, Any], key: object, split: str, source: Source
    ) -> _Dialogue:
        name = "labels"
        try:
            labels = [float(label) for label in np.ravel(fields[name][key])]
            columns: dict[str, Any] = {}
            for name in filter(fields.__contains__, _CONVERTERS):
                columns[name] = _CONVERTERS[name](fields[name][key])
                rows = columns[name].values if name in MODALITIES else columns[name]
                if len(rows) != len(labels):
                    raise ValueError(f"{len(rows)} entries for {len(labels)} labels")
        except (LookupError, OverflowError, TypeError, ValueError) as error:
            cause = "missing" if isinstance(error, KeyError) else error
            raise _build_layout_error(
                source, f"dialogue {key!r:.60}, field '{name}': {cause}"
            ) from error
        sentiments = columns.get("sentiments", [None] * len(labels))
        utterances = (
            Utterance(text, speaker, sentiment=sentiment)
            for text, speaker, sentiment in zip(
                columns["sentences"], columns["speakers"], sentiments, strict=True
            )
        )
        features = {modality: columns[modality] for modality in MODALITIES}
        return cls(Conversation(str(key), tuple(utterances), split, source.path, features), labels)

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(features.values.shape[1] for features in self.conversation.features.values())

    def apply_layout(self, layout: _Layout) -> Conversation:
        pairs = zip(self.conversation.utterances, self.labels, strict=True)
        utterances = tuple(replace(u, emotion=layout.emotion(label)) for u, label in pairs)
        return replace(self.conversation, utterances=utterances)


def _convert_features(rows: Any) -> Features:
    values = np.array(list(rows), dtype=np.float32)
    if values.ndim != 2:
        raise ValueError("not a row of numbers for each utterance")
    return build_features(values)


def _convert_speakers(speakers: Any) -> list[str]:
    """Keep letters, and convert a one-hot row to its index."""
    return [str(np.argmax(speaker) if np.ndim(speaker) else speaker) for speaker in speakers]


def _convert_sentiments(numbers: Any) -> list[str | None]:
    names = list(map(_build_lookup(_MELD_SENTIMENTS), numbers))
    if None in names:
        raise ValueError("not 0, 1 or 2")
    return names


def _convert_sentences(sentences: Any) -> list[str]:
    return [s.decode(errors="replace") if isinstance(s, bytes) else str(s) for s in sentences]


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "speakers": _convert_speakers,
    "sentiments": _convert_sentiments,
    "sentences": _convert_sentences,
    **dict.fromkeys(MODALITIES, _convert_features),
}


def _name_fields(content: object, source: Source) -> dict[str, Any]:
    if not isinstance(content, tuple | list):
        raise _build_layout_error(source, f"it holds a {type(content).__name__}, not a tuple")
    if len(content) not in _FIELDS:
        raise _build_layout_error(source, f"it has {len(content)} fields")
    fields = dict(zip(_FIELDS[len(content)].split(), content, strict=True))
    del fields["-"]
    for name, value in fields.items():
        kind = list | tuple | set | frozenset | np.ndarray if name in ("train", "test") else dict
        if not isinstance(value, kind):
            raise _build_layout_error(
                source, f"a {type(value).__name__} is in the position of '{name}'"
            )
    return fields


def _list_keys(split: Any) -> list[Any]:
    """A set's order changes from one process to the next, and training would follow it."""
    if isinstance(split, set | frozenset):
        return sorted(split, key=lambda key: (0, key) if isinstance(key, int) else (1, str(key)))
    return list(np.ravel(split).tolist() if isinstance(split, np.ndarray) else split)


def _select_layout(
    source: Source, length: int, widths: tuple[int, ...], labels: Collection[float]
) -> _Layout:
    named = [layout for layout in _LAYOUTS if layout.name == source.layout]
    possible = named or [layout for layout in _LAYOUTS if length in layout.lengths]
    fitting = [layout for layout in possible if all(map(layout.emotion, labels))]
    if not fitting:
        raise InputError(
            f"{source.path}: its labels, which run from {min(labels):g} to {max(labels):g}, are "
            f"not those of {' or '.join(layout.name for layout in possible)}. Name its label set "
            f"with `layout`, one of {', '.join(layout.name for layout in _LAYOUTS)}."
        )
    likely = [layout for layout in fitting if widths in layout.widths] or fitting
    if len(likely) > 1:
        options = " or ".join(f'`layout="{layout.name}"`' for layout in likely)
        raise InputError(
            f"{source.path}: neither its labels nor its feature widths "
            f"({', '.join(map(str, widths))}) identify its corpus. Specify {options}."
        )
    return likely[0]


def _restore_dev_split(
    conversations: Sequence[Conversation], layout: _Layout
) -> tuple[Conversation, ...]:
    """The pickles merge dev into train. Separate it where its ids and size identify it."""
    keys = _MELD_DEV_KEYS if layout.name == "meld" else iemocap.USUAL_DEV
    dev = [c for c in conversations if c.split == "train" and c.id in keys]
    miscounted = layout.name == "meld" and sum(map(len, dev)) != _MELD_DEV_UTTERANCES
    if len(dev) != len(keys) or miscounted:
        return tuple(conversations)
    return tuple(
        replace(c, split="dev") if c.split == "train" and c.id in keys else c for c in conversations
    )


def _build_layout_error(source: Source, problem: str) -> InputError:
    return InputError(
        f"{source.path}: not a feature pickle of a known layout: {problem}. Known are those of "
        "GraphSmile, SDT, MMGCN and conv-emotion (IEMOCAP); give other features as a labelled "
        "table with `features`."
    )
