"""A study small enough to run in a test."""

from tests import toys

TINY = """
data = "talks.csv"
features = { text = "text.npy", audio = "audio.npy" }
settings = { hidden = 8, depth = 1, epochs = 3, learning_rate = 0.02, averaging = 0 }
"""


def write_corpus(directory, seed=0):
    corpus = toys.attach_features(toys.build_corpus(), seed=seed)
    toys.write_table(corpus, directory / "talks.csv")
    for modality in ("text", "audio"):
        toys.write_features(corpus, modality, directory / f"{modality}.npy")


def write_study(directory, text="", name="tiny"):
    path = directory / f"{name}.toml"
    path.write_text(f"{TINY}\n{text}", encoding="utf-8")
    return path
