"""Train the bundled face classifier on the vote distributions of FER+.

    python recipes/face.py FERPLUS_DIRECTORY OUTPUT_DIRECTORY

`FERPLUS_DIRECTORY` holds `fer2013new.csv` and, at any depth, one `<row>.jpg` of 48 by 48 pixels
for each zero-based data row. The checkpoint and the temperature are chosen on the validation
split (`PublicTest`). The test split (`PrivateTest`) is scored once, at the end.
"""

import argparse
import csv
import json
import math
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

# FER+'s column, and emocue's name for it.
EMOTIONS = {
    "neutral": "neutral",
    "happiness": "joy",
    "surprise": "surprise",
    "sadness": "sadness",
    "anger": "anger",
    "disgust": "disgust",
    "fear": "fear",
    "contempt": "contempt",
}
CROP_PIXELS = 48
EMBEDDING_WIDTH = 128
BATCH_SIZE = 64
LEARNING_RATE = 3e-3

Split = tuple[Tensor, Tensor]
"""Images `[count, 48, 48]` from 0 to 255, and vote shares `[count, emotions]`."""


def load_splits(directory: Path, device: str) -> dict[str, Split]:
    """Read each `Usage`, without images whose most common vote is `unknown` or `not a face`."""
    paths = {int(path.stem): path for path in directory.rglob("*.jpg")}
    splits: dict[str, list] = {}
    with (directory / "fer2013new.csv").open(newline="") as file:
        for index, row in enumerate(csv.DictReader(file)):
            votes = np.array([row[column] for column in EMOTIONS], np.float32)
            if index in paths and votes.max() > max(int(row["unknown"]), int(row["NF"])):
                image = np.asarray(Image.open(paths[index]).convert("L"))
                splits.setdefault(row["Usage"], []).append((image, votes / votes.sum()))
    return {
        usage: tuple(
            torch.from_numpy(np.stack(column)).to(device).float()
            for column in zip(*rows, strict=True)
        )
        for usage, rows in splits.items()
    }


def build_convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class FaceNetwork(nn.Module):
    """Grayscale crops `[count, 48, 48]` to logits `[count, emotions]` and embeddings."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            build_convolution(1, 24, size=5, stride=2),
            build_convolution(24, 32),
            nn.MaxPool2d(2),
            build_convolution(32, 64),
            build_convolution(64, 64),
            nn.MaxPool2d(2),
            build_convolution(64, EMBEDDING_WIDTH),
            build_convolution(EMBEDDING_WIDTH, EMBEDDING_WIDTH),
            nn.MaxPool2d(2),
            build_convolution(EMBEDDING_WIDTH, EMBEDDING_WIDTH),
        )
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(EMBEDDING_WIDTH, len(EMOTIONS)))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        centered = crops - crops.mean((1, 2), keepdim=True)
        standardized = centered / ((centered**2).mean((1, 2), keepdim=True).sqrt() + 2)
        embeddings = self.body(standardized[:, None]).mean((2, 3))
        return self.head(embeddings), embeddings


def augment_images(images: Tensor) -> Tensor:
    """Imitate a detector's crops of video: imprecise boxes, blur, lighting, noise, occlusion."""
    count, device = len(images), images.device

    def draw_uniform(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, device=device).uniform_(low, high)

    def draw_mask(probability: float) -> Tensor:
        return (draw_uniform(0, 1) < probability).float()

    axis = torch.linspace(-1, 1, CROP_PIXELS, device=device)
    x, y = axis[None, None, :], axis[None, :, None]
    angle, scale = draw_uniform(-0.3, 0.3), draw_uniform(-0.22, 0.18).exp()
    across = x * scale * draw_uniform(-0.1, 0.1).exp() * (1 - 2 * draw_mask(0.5))
    down = y * scale
    grid = torch.stack(
        [
            across * angle.cos() - down * angle.sin() + draw_uniform(-0.18, 0.18),
            across * angle.sin() + down * angle.cos() + draw_uniform(-0.18, 0.18),
        ],
        dim=-1,
    )
    images = F.grid_sample(images[:, None] / 255, grid, "bicubic", "reflection", True)[:, 0]

    # A separable Gaussian blur, as one matrix for each image.
    sigma = 0.2 + draw_mask(0.4) * draw_uniform(0, 1.2)
    blur = torch.softmax(-(((x - y) * (CROP_PIXELS - 1) / 2) ** 2) / (2 * sigma**2), dim=-1)
    images = (blur @ images @ blur.mT).clamp(1e-3, 1)

    lighting = 1 + x * draw_uniform(-0.3, 0.3) + y * draw_uniform(-0.2, 0.2)
    images = images ** draw_uniform(-0.5, 0.5).exp() * lighting * draw_uniform(0.35, 1.1)
    images = images + torch.randn_like(images) * draw_mask(0.3) * draw_uniform(0, 0.025)

    # Speech changes the mouth, so some occlusions cover it and the rest of the face must suffice.
    on_mouth = draw_mask(0.25)
    center_x = draw_uniform(-1, 1) * (1 - 0.9 * on_mouth)
    center_y = torch.lerp(draw_uniform(-1, 1), draw_uniform(0.5, 0.7), on_mouth)
    occluded = ((x - center_x).abs() < draw_uniform(0.15, 0.45)) & (
        (y - center_y).abs() < draw_uniform(0.1, 0.4) * draw_mask(0.5)
    )
    fill = images.mean((1, 2), keepdim=True) * draw_uniform(0.6, 1.4)
    return torch.where(occluded, fill, images).clamp(0, 1) * 255


