"""How time and memory grow with a conversation's length, for every network and for `base`.

Run from the checkout: python -m benchmarks.growth
Each measurement runs in a new process. The networks read random features of MELD's widths.
"""

from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import emocue
from benchmarks.measuring import get_peak_megabytes, measure_seconds, run_in_subprocess
from tests import toys
from tests.networks.samples import NETWORKS

WIDTHS = {"text": 768, "audio": 8, "visual": 17}
[EXAMPLE] = emocue.read(Path(__file__).parents[1] / "examples" / "call.txt")


def measure_prediction(model, turn_count, word_count=None):
    utterances = tuple(islice(cycle(EXAMPLE.utterances), turn_count))
    if word_count:
        text = " ".join(
            islice(cycle(" ".join(u.text for u in EXAMPLE.utterances).split()), word_count)
        )
        utterances = (replace(utterances[0], text=text),)
    corpus = emocue.Corpus("long", (EXAMPLE, replace(EXAMPLE, utterances=utterances)))
    if not model.checkpoint.config.text_encoder:
        corpus = toys.attach_features(corpus, WIDTHS)
    short, long = corpus.conversations
    model.predict(short)
    elapsed = measure_seconds(lambda: model.predict(long))
    return elapsed, get_peak_megabytes()


def print_growth(name, small, large):
    print(
        f"{name:28}{small[0]:7.3f} s {small[1]:5.0f} MB, then {large[0]:7.3f} s {large[1]:5.0f} MB:"
        f" {large[0] / small[0]:4.1f}x the time, {large[1] / small[1]:.2f}x the memory"
    )


def main():
    corpus = toys.attach_features(toys.build_corpus(), WIDTHS)
    models = {n: emocue.train(corpus, settings={"network": n, "epochs": 1}) for n in NETWORKS}
    base = emocue.load()
    base.warm()
    print("1,000 turns, then 10,000")
    for name, model in (models | {"base": base}).items():
        print_growth(
            name,
            *(
                run_in_subprocess(measure_prediction, model, turn_count)
                for turn_count in (1000, 10_000)
            ),
        )
    print_growth(
        "base, 500 then 5,000 words",
        *(run_in_subprocess(measure_prediction, base, 1, n) for n in (500, 5000)),
    )


if __name__ == "__main__":
    main()
