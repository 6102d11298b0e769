"""The training step, on the CPU and, where there is one, on a GPU."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from emocue.core.labels import Labels
from emocue.core.progress import ignore_progress
from emocue.torch_backend import hardware
from emocue.torch_backend.classifier import Classifier
from emocue.training import features, presets
from emocue.training.batch_loader import BatchLoader, upload_arrays
from emocue.training.examples import BatchSampler, build_training_example
from emocue.training.initialization import initialize_checkpoint
from emocue.training.loop import Trainer
from tests.networks.corpora import EMOTIONS, build_corpus, encode_classes
from tests.networks.samples import NETWORKS

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CPU = torch.device("cpu")


def generate_conversation(random):
    classes = random.integers(len(EMOTIONS), size=random.integers(1, 20))
    rows = {name: encode_classes(random, classes) for name in ("text", "audio")}
    return [EMOTIONS[index] for index in classes], rows


CORPUS = build_corpus(generate_conversation, 24)
VALUES = {
    "hidden": 16,
    "dropout": 0.0,
    "contrastive": False,  # It samples rows at random.
    "batch_size": 4,
    "epochs": 3,
    "schedule": "linear",
    "excerpt_share": 0.3,
    "amsgrad": True,
    "propagation_bias": True,
    "text_batch_norm": True,
    "shift_weight": 0.2,
    "precision": "fp32",
}


def build_trainer(network, **values):
    settings = presets.resolve_settings(CORPUS, None, {**VALUES, "network": network, **values})
    train = CORPUS.train
    labels = Labels.from_utterances((u for c in train for u in c.utterances), {})
    modalities = features.describe_modalities(train, settings, {})
    checkpoint = initialize_checkpoint(train, labels, modalities, settings, None)
    examples = [build_training_example(conversation, checkpoint) for conversation in train]
    sampler = BatchSampler(examples[4:], [examples[:4]] * settings.epochs, settings)
    torch.manual_seed(0)
    return Trainer(Classifier(checkpoint), sampler, settings)


def train_epochs(trainer):
    return [trainer.train_epoch(epoch, ignore_progress) for epoch in range(trainer.settings.epochs)]


def train_on_cpu(network, use_tables=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hardware, "get_device", lambda: CPU)
        trainer = build_trainer(network)
    if use_tables:
        trainer.loader = BatchLoader(trainer.loader.sampler, None, CPU, 64)
        trainer.loader.upload_features(CPU, max_bytes=np.inf)
    return train_epochs(trainer)


@pytest.mark.parametrize("network", NETWORKS)
def test_padding_and_feature_tables_preserve_losses(network):
    assert train_on_cpu(network, use_tables=True) == pytest.approx(train_on_cpu(network), rel=1e-4)


def test_upload_arrays_preserves_types_shapes_and_values():
    arrays = {
        "flags": np.arange(3) > 0,
        "empty": np.zeros(0, int),
        "rows": np.eye(3, 2, dtype="f4"),
    }
    tensors = upload_arrays(arrays, CPU)
    assert_close(tensors, {name: torch.from_numpy(array) for name, array in arrays.items()})


@requires_gpu
@pytest.mark.parametrize("network", NETWORKS)
def test_gpu_losses_match_cpu_losses(network):
    trainer = build_trainer(network)
    assert train_epochs(trainer) == pytest.approx(train_on_cpu(network), rel=3e-3)


@requires_gpu
@pytest.mark.parametrize("network", NETWORKS)
def test_gpu_bf16_training_with_dropout_reduces_loss(network):
    values = {"precision": "bf16", "dropout": 0.2, "contrastive": True, "learning_rate": 5e-3}
    losses = train_epochs(build_trainer(network, **values))
    assert losses[-1] < losses[0]


@requires_gpu
@pytest.mark.parametrize("network", NETWORKS)
def test_gpu_step_does_not_synchronise(network):
    trainer = build_trainer(network)
    first, *others = trainer.loader.sampler.iterate_batches(0)
    trainer.train_step(first, 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for step, examples in enumerate(others, 1):
            trainer.train_step(examples, step)
    finally:
        torch.cuda.set_sync_debug_mode("default")
