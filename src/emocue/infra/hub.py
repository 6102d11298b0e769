"""Locating pretrained models: in a directory, in the Hugging Face cache, or on the hub."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from emocue.core.errors import ModelError

logger = logging.getLogger(__name__)

WEIGHTS, WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"
TRANSFORMERS_FILES = ("config.json", "*config.json", "*token*.json", "*vocab*", "merges.txt",
                      "*.model", "normalizer.json", WEIGHTS)  # fmt: skip
_SHARD_PATTERNS = (WEIGHTS_INDEX, "model-*-of-*.safetensors")
_TOKENIZER_FORMATS = (["tokenizer.json"], ["vocab.txt"], ["*.model"], ["vocab.json", "merges.txt"])


def locate_model(
    name: str, revision: str | None = None, files: Sequence[str] = TRANSFORMERS_FILES
) -> Path:
    """Return the directory of a model, after downloading any of its files that the cache lacks.

    Args:
        name: A local directory, or a repository id on the hub.
        revision: A commit, tag or branch. By default, any cached revision is accepted.
        files: Glob patterns of the top-level files to fetch. The last one names the weights, which
            must exist. `model.safetensors` stands for its shards in a sharded repository.

    Raises:
        ModelError: If the model is incomplete and cannot be downloaded.
    """
    if (directory := Path(name).expanduser()).is_dir():
        is_transformers_model = files == TRANSFORMERS_FILES and list_weight_files(directory)
        if is_transformers_model and not _has_input_processor(directory):
            raise ModelError(
                f"{directory}: has weights, but neither a tokenizer nor preprocessor_config.json. "
                "Save the model's tokenizer or feature extractor into the same directory."
            )
        return directory.resolve()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    revisions = [revision] if revision else [None, *_list_cached_commits(name)]
    for candidate in revisions:
        if snapshot := _find_complete_snapshot(name, candidate, files):
            return snapshot
    try:
        return _download_snapshot(name, revision, files)
    except ModelError:
        for candidate in revisions:
            if snapshot := _find_usable_snapshot(name, candidate, files):
                logger.info("The hub is unreachable; using the cached files in %s.", snapshot)
                return snapshot
        raise


def get_revision(directory: Path) -> str | None:
    """Return the hub commit of a directory from `locate_model`, or None for a local model."""
    return directory.name if directory.parent.name == "snapshots" else None


def list_weight_files(directory: Path) -> list[Path]:
    """Return the safetensors file or shards of a transformers model; none if one is missing."""
    if (directory / WEIGHTS).is_file():
        return [directory / WEIGHTS]
    with suppress(OSError, ValueError, KeyError):
        names = json.loads((directory / WEIGHTS_INDEX).read_bytes())["weight_map"].values()
        shards = [directory / name for name in sorted(set(names))]
        if all(map(Path.is_file, shards)):
            return shards
    return []


def _list_cached_commits(name: str) -> list[str]:
    """Newest first. A download of a named commit leaves no record of the default branch."""
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    return [path.name for path in sorted(snapshots.glob("*"), key=os.path.getmtime, reverse=True)]


def _fetch_snapshot(name: str, revision: str | None, patterns: Sequence[str], local: bool) -> Path:
    from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(
            name,
            revision=revision,
            allow_patterns=list(patterns),
            ignore_patterns=["*/*"],
            local_files_only=local,
        )
    )


def _find_complete_snapshot(name: str, revision: str | None, files: Sequence[str]) -> Path | None:
    """Only the repository's cached file listing can show that no file is missing."""
    from huggingface_hub import errors, get_cached_repo_tree

    with suppress(OSError, ValueError, errors.CachedRepoTreeNotFoundError):
        get_cached_repo_tree(name, revision=revision)
        if _has_weights(snapshot := _fetch_snapshot(name, revision, files, local=True), files):
            return snapshot
    return None


