"""Small files in the layouts of the benchmarks."""

import pickle
import wave

import numpy as np


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_sound(path, seconds):
    """Silence as WAV, whatever the suffix: decoders go by content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * int(8000 * seconds)))
    return path


def pickle_fields(length, labels, widths=(6, 4, 3), keys=("a", "b", "c", "d"), one_hot=False):
    """Each field's values are its own number, so that a test can tell which was read."""
    count = len(labels)

    def each(value):
        return dict.fromkeys(keys, value)

    def rows(width, value):
        return each([np.full(width, value, np.float64) for _ in labels])

    speakers = [np.eye(9)[i % 2 * 3].tolist() if one_hot else "MF"[i % 2] for i in range(count)]
    return (
        each(list(range(count))),
        each(speakers),
        each(list(labels)),
        *[each([i % 3 for i in range(count)])] * (length == 14),
        *(rows(widths[0], layer) for layer in range(1, 5 if length >= 12 else 2)),
        rows(widths[1], 5),
        rows(widths[2], 6),
        each([f"Line {i}." for i in range(count)]),
        set(keys[:-1]),
        [keys[-1]],
        *[None] * (length in (10, 13, 14)),
    )


def write_pickle(path, content, protocol=4):
    path.write_bytes(pickle.dumps(content, protocol))
    return path
