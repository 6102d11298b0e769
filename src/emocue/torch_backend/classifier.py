"""The text encoder and the network as one PyTorch module, and the runtime that calls it."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from emocue import networks
from emocue.core.errors import ModelError
from emocue.core.labels import Labels
from emocue.inference.batching import CollatedBatch, Floats
from emocue.inference.checkpoint import Checkpoint, Weights
from emocue.inference.inputs import get_input_width
from emocue.infra import hub
from emocue.networks.batch import Batch
from emocue.text.windows import Window
from emocue.torch_backend import hardware


class Classifier(nn.Module):
    """A checkpoint's architecture. Its trainable weights are random until `load_weights`.

    Args:
        checkpoint: Describes the network and the text encoder.
        with_text: Load the text encoder too.
    """

    def __init__(self, checkpoint: Checkpoint, *, with_text: bool = True) -> None:
        super().__init__()
        config = checkpoint.config
        widths = {name: get_input_width(checkpoint, name) for name in config.modalities}
        network = networks.get_network_class(config.settings.network)
        self.network = network(widths, Labels(config.labels), config.settings)
        self.text = None
        if with_text and (spec := config.text_encoder):
            from emocue.torch_backend.text_encoder import TextEncoder

            self.text = TextEncoder(hub.locate_model(spec.name, spec.revision), config.settings)

    @classmethod
    def for_inference(cls, checkpoint: Checkpoint, *, with_text: bool = True) -> Classifier:
        """Load `checkpoint` in fp32 on the CPU, with the adapter merged into the encoder."""
        with torch.random.fork_rng(devices=[]):
            classifier = cls(checkpoint, with_text=with_text)
        try:
            classifier.load_weights(checkpoint.weights)
        except (KeyError, RuntimeError) as error:
            raise ModelError(
                f"{checkpoint.name}: the weights do not fit the network and encoder that "
                f"config.json describes ({error}). Restore the directory, or train the model again."
            ) from error
        classifier.network = classifier.network.for_inference()
        if classifier.text:
            classifier.text.merge_adapter()
        return classifier.eval().requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def get_trainable_state(self) -> dict[str, Tensor]:
        """Return the network's state and the adapter, as tensors that share their storage."""
        return {
            name: tensor
            for name, tensor in self.state_dict().items()
            if name.startswith("network.") or ".lora_" in name
        }

    def load_weights(self, weights: Weights) -> None:
        """Copy a checkpoint's `weights` into the trainable state."""
        for name, tensor in self.get_trainable_state().items():
            tensor.copy_(torch.tensor(weights[name]).view_as(tensor))

    def build_batch(self, packed: CollatedBatch) -> Batch:
        """Convert the arrays of `packed` to tensors on this module's device."""

        def to_device(array: NDArray[Any]) -> Tensor:
            return torch.from_numpy(array).to(self.device)

        return Batch(
            {name: to_device(values) for name, values in packed.features.items()},
            {name: to_device(flags) for name, flags in packed.present.items()},
            to_device(packed.conversation),
            to_device(packed.position),
            to_device(packed.speaker),
        )


class TorchRuntime:
    """Runs a classifier in its current state. The network always computes in fp32."""

    def __init__(self, classifier: Classifier, batch_rows: int) -> None:
        self.classifier = classifier
        self.windower = classifier.text.windower if classifier.text else None
        self.reach = classifier.network.reach
        self.batch_rows = batch_rows

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, *, with_text: bool = True, bf16: bool = False
    ) -> TorchRuntime:
        """Load a model on the GPU if there is one, and otherwise on the CPU.

        Args:
            checkpoint: The model.
            with_text: Load the text encoder too.
            bf16: Run the text encoder in bfloat16, where the device supports that natively.
        """
        classifier = Classifier.for_inference(checkpoint, with_text=with_text)
        device = hardware.get_device()
        if bf16 and classifier.text and hardware.has_bf16(device):
            classifier.text.cast_frozen(torch.bfloat16)
        return cls(classifier.to(device), 256 if device.type == "cpu" else 4096)

    @torch.no_grad()
    def encode_text(self, windows: Sequence[Window], rows: int) -> Floats:
        text = self.classifier.text
        assert text is not None
        is_bf16 = text.transformer.dtype == torch.bfloat16
        with torch.autocast(self.classifier.device.type, torch.bfloat16, enabled=is_bf16):
            features: Floats = text(windows, rows).cpu().numpy()
        return features

    @torch.no_grad()
    def run_network(self, packed: CollatedBatch) -> tuple[Floats, Floats, Floats]:
        output = self.classifier.network(self.classifier.build_batch(packed))
        emotion, sentiment, shift = (tensor.cpu().numpy() for tensor in output[:3])
        return emotion, sentiment, shift

    @torch.no_grad()
    def compute_embeddings(self, packed: CollatedBatch) -> Floats:
        return self.classifier.network.encode(self.classifier.build_batch(packed)).cpu().numpy()
