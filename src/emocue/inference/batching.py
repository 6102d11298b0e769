"""Conversations as the input arrays of a network."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from emocue.text.windows import Window, Windower

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """The n utterances of one conversation that have at least one modality."""

    rows: Integers
    """[n] their indices in the conversation."""
    texts: Sequence[str]
    speakers: Integers
    features: Mapping[str, Floats]
    """[n, width], standardised. Text is absent until the text encoder has run."""
    present: Mapping[str, Flags]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, span: slice) -> Example:
        return Example(
            self.rows[span],
            self.texts[span],
            number_speakers(self.speakers[span].tolist()),
            {name: values[span] for name, values in self.features.items()},
            {name: present[span] for name, present in self.present.items()},
        )

    def drop_modalities(self, names: Collection[str]) -> Example:
        """Return a copy in which the modalities in `names` are absent from every row."""
        present = {name: flags & (name not in names) for name, flags in self.present.items()}
        return replace(self, present=present)


@dataclass(frozen=True, slots=True, eq=False)
class CollatedBatch:
    """Concatenated examples: `networks.batch.Batch` as arrays, with the windows to encode."""

    features: dict[str, Floats]
    present: dict[str, Flags]
    conversation: Integers
    position: Integers
    speaker: Integers
    windows: list[Window]

    def __len__(self) -> int:
        return len(self.position)


def number_speakers(speakers: Iterable[Hashable]) -> Integers:
    """Number `speakers` by first appearance, so that a model never sees a name."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(s, len(numbers)) for s in speakers], dtype=np.int64)


def collate_examples(
    examples: Sequence[Example], windower: Windower | None, multiple: int = 1
) -> CollatedBatch:
    """Concatenate examples into one batch.

    Args:
        examples: At least one, all with the same modalities.
        windower: Tokenises the texts, unless the examples have text features already.
        multiple: The row count is padded to a multiple of this.
    """
    padding = -sum(map(len, examples)) % multiple
    lengths = np.array([len(example) for example in examples] + [1] * padding)
    starts = np.cumsum(lengths) - lengths

    present = {
        m: concatenate_padded([e.present[m] for e in examples], padding)
        for m in examples[0].present
    }
    features = {
        m: concatenate_padded([e.features[m] for e in examples], padding)
        for m in examples[0].features
    }
    for name, values in features.items():
        values[~present[name]] = 0

    windows = []
    if windower and "text" not in features:
        for start, example in zip(starts, examples, strict=False):
            texts = [
                t * bool(p) for t, p in zip(example.texts, example.present["text"], strict=True)
            ]
            for window in windower(texts, example.speakers.tolist()):
                rows = np.where(window.rows < 0, -1, window.rows + start)
                windows.append(replace(window, rows=rows))

    return CollatedBatch(
        features,
        present,
        conversation=np.repeat(np.arange(len(lengths)), lengths),
        position=np.arange(lengths.sum()) - np.repeat(starts, lengths),
        speaker=concatenate_padded([example.speakers for example in examples], padding),
        windows=windows,
    )


def concatenate_padded[T](arrays: Sequence[NDArray[T]], padding: int, value: int = 0) -> NDArray[T]:  # type: ignore[type-var]
    """Concatenate `arrays`, and append `padding` rows of `value`."""
    return np.concatenate(
        [*arrays, np.full((padding, *arrays[0].shape[1:]), value, arrays[0].dtype)]
    )


def group_by_size[T](items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Yield consecutive `items` in groups, each ending once its total `size` reaches `limit`."""
    group: list[T] = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= limit:
            yield group
            group, total = [], 0
    if group:
        yield group
