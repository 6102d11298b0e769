"""Conversion of a transformers Whisper checkpoint to CTranslate2's int8 format, with NumPy."""

import json
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.infra.hub import list_weight_files

type Weights = Mapping[str, NDArray[Any]]

_TIMESTAMP_STEP_SECONDS = 0.02


def convert_checkpoint(source: Path, output_directory: Path) -> None:
    """Write a CTranslate2 model.

    Args:
        source: A directory with config.json, the vocabulary and safetensors weights.
        output_directory: The directory to create.

    Raises:
        ValueError: If `source` holds another architecture. Missing and damaged files raise the
            errors of their parsers.
    """
    from ctranslate2.specs import WhisperSpec

    config = read_json(source / "config.json")
    if (model_type := config.get("model_type")) != "whisper":
        raise ValueError(f"its model_type is {model_type!r}")
    if (source / "generation_config.json").exists():
        config |= read_json(source / "generation_config.json")
    vocabulary = _read_vocabulary(source, config["vocab_size"])

    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _set_weights(spec, _read_weights(source))
    spec.register_vocabulary(vocabulary)
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    spec.config.lang_ids = list_language_ids(vocabulary)
    spec.config.alignment_heads = _select_alignment_heads(config)
    spec.validate()
    spec.optimize("int8")
    output_directory.mkdir()
    spec.save(str(output_directory))


def list_language_ids(vocabulary: list[str]) -> list[int]:
    """Return the ids of the language tokens. Many fine-tuned checkpoints have no `lang_to_id`."""
    first, end = vocabulary.index("<|startoftranscript|>") + 1, vocabulary.index("<|translate|>")
    return list(range(first, end))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _read_vocabulary(source: Path, size: int) -> list[str]:
    if (source / "tokenizer.json").exists():
        tokenizer = read_json(source / "tokenizer.json")
        added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        ids = tokenizer["model"]["vocab"] | added
    else:
        ids = read_json(source / "vocab.json") | read_json(source / "added_tokens.json")
    tokens = sorted(ids, key=ids.__getitem__)[:size]
    # Older tokenizers omit the timestamp tokens, which end the vocabulary.
    return tokens + [f"<|{n * _TIMESTAMP_STEP_SECONDS:.2f}|>" for n in range(size - len(tokens))]


def _read_weights(source: Path) -> Weights:
    import ml_dtypes  # noqa: F401 (It registers bfloat16 with NumPy.)
    from safetensors.numpy import load_file

    if not (paths := list_weight_files(source)):
        raise ValueError("it has no safetensors weights")
    return {
        key.removeprefix("model."): value.astype(np.float32, copy=False)
        for path in paths
        for key, value in load_file(path).items()
    }


def _select_alignment_heads(config: Mapping[str, Any]) -> list[tuple[int, int]]:
    """Return the published (layer, head) pairs, or else all heads of the upper half."""
    layer_count, published = config["decoder_layers"], config.get("alignment_heads")
    # A distilled model may keep its teacher's list, with layers that it does not have.
    if published and all(layer < layer_count for layer, _ in published):
        return list(published)
    layers = range(layer_count // 2, layer_count)
    return list(product(layers, range(config["decoder_attention_heads"])))


def _set_weights(spec: Any, weights: Weights) -> None:
    def set_linear(layer: Any, *names: str) -> None:
        matrices = [weights[f"{name}.weight"] for name in names]
        zeros = np.zeros(len(matrices[0]), np.float32)  # The key projections have no bias.
        layer.weight = np.concatenate(matrices)
        layer.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])

    def set_norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def set_attention(layer: Any, name: str, *fused_projections: str) -> None:
        set_norm(layer.layer_norm, f"{name}_layer_norm")
        for linear, group in zip(layer.linear, fused_projections, strict=True):
            set_linear(linear, *(f"{name}.{part}_proj" for part in group.split()))

    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        set_norm(stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            prefix = f"{side}.layers.{index}"
            set_attention(layer.self_attention, f"{prefix}.self_attn", "q k v", "out")
            if side == "decoder":
                set_attention(layer.attention, f"{prefix}.encoder_attn", "q", "k v", "out")
            set_norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")
            set_linear(layer.ffn.linear_0, f"{prefix}.fc1")
            set_linear(layer.ffn.linear_1, f"{prefix}.fc2")
    set_linear(spec.encoder.conv1, "encoder.conv1")
    set_linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = embeddings = weights["decoder.embed_tokens.weight"]
    # A copy, because quantization scales each matrix in place.
    spec.decoder.projection.weight = weights.get("proj_out.weight", embeddings).copy()
