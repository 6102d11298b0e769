"""Words and speakers against a reference, for tests and benchmarks."""

import re
from difflib import SequenceMatcher

import numpy as np
from scipy.optimize import linear_sum_assignment

STEP_SECONDS = 0.01


def compute_word_recall(reference, utterances):
    """Return the share of the words of `reference` that `utterances` have, in order."""
    expected, actual = (
        re.findall(r"[a-z']+", text.lower())
        for text in (reference, " ".join(utterance.text for utterance in utterances))
    )
    blocks = SequenceMatcher(None, expected, actual, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / len(expected)


def read_stm_text(path):
    return " ".join(line.split(maxsplit=5)[5] for line in path.read_text().splitlines())


def score_diarization(turns, utterances):
    """Return shares of the reference's speech, under the best speaker mapping, with no collar.

    `right` and `wrong` are shares of the time in which anyone speaks; the rest is missed. `error`
    is the diarization error rate, which counts overlapping speech for each speaker.
    """
    actual_turns = {}
    for utterance in utterances:
        actual_turns.setdefault(utterance.speaker, []).append(utterance)
    end = max(span.end for spans in [*turns.values(), utterances] for span in spans)
    expected, actual = _rasterize_turns(turns, end), _rasterize_turns(actual_turns, end)
    rows, columns = linear_sum_assignment(expected.astype(int) @ actual.T, maximize=True)
    matches = (expected[rows] & actual[columns]).sum(axis=0)
    is_speech = expected.any(axis=0)
    errors = np.maximum(expected.sum(axis=0), actual.sum(axis=0)) - matches
    return {
        "right": (matches > 0).sum() / is_speech.sum(),
        "wrong": (is_speech & actual.any(axis=0) & (matches == 0)).sum() / is_speech.sum(),
        "error": errors.sum() / expected.sum(),
    }


def _rasterize_turns(turns, end):
    grid = np.zeros((len(turns), round(end / STEP_SECONDS)), bool)
    for row, spans in zip(grid, turns.values(), strict=True):
        for span in spans:
            row[round(span.start / STEP_SECONDS) : round(span.end / STEP_SECONDS)] = True
    return grid
