"""A pretrained text encoder, frozen or tuned with LoRA."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from emocue.core.encoder_spec import EncoderSpec
from emocue.core.errors import ModelError
from emocue.core.settings import Settings
from emocue.infra import hub
from emocue.networks.dropout import Dropout
from emocue.text.windows import Window, Windower
from emocue.torch_backend import hardware


class _BatchLimits(NamedTuple):
    total_tokens: int
    padding_tokens: int
    """The padding that costs about as much as one more forward pass."""


_BATCH_LIMITS = {"cpu": _BatchLimits(4096, 64), "cuda": _BatchLimits(32768, 4096)}
_LENGTH_MULTIPLE = 16
"""Lengths are rounded up to this, since bf16 on a CPU caches a kernel for each shape."""
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""cuDNN is left out: it compiles a kernel for each shape, and nearly every batch has a new one."""


class TextEncoder(nn.Module):
    def __init__(self, directory: Path, settings: Settings) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
            self.transformer = _select_model_class(directory).from_pretrained(
                directory, dtype=torch.float32, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise _build_load_error(settings.encoder, error) from error

        config = self.transformer.config
        self.width: int = config.hidden_size
        self.padding: int = tokenizer.pad_token_id or 0
        # RoBERTa's positions start at 2.
        positions = getattr(config, "max_position_embeddings", settings.window_tokens + 2) - 2
        self.size: int = min(settings.window_tokens, positions, tokenizer.model_max_length)
        self.windower = Windower(tokenizer.backend_tokenizer, self.size, settings.encoder_context)

        if getattr(self.transformer, "pooler", None) is not None:
            self.transformer.pooler = None
        self.transformer.requires_grad_(False)
        if settings.tune:
            self._add_adapter(settings)
        self.eval()

    def _add_adapter(self, settings: Settings) -> None:
        import peft

        if hardware.get_device().type == "cpu":
            # On windows this short, the fused kernel's backward pass is the slower by far.
            self.transformer.set_attn_implementation("eager")
        lowest = self.transformer.config.num_hidden_layers - (settings.lora_layers or 10**6)
        targets = []
        for name, module in list(self.transformer.named_modules()):
            layer = re.search(r"\.(\d+)\.", name)
            tuned = layer is not None and int(layer[1]) >= lowest
            if tuned and isinstance(module, nn.Linear):
                targets.append(name)
            elif isinstance(module, nn.Dropout):
                # Dropout inside attention would rule out the fused kernel.
                module.p = 0.0
                if tuned and name.endswith("output.dropout"):
                    self.transformer.set_submodule(name, Dropout(settings.encoder_dropout))
        rank = settings.lora_rank
        adapter = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)
        peft.inject_adapter_in_model(adapter, self.transformer)
        for module in self.transformer.modules():
            if isinstance(module, peft.tuners.lora.LoraLayer):
                module.cast_input_dtype_enabled = False  # Autocast sees to it, without a copy.

    def merge_adapter(self) -> None:
        """Fold the adapter into the encoder's weights, for inference."""
        for name, module in list(self.transformer.named_modules()):
            if hasattr(module, "lora_A"):
                module.merge()
                self.transformer.set_submodule(name, module.get_base_layer())

    def cast_frozen(self, dtype: torch.dtype) -> None:
        """Keep the frozen weights in `dtype`, so that autocast need not convert them each step."""
        for parameter in self.parameters():
            if not parameter.requires_grad:
                parameter.data = parameter.data.to(dtype)

    def encode_tokens(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        """[windows, T] ids to [windows, T, width]."""
        hidden: Tensor = self.transformer(input_ids=ids, attention_mask=mask).last_hidden_state
        return hidden

    def forward(self, windows: Sequence[Window], rows: int) -> Tensor:
        """Mean-pool each utterance's tokens.

        Args:
            windows: The token windows to encode.
            rows: The number of utterances that the windows refer to.

        Returns:
            [rows, width], with zeros for an utterance that has no tokens.
        """
        device = self.transformer.device
        # Row 0 collects context and padding tokens, whose row index is -1.
        features = torch.zeros(1 + rows, self.width, device=device)
        for group in _group_by_length(windows, _BATCH_LIMITS[device.type]):
            ids, mask, targets, weights = (
                torch.from_numpy(array).to(device, non_blocking=True)
                for array in self._pad_windows(group)
            )
            with sdpa_kernel(_ATTENTION_BACKENDS):
                hidden = self.encode_tokens(ids, mask)
            weighted = hidden.float() * weights[..., None]
            features.index_add_(0, 1 + targets.flatten(), weighted.flatten(0, 1))
        return features[1:]

    def _pad_windows(self, windows: Sequence[Window]) -> tuple[NDArray[Any], ...]:
        """Build the token ids, attention mask, row indexes and pooling weights: [windows, T]."""
        lengths = np.array([len(window.ids) for window in windows])
        mask = np.arange(min(_round_length(int(lengths.max())), self.size)) < lengths[:, None]

        def pad_values(parts: list[NDArray[Any]], padding: int) -> NDArray[Any]:
            padded = np.full(mask.shape, padding, parts[0].dtype)
            padded[mask] = np.concatenate(parts)
            return padded

        return (
            pad_values([window.ids for window in windows], self.padding),
            mask,
            pad_values([window.rows for window in windows], -1),
            pad_values([window.shares for window in windows], 0),
        )


def get_encoder_width(spec: EncoderSpec) -> int:
    try:
        config = transformers.AutoConfig.from_pretrained(hub.locate_model(spec.name, spec.revision))
        return int(config.hidden_size)
    except (OSError, ValueError, AttributeError) as error:
        raise _build_load_error(spec.name, error) from error


def _select_model_class(directory: Path) -> Any:
    """transformers does not list every masked language model, such as ModernBERT, as an encoder."""
    config = type(transformers.AutoConfig.from_pretrained(directory))
    is_listed = config in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    if not is_listed and config in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        return transformers.AutoModel
    return transformers.AutoModelForTextEncoding


def _build_load_error(name: str, error: Exception) -> ModelError:
    return ModelError(
        f"'{name}' is not a text encoder that transformers can load: {str(error).splitlines()[0]} "
        "Name one such as FacebookAI/roberta-base, with safetensors weights and its tokenizer."
    )


def _round_length(length: int) -> int:
    return -(-length // _LENGTH_MULTIPLE) * _LENGTH_MULTIPLE


def _group_by_length(windows: Sequence[Window], limits: _BatchLimits) -> Iterator[list[Window]]:
    """Group windows, longest first, into batches that stay within `limits`."""
    group: list[Window] = []
    longest = padding = 0
    for window in sorted(windows, key=lambda window: -len(window.ids)):
        length = _round_length(len(window.ids))
        padding += longest - length
        is_full = (len(group) + 1) * longest > limits.total_tokens
        if group and (padding > limits.padding_tokens or is_full):
            yield group
            group = []
        if not group:
            longest, padding = length, 0
        group.append(window)
    if group:
        yield group