def _find_usable_snapshot(name: str, revision: str | None, files: Sequence[str]) -> Path | None:
    """Without the hub, accept a snapshot that has every kind of file that its model needs."""
    with suppress(OSError, ValueError):
        snapshot = _fetch_snapshot(name, revision, files[-1:], local=True)
        required = [file for file in files[:-1] if "*" not in file]
        if files == TRANSFORMERS_FILES:
            config = json.loads((snapshot / "config.json").read_bytes())
            required = ["tokenizer_config.json"] if _has_tokenizer(snapshot) else []
            if config.get("model_type") == "whisper":
                required = ["tokenizer.json", "preprocessor_config.json", "generation_config.json"]
            required = required or ["preprocessor_config.json"]
        if _has_weights(snapshot, files) and all((snapshot / f).is_file() for f in required):
            return snapshot
    return None


def _has_weights(directory: Path, files: Sequence[str]) -> bool:
    return any(list_weight_files(directory) if files[-1] == WEIGHTS else directory.glob(files[-1]))


def _has_tokenizer(directory: Path) -> bool:
    return any(all(any(directory.glob(p)) for p in patterns) for patterns in _TOKENIZER_FORMATS)


def _has_input_processor(directory: Path) -> bool:
    return _has_tokenizer(directory) or any(directory.glob("*processor_config.json"))


def _download_snapshot(name: str, revision: str | None, files: Sequence[str]) -> Path:
    from huggingface_hub import constants, get_session, hf_hub_url

    logger.info("Downloading the missing files of %s.", name)
    try:
        # Any response will do. Without one, the download would retry for minutes or hang.
        url = hf_hub_url(name, files[0], revision=revision)
        get_session().head(url, timeout=constants.HF_HUB_ETAG_TIMEOUT, follow_redirects=False)
        snapshot = _fetch_snapshot(name, revision, files, local=False)
        if files[-1] == WEIGHTS and not list_weight_files(snapshot):
            snapshot = _fetch_snapshot(name, revision, _SHARD_PATTERNS, local=False)
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        raise ModelError(
            f"'{name}' is not a directory, is not complete in the Hugging Face cache, and could "
            f"not be downloaded: {_describe_remedy(error, name, revision)}"
        ) from error
    # The client falls back to a partial snapshot when it cannot list the repository.
    if not (
        _find_complete_snapshot(name, snapshot.name, files)
        or _find_usable_snapshot(name, snapshot.name, files)
    ):
        raise ModelError(
            f"'{name}' has no {files[-1]} on the hub, or its files could not be listed. Retry, or "
            "save the model in a directory with safetensors weights, and name that directory."
        )
    return snapshot


def _describe_remedy(error: Exception, name: str, revision: str | None) -> str:
    from urllib.request import getproxies

    from huggingface_hub import constants, errors

    command = f"hf download {name}" + (f" --revision {revision}" if revision else "")
    copy_hint = f"run `{command}` on a connected machine and copy its Hugging Face cache here."
    match error:
        case errors.OfflineModeIsEnabled():
            return f"offline mode is on. Unset HF_HUB_OFFLINE for one run, or {copy_hint}"
        case errors.GatedRepoError():
            return (
                f"the model is gated. Accept its terms at {constants.ENDPOINT}/{name}, then run "
                "`hf auth login` or set HF_TOKEN."
            )
        case errors.RevisionNotFoundError():
            return f"it has no revision {revision}."
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return "the hub has no such model. Check the name; a private model needs HF_TOKEN."
        case errors.HfHubHTTPError():
            return f"the hub returned status {error.response.status_code}. Retry, or {copy_hint}"
        case OSError(strerror=str(cause)):
            return f"{cause}. Set HF_HOME to a writable directory with free space."
    cause = type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "TLS verification failed. Behind a proxy, set SSL_CERT_FILE to its CA certificate."
    if getproxies().keys() & {"http", "https", "all"}:
        return (
            f"the request through the proxy failed ({cause}). Check the address and credentials in "
            f"HTTPS_PROXY and that it allows {constants.ENDPOINT}, or {copy_hint}"
        )
    return f"{constants.ENDPOINT} did not respond ({cause}). Check the network, or {copy_hint}"