@torch.no_grad()
def compute_logits(network: nn.Module, images: Tensor) -> Tensor:
    network.eval()
    return torch.cat([network(batch)[0] for batch in images.split(1024)])


def train_network(
    network: FaceNetwork,
    splits: dict[str, Split],
    checkpoint: Path,
    epoch_count: int,
    max_seconds: float,
) -> dict:
    """Save the moving average with the lowest validation loss, and return its epoch and loss.

    The schedule ends at `epoch_count` epochs or at `max_seconds`, whichever is first.
    """
    images, votes = splits["Training"]
    on_gpu = images.is_cuda
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.995), use_buffers=True)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    start, best, epoch, progress = time.monotonic(), {"loss": math.inf}, 0, 0.0
    while progress < 1:
        augmented = torch.cat([augment_images(part) for part in images.split(4096)])
        batches = torch.randperm(len(images), device=images.device).split(BATCH_SIZE)
        for step, batch in enumerate(batches):
            progress = max(
                (epoch + (step + 1) / len(batches)) / epoch_count,
                (time.monotonic() - start) / max_seconds,
            )
            rate = LEARNING_RATE * max(min(progress / 0.05, (1 - progress) / 0.95), 0)
            optimizer.param_groups[0]["lr"] = rate
            with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
                loss = F.cross_entropy(network(augmented[batch])[0].float(), votes[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step % 4 == 0:
                average.update_parameters(network)
        epoch += 1
        for candidate in (average.module, network):
            logits = compute_logits(candidate, splits["PublicTest"][0])
            validation_loss = F.cross_entropy(logits, splits["PublicTest"][1]).item()
            print(f"epoch {epoch}: validation loss {validation_loss:.4f}", flush=True)
            if validation_loss < best["loss"]:
                best = {"epoch": epoch, "loss": validation_loss}
                torch.save(candidate.state_dict(), checkpoint)
        network.train()
    return best | {"epochs": epoch, "seconds": round(time.monotonic() - start)}


def score_split(network: nn.Module, images: Tensor, votes: Tensor) -> dict:
    """Score against the most common vote; `majority` is the images on which over half agree."""
    logits = compute_logits(network, images)
    expected = votes.argmax(1)
    correct = (logits.argmax(1) == expected).float()
    majority = votes.amax(1) > 0.5
    return {
        "images": len(images),
        "accuracy": correct.mean().item(),
        "majority_images": int(majority.sum()),
        "majority_accuracy": correct[majority].mean().item(),
        "loss": F.cross_entropy(logits, votes).item(),
        "recall": {
            emotion: correct[expected == index].mean().item()
            for index, emotion in enumerate(EMOTIONS.values())
        },
    }


def export_network(network: FaceNetwork, path: Path) -> None:
    """Write ONNX with float16 weights, which onnxruntime casts to float32 once when it loads."""
    model = torch.onnx.export(
        network.cpu().to(memory_format=torch.contiguous_format).eval(),
        (torch.zeros(2, CROP_PIXELS, CROP_PIXELS),),
        input_names=["crops"],
        output_names=["logits", "embeddings"],
        dynamic_shapes=({0: torch.export.Dim("count")},),
        dynamo=True,
    ).model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with local paths.
    del model.graph.value_info[:]
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4:
            name, stored_name = tensor.name, f"{tensor.name}.float16"
            weights = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(weights, stored_name))
            cast = helper.make_node("Cast", [stored_name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ferplus_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--max-seconds", type=float, default=3000)
    arguments = parser.parse_args()
    output_directory = arguments.output_directory
    output_directory.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    splits = load_splits(arguments.ferplus_directory, device)
    checkpoint = output_directory / "checkpoint.pt"
    network = FaceNetwork().to(device, memory_format=torch.channels_last)
    report = train_network(network, splits, checkpoint, arguments.epochs, arguments.max_seconds)

    network.load_state_dict(torch.load(checkpoint))
    images, votes = splits["PublicTest"]
    logits = compute_logits(network, images)
    temperature = min(
        np.linspace(0.5, 2, 31).tolist(), key=lambda t: F.cross_entropy(logits / t, votes).item()
    )
    for parameter in network.head.parameters():
        parameter.data /= temperature
    report |= {
        "temperature": temperature,
        "training_images": len(splits["Training"][0]),
        "validation": score_split(network, *splits["PublicTest"]),
        "test": score_split(network, *splits["PrivateTest"]),
    }
    (output_directory / "scores.json").write_text(json.dumps(report, indent=2))
    export_network(network, output_directory / "classifier.onnx")


if __name__ == "__main__":
    main()
