"""Train the voice encoder's projection and the classifier's two heads on Whisper's layer means."""

import argparse
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from corpora import CLASSES
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from emocue.speech.voice_encoder import EMBEDDING_WIDTH

GROUP_COUNT, GROUP_SIZE, CALM_PER_ACTED_GROUP = 20, 8, 3
CORPUS_SHARES = {"crema": 0.62, "emodb": 0.14, "harper_valley": 0.17, "speechocean": 0.07}
ACTED_CORPORA = ("crema", "emodb")
VOTE_WEIGHT, STEP_COUNT = 0.3, 600


def build_head() -> nn.Module:
    hidden, output = nn.Linear(EMBEDDING_WIDTH, 128), nn.Linear(128, len(CLASSES))
    return nn.Sequential(hidden, nn.ReLU(), nn.Dropout(0.2), output)


def build_targets(table: pd.DataFrame) -> Tensor:
    """Return each clip's intended label, mixed with listeners' votes where it has any."""
    targets = np.eye(len(CLASSES), dtype=np.float32)[table["label"].map(CLASSES.index)]
    for row, votes in enumerate(table["votes"]):
        if votes:
            targets[row] += VOTE_WEIGHT * (np.divide(votes, sum(votes)) - targets[row])
    return torch.tensor(targets)


def train_network(table: pd.DataFrame, features: Tensor) -> dict[str, Tensor]:
    """Return the heads, and `output`: a linear map of the `[clips, layers, 512]` `features`."""
    torch.manual_seed(0)
    rng, is_neutral = np.random.default_rng(0), (table["label"] == "neutral").to_numpy()
    mean, deviation = features.mean(0), features.std(0) + 0.02
    standardized, targets = (features - mean) / deviation, build_targets(table)
    groups = {
        corpus: [group.index.to_numpy() for _, group in clips.groupby("group")]
        for corpus, clips in table.groupby("corpus")
    }
    mix = nn.Parameter(torch.ones_like(mean) / len(mean))
    output = nn.Linear(mean.shape[1], EMBEDDING_WIDTH)
    heads = nn.ModuleDict({"absolute": build_head(), "relative": build_head()})
    parameters = [mix, *output.parameters(), *heads.parameters()]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, STEP_COUNT, pct_start=0.1)

    def sample_group(corpus: str) -> np.ndarray:
        rows = rng.permutation(groups[corpus][rng.integers(len(groups[corpus]))])
        if is_neutral[rows].all():
            return np.resize(rows, GROUP_SIZE)
        calm = np.resize(rows[is_neutral[rows]], CALM_PER_ACTED_GROUP)
        return np.r_[calm, rng.choice(rows[~is_neutral[rows]], GROUP_SIZE - len(calm))]

    for _ in range(STEP_COUNT):
        corpora = rng.choice(list(CORPUS_SHARES), GROUP_COUNT, p=list(CORPUS_SHARES.values()))
        rows = np.concatenate([sample_group(corpus) for corpus in corpora])
        mixed = (standardized[rows] * mix).sum(1)
        embeddings = output(functional.dropout(mixed + 0.5 * torch.randn_like(mixed), 0.3))
        # All-neutral corpora train only the heads, so the projection gains nothing from
        # recognising a corpus.
        is_acted = torch.tensor(np.isin(corpora, ACTED_CORPORA).repeat(GROUP_SIZE))
        embeddings = torch.where(is_acted[:, None], embeddings, embeddings.detach())

        # A clip's baseline is a random weighted mean of the group's other clips, mostly calm ones.
        leakage = rng.uniform(-0.2, 0.3, (GROUP_COUNT, 1, 1)).clip(0)
        weights = np.where(is_neutral[rows].reshape(GROUP_COUNT, 1, -1), 1, leakage)
        weights = weights * rng.exponential(1, (GROUP_COUNT, GROUP_SIZE, GROUP_SIZE))
        weights = functional.normalize(torch.tensor(weights * (1 - np.eye(GROUP_SIZE))), 1, 2)
        baselines = (weights.float() @ embeddings.view(GROUP_COUNT, GROUP_SIZE, -1)).flatten(0, 1)

        absolute, relative = (
            functional.cross_entropy(logits, targets[rows], reduction="none", label_smoothing=0.03)
            for logits in (heads["absolute"](embeddings), heads["relative"](embeddings - baselines))
        )
        optimizer.zero_grad()
        # Neutral clips are over half of a batch, so they are weighted down.
        ((0.6 * absolute + relative) * torch.tensor(1 - 0.5 * is_neutral[rows])).mean().backward()
        optimizer.step()
        schedule.step()
    weight = (output.weight[:, None] * mix / deviation).flatten(1).detach()
    bias = output.bias.detach() - weight @ mean.flatten()
    return {"output.weight": weight, "output.bias": bias, **heads.state_dict()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers_directory", type=Path, help="the output of extract_layers.py")
    parser.add_argument("output", type=Path, help="a .safetensors file")
    parser.add_argument("--layers", type=int, default=4, help="how many Whisper layers to run")
    arguments = parser.parse_args()
    paths = sorted(arguments.layers_directory.glob("*.pkl"))
    clips = [clip for path in paths for clip in pickle.loads(path.read_bytes())]
    table = pd.DataFrame([row | {"group": group} for row, group, _ in clips])
    features = torch.tensor(
        np.stack([means[: arguments.layers - 1] for *_, means in clips])
    ).float()
    is_held_out = table["is_held_out"].to_numpy().copy()
    trained = train_network(table[~is_held_out].reset_index(drop=True), features[~is_held_out])
    trained["embeddings"] = functional.linear(
        features[is_held_out].flatten(1), trained["output.weight"], trained["output.bias"]
    )
    save_file(trained, arguments.output)
    table[is_held_out].to_json(arguments.output.with_suffix(".json"), orient="records")
    print(table.groupby(["corpus", "is_held_out"])["speaker"].agg(["size", "nunique"]))


if __name__ == "__main__":
    main()
