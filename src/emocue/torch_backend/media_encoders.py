"""Running speech and image models from the hub."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import ModelError
from emocue.infra.fingerprints import fingerprint_path
from emocue.infra.hub import locate_model
from emocue.torch_backend.hardware import get_device, has_bf16

# Parts that a checkpoint may lack, because they play no role in the hidden states.
_UNUSED_WEIGHTS = ("pooler.", "masked_spec_embed")
# Audio is padded to a multiple of this, since bf16 on a CPU caches a kernel for each shape.
_PADDING_SECONDS = 0.4


@torch.inference_mode()
def embed_audio(
    spec: EncoderSpec, layers: Sequence[int], samples: NDArray[np.float32], sample_rate: int
) -> NDArray[np.float32]:
    """Return the concatenated means over time of some layers' outputs.

    Args:
        spec: The speech model.
        layers: Layer numbers, from 1.
        samples: `[sample_count]` mono audio.
        sample_rate: Its rate in Hz.
    """
    model, processor = _load_model(spec, transformers.AutoFeatureExtractor)
    padded = np.pad(samples, (0, -len(samples) % round(_PADDING_SECONDS * sample_rate)))
    inputs = processor(padded, sampling_rate=sample_rate, padding="longest", return_tensors="pt")
    inputs = inputs.to(model.device, model.dtype)
    if isinstance(model, WhisperEncoder):
        states = _compute_whisper_states(model, inputs["input_features"], max(layers))
    else:
        states = model(**inputs, output_hidden_states=True).hidden_states
    selected = torch.cat([states[layer][0] for layer in layers], dim=-1)  # [time, width]
    frame_count = math.ceil(len(selected) * len(samples) / len(padded))
    return np.asarray(selected[:frame_count].float().mean(0).cpu())


def _compute_whisper_states(encoder: WhisperEncoder, mel: Tensor, depth: int) -> list[Tensor]:
    """Whisper's own forward pass requires 30 s, ten times the work for a typical utterance."""
    state = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mel)))).transpose(1, 2)
    states = [state + encoder.embed_positions.weight[: state.shape[1]]]
    for layer in encoder.layers[:depth]:
        output = layer(states[-1], None)
        states.append(output[0] if isinstance(output, tuple) else output)  # It varies by release.
    return states


@torch.inference_mode()
def embed_images(spec: EncoderSpec, images: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
    """Return the mean of the last layer of the model `spec`, over all positions of RGB `images`."""
    model, processor = _load_model(spec, transformers.AutoImageProcessor)
    inputs = processor(images=list(images), return_tensors="pt").to(model.device, model.dtype)
    state = model(**inputs).last_hidden_state.float()
    # Convolutions give [images, width, y, x], and transformers [images, tokens, width].
    return np.asarray(state.mean((0, 2, 3) if state.ndim == 4 else (0, 1)).cpu())


def _load_model(spec: EncoderSpec, processor_class: Any) -> tuple[Any, Any]:
    """Return a frozen model, and the instance of `processor_class` that prepares its input."""
    fingerprint = fingerprint_path(spec.name) if Path(spec.name).is_absolute() else None
    return _load_cached(spec.name, spec.revision, fingerprint, processor_class)


@lru_cache(maxsize=2)  # A model's two encoders stay loaded from one file to the next.
def _load_cached(
    name: str, revision: str | None, _fingerprint: str | None, processor_class: Any
) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    directory, device = locate_model(name, revision), get_device()
    try:
        processor = processor_class.from_pretrained(directory, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            directory,
            dtype=torch.bfloat16 if has_bf16(device) else torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ModelError(f"'{name}' cannot be loaded: {cause} Name another encoder.") from error
    # transformers fills missing weights at random, which would make every run's rows different.
    missing = [
        key for key in report["missing_keys"] if not any(part in key for part in _UNUSED_WEIGHTS)
    ]
    if missing:
        raise ModelError(f"'{name}' has no weights for {min(missing)}. Name another encoder.")
    if model.config.model_type == "whisper":
        model = model.encoder
    model = getattr(model, "vision_model", model)  # CLIP and its kind have a text half too.
    return model.to(device).eval().requires_grad_(False), processor
