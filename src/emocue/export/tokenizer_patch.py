"""How the tokenizer that transformers builds differs from the pretrained tokenizer.json.

An outline stores only this patch, since a vocabulary can be larger than the rest of the model.
"""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from emocue.inference.graph_files import TOKENIZER


def compute_tokenizer_patch(tokenizer: Tokenizer, pretrained_directory: Path) -> bytes:
    """Return, as JSON, the fields of `tokenizer` that the pretrained file lacks or has changed."""
    path = pretrained_directory / TOKENIZER
    original = json.loads(Tokenizer.from_file(str(path)).to_str()) if path.is_file() else {}
    target = json.loads(tokenizer.to_str())
    model_patch = _find_changes(target.pop("model"), original.get("model", {}))
    return json.dumps(_find_changes(target, original) | {"model": model_patch}).encode()


def apply_tokenizer_patch(patch: bytes, pretrained_directory: Path) -> bytes:
    """Return the content of the patched tokenizer.json."""
    path = pretrained_directory / TOKENIZER
    original, changes = json.loads(path.read_bytes()) if path.is_file() else {}, json.loads(patch)
    patched = original | changes | {"model": original.get("model", {}) | changes["model"]}
    return json.dumps(patched, ensure_ascii=False, separators=(",", ":")).encode()


def _find_changes(target: dict[str, Any], original: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in target.items() if original.get(key, ...) != value}
