"""Fit the speaker encoder's mixture and LDA projection: train_speaker.py PACK_DIRECTORY."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx_ir as ir
import pandas as pd
import torch
from corpora import HELD_OUT_EMODB
from pack import read_shard
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from emocue.infra.onnx import create_session
from emocue.speech import mel, speaker_graph
from emocue.speech.encoder_cache import load_whisper_weights
from emocue.speech.voice_graph import EncoderBuilder
from emocue.speech.voice_weights import SPEAKER_WEIGHTS

CORPUS_SHARES = {
    "crema": 0.4,
    "emodb": 0.04,
    "harper_valley": 0.2,
    "speechocean": 0.27,
    "audiomnist": 0.07,
}
WARPS = (0.88, 1, 1.12)
"""Each scaling of the frequency axis turns a speaker into a separate class."""
BATCH_COUNT, BATCH_SIZE, CROP_FRAMES = 360, 50, 200
COMPONENT_COUNT, EMBEDDING_WIDTH, SHRINKAGE = 24, 128, 0.1
FILTERS = torch.tensor(mel.build_mel_filters())
HERTZ = torch.linspace(0, 8000, len(FILTERS)) @ FILTERS / FILTERS.sum(0)


def compute_mel_power(samples: Tensor) -> Tensor:
    """Return `[..., frames, mel bins]` power with a mean of one."""
    window = torch.hann_window(mel.FRAME_SAMPLES)
    spectrum = torch.stft(samples, len(window), mel.HOP_SAMPLES, window=window, return_complex=True)
    return normalize_power(spectrum.abs().square().mT @ FILTERS)


def normalize_power(power: Tensor) -> Tensor:
    return power / power.mean((-2, -1), keepdim=True)


def build_warp(factor: float) -> Tensor:
    bins = np.arange(mel.MEL_BIN_COUNT)
    sources = np.interp(HERTZ.numpy() / factor, HERTZ.numpy(), bins)
    return torch.tensor(1 - np.abs(bins[:, None] - sources)).clamp(min=0).float()


def augment_power(power: Tensor) -> Tensor:
    """Apply a random room, noise, second talker, bandwidth and microphone to each crop."""

    def draw_uniform(low: float, high: float, columns: int = 1) -> Tensor:
        return torch.empty(len(power), 1, columns).uniform_(low, high)

    def draw_mask(probability: float) -> Tensor:
        return (draw_uniform(0, 1) < probability).float()

    def draw_response(decibels: float, knots: int) -> Tensor:
        gains = draw_uniform(-decibels, decibels, knots)
        return 10 ** (functional.interpolate(gains, len(HERTZ), mode="linear") / 10)

    noise = compute_mel_power(torch.randn(len(power), (CROP_FRAMES - 1) * mel.HOP_SAMPLES))
    lags, decay = (
        torch.arange(CROP_FRAMES)[:, None] - torch.arange(CROP_FRAMES),
        13.8 / draw_uniform(10, 70),
    )
    tail = torch.exp(-decay * lags.clamp(0, 80)) * (lags > 0) * decay
    reverberation = (tail @ power) * noise * 10 ** (draw_uniform(-15, 2) / 10)
    power = normalize_power(power + reverberation * draw_mask(0.25))
    color = normalize_power(draw_response(8, 8) * (HERTZ + 50) ** draw_uniform(-2.4, 0.4))
    talker = power.roll(1, 0) * draw_mask(0.1) * 10 ** (-draw_uniform(14, 28) / 10)
    power = power + talker + noise * color * draw_mask(0.45) * 10 ** (-draw_uniform(8, 36) / 10)
    is_telephone = draw_mask(0.22) > 0
    low = torch.where(is_telephone, draw_uniform(60, 350), draw_uniform(10, 120))
    high = torch.where(is_telephone, draw_uniform(3300, 3900), draw_uniform(5000, 16000))
    band = torch.sigmoid((high - HERTZ) / 50) ** 2 / (1 + (low / HERTZ) ** 6)
    microphone = draw_response(5, 10) * (HERTZ + 300) ** draw_uniform(-0.5, 0.5)
    return power * band * microphone ** draw_mask(0.6)


def sample_crops(pack_directory: Path) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the log-mel spectrogram and the class of each training crop. A third are augmented."""
    held_out = {f"emodb/{name}" for name in HELD_OUT_EMODB}
    clips = [
        (row, compute_mel_power(torch.tensor(samples)))
        for path in sorted(pack_directory.glob("*.json"))
        for row, samples in read_shard(path)
        if not row["is_held_out"] and row["speaker"] not in held_out and len(samples) >= 12_000
    ]
    table, rng = pd.DataFrame([row for row, _ in clips]), np.random.default_rng(0)
    speakers, warps = table["speaker"].factorize()[0], torch.stack(list(map(build_warp, WARPS)))
    weights = table["length"].clip(upper=48_000).astype(float)
    weights /= weights.groupby(table["speaker"]).transform("sum") ** 0.5
    weights /= weights.groupby(table["corpus"]).transform("sum") / table["corpus"].map(
        CORPUS_SHARES
    )
    for index in range(BATCH_COUNT):
        rows = rng.choice(len(clips), BATCH_SIZE, p=weights / weights.sum())
        choices, crops = rng.choice([0, 1, 1, 2], BATCH_SIZE), []
        for _, power in (clips[row] for row in rows):
            offset = rng.integers(max(len(power) - CROP_FRAMES, 0) + 1)
            crops.append(power[(offset + np.arange(CROP_FRAMES)) % len(power)])
        power = torch.stack(crops) @ warps[choices]
        power = normalize_power(power if index % 3 else augment_power(power))
        log_power = power.clamp(min=10**mel.LOG_POWER_FLOOR).log10()
        log_mel = ((log_power + mel.LOG_POWER_OFFSET) / mel.LOG_POWER_SCALE).mT.numpy()
        yield from zip(log_mel, speakers[rows] * len(WARPS) + choices, strict=True)


