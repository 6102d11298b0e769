"""Resolving a Whisper size, directory or hub id to a CTranslate2 model directory."""

import logging
from pathlib import Path

from emocue.infra import cache, hub
from emocue.infra.atomic import check_writable, write_atomically
from emocue.infra.fingerprints import fingerprint_path, hash_chunks
from emocue.speech.conversion import convert_checkpoint, read_json

logger = logging.getLogger(__name__)

SIZES = ("tiny", "base", "small", "medium", "large-v3", "large-v3-turbo")

_REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
_CTRANSLATE2_FILES = ("config.json", "vocabulary.*", "model.bin")
_CONVERSION_VERSION = "1"


def locate_whisper(name: str) -> Path:
    """Return the directory of a CTranslate2 model, downloading and converting it if needed.

    Args:
        name: One of `SIZES`, optionally with `.en`; or the directory or hub id of a model in
            the format of transformers or of CTranslate2.
    """
    name = f"openai/whisper-{name}" if name.removesuffix(".en") in SIZES else name
    revision = None if Path(name).is_dir() else _REVISIONS.get(name)
    if revision is None or not (directory := _get_cache_entry(name, revision)).exists():
        source = _download_model(name, revision)
        if (source / "model.bin").exists():
            return source
        directory = _get_cache_entry(name, hub.get_revision(source) or fingerprint_path(source))
        if not directory.exists():
            _convert_once(source, directory)
    cache.mark_used(directory)
    return directory


def read_vocabulary(directory: Path) -> list[str]:
    """Return the tokens of the CTranslate2 model in `directory`, indexed by id."""
    if (directory / "vocabulary.json").exists():
        return list(read_json(directory / "vocabulary.json"))
    return (directory / "vocabulary.txt").read_text("utf-8").removesuffix("\n").split("\n")


def _get_cache_entry(name: str, version: str | None) -> Path:
    key = hash_chunks([f"{_CONVERSION_VERSION} {name} {version}".encode()])
    return cache.get_directory("whisper") / key


def _convert_once(source: Path, directory: Path) -> None:
    """Lock the cache: worker processes start together, and a conversion holds all weights."""
    from filelock import FileLock

    check_writable(directory)
    with FileLock(directory.with_name(".lock")):
        if not directory.exists():
            logger.info("Converting %s to int8 in %s.", source, directory)
            with write_atomically(directory) as temporary:
                convert_checkpoint(source, temporary)
            cache.evict_entries(directory)


def _download_model(name: str, revision: str | None) -> Path:
    # config.json shows the format, and so which other files are needed.
    config = read_json(hub.locate_model(name, revision, ("config.json",)) / "config.json")
    if "model_type" in config:
        return hub.locate_model(name, revision)
    return hub.locate_model(name, revision, _CTRANSLATE2_FILES)
