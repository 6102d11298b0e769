"""Small random batches, and networks to run them through."""

import numpy as np
import torch

from emocue import networks
from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.batch import IGNORE, Batch, Targets

NETWORKS = [
    "graphsmile",
    "tsgcl",
    "mmgcn",
    "mmdfn",
    "m3net",
    "dialoguecrn",
    "sacl",
    "bclstm",
    "utterance",
    "linear",
]
WINDOWED_NETWORKS = NETWORKS[1:-2]
WIDTHS = {"text": 7, "audio": 5, "visual": 3}
LABELS = Labels(
    {
        "anger": ("negative",),
        "joy": ("positive",),
        "neutral": ("neutral",),
        "sadness": ("negative",),
        "surprise": ("negative", "positive"),
    }
)


def build_network(network, modalities=tuple(WIDTHS), labels=LABELS, **settings):
    """The weights get random noise, so that none that starts at zero or one can hide a defect."""
    torch.manual_seed(0)
    resolved = Settings(**{"network": network, "hidden": 10, "dropout": 0.0, **settings})
    module = networks.get_network_class(network)(
        {name: WIDTHS[name] for name in modalities}, labels, resolved
    )
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.2 * torch.randn_like(parameter).clamp(-2, 2)
    return module


def generate_batch(lengths, *, absent=0.0, padding=0, speakers=3, seed=0):
    """A batch and its targets. Every real row keeps a modality, and a fifth have no label."""
    random = np.random.default_rng(seed)
    real, lengths = sum(lengths), [*lengths] + [1] * padding
    rows = sum(lengths)
    present = random.random((rows, len(WIDTHS))) >= absent
    present[~present.any(1), 0] = True
    present[real:] = False
    flags = dict(zip(WIDTHS, torch.tensor(present).T, strict=True))
    features = {
        name: torch.tensor(random.normal(size=(rows, width))).float() * flags[name][:, None]
        for name, width in WIDTHS.items()
    }
    batch = Batch(
        features,
        flags,
        conversation=torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths)),
        position=torch.cat([torch.arange(length) for length in lengths]),
        speaker=torch.tensor(random.integers(speakers, size=rows)),
    )
    emotion = torch.tensor(random.integers(len(LABELS.emotions), size=rows))
    sentiment = torch.tensor([0, 2, 1, 0, 2])[emotion]
    labelled = torch.tensor(random.random(rows) > 0.2) & (torch.arange(rows) < real)
    distribution = torch.eye(len(LABELS.emotions))[emotion] * labelled[:, None]
    emotion, sentiment = emotion.where(labelled, IGNORE), sentiment.where(labelled, IGNORE)
    return batch, Targets(emotion, sentiment, distribution)


def slice_batch(batch, start, stop):
    """Some rows of one conversation, as a batch of their own."""
    return Batch(
        {name: values[start:stop] for name, values in batch.features.items()},
        {name: flags[start:stop] for name, flags in batch.present.items()},
        torch.zeros(stop - start, dtype=torch.long),
        torch.arange(stop - start),
        batch.speaker[start:stop],
    )