def run_graph(model: ir.Model, crops: list[np.ndarray]) -> Tensor:
    session = create_session(ir.to_proto(model).SerializeToString())
    outputs = [session.run(None, {"log_mel": crop[None].copy()})[0] for crop in crops]
    return torch.tensor(np.concatenate(outputs))


def fit_mixture(crops: list[np.ndarray]) -> dict[str, Tensor]:
    """Fit a diagonal Gaussian mixture by EM. Its log-densities are linear in its input."""
    graph = EncoderBuilder()
    frames = speaker_graph.add_frames(graph)
    outputs = [frames, speaker_graph.add_phonetic_features(graph, frames)]
    frames, inputs = run_graph(graph.build_model(outputs, {}), crops).tensor_split([len(HERTZ)], 1)
    features = inputs.chunk(2, 1)[0]
    scaled = features / features.std(0).sqrt()
    distances = torch.cdist(scaled, scaled[torch.randperm(len(scaled))[:COMPONENT_COUNT]])
    posteriors = functional.one_hot(distances.argmin(1), COMPONENT_COUNT).float()
    for _ in range(12):
        means, squares = (functional.normalize(posteriors.T, 1) @ inputs).chunk(2, 1)
        variances = (squares - means**2).clamp(min=0) + 0.03 * features.var(0)
        weight = torch.cat([means / variances, -0.5 / variances], 1).T.contiguous()
        bias = -0.5 * (means**2 / variances + variances.log()).sum(1)
        posteriors = (inputs @ weight + bias).softmax(1)
    posteriors = ((inputs @ weight + bias) * float(speaker_graph.POSTERIOR_SCALE)).softmax(1)
    cepstra = frames @ torch.tensor(speaker_graph.DCT[:, : speaker_graph.CEPSTRUM_COUNT])
    mean = functional.normalize(posteriors.T, 1) @ cepstra
    return {"mixture.weight": weight, "mixture.bias": bias, "mixture.mean": mean}


def fit_projection(features: Tensor, classes: np.ndarray) -> dict[str, Tensor]:
    """Fit LDA with a shrunk within-class covariance, which emotion is a part of."""
    mean, deviation = features.mean(0), features.std(0)
    deviation += 1e-3 * deviation.median()
    features = (features - mean) / deviation
    classes = torch.tensor(np.unique(classes, return_inverse=True)[1])
    counts = torch.bincount(classes)[:, None]
    means = torch.zeros(len(counts), len(mean)).index_add_(0, classes, features) / counts
    residuals = features - means[classes]
    within = residuals.T @ residuals / (len(features) - len(counts))
    lower = torch.linalg.cholesky(within + SHRINKAGE * torch.eye(len(mean)))
    whitened = torch.linalg.solve_triangular(lower, (means * counts.sqrt()).T, upper=False)
    directions = torch.svd_lowrank(whitened, EMBEDDING_WIDTH, niter=3)[0]
    weight = torch.linalg.solve_triangular(lower.T, directions, upper=True).T / deviation
    return {"output.weight": weight.contiguous(), "output.bias": -weight @ mean}


if __name__ == "__main__":
    torch.manual_seed(0)
    crops, classes = map(list, zip(*sample_crops(Path(sys.argv[1])), strict=True))
    mixture = fit_mixture(crops[:600])
    weights = {**load_whisper_weights(), **{name: each.numpy() for name, each in mixture.items()}}
    features = run_graph(speaker_graph.build_speaker_graph(weights), crops)
    save_file(mixture | fit_projection(features, np.array(classes)), SPEAKER_WEIGHTS)
