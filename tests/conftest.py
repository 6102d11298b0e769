import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _restore_sigint_handler():
    """A shell's background job ignores SIGINT, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The directory of public data beside the checkout. A test that uses it skips without it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the shared data directory is absent")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _use_test_cache(tmp_path_factory):
    """EMOCUE_TEST_CACHE keeps the compiled graphs from one test run to the next."""
    root = tmp_path_factory.getbasetemp()
    is_xdist_worker = "PYTEST_XDIST_WORKER" in os.environ  # Workers share their parent's directory.
    default = (root.parent if is_xdist_worker else root) / "cache"
    directory = os.environ.get("EMOCUE_TEST_CACHE") or default
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMOCUE_CACHE", str(directory))
        yield


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The directory of a two-layer RoBERTa with random weights and roberta-base's tokenizer."""
    import torch
    import transformers

    from emocue.infra import hub
    from emocue.training.presets import get_preset_values

    base = get_preset_values("base")
    source = hub.locate_model(base["encoder"], base["encoder_revision"])
    config = transformers.AutoConfig.from_pretrained(
        source, hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=64
    )
    directory = tmp_path_factory.mktemp("tiny-encoder")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(directory)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def base(_use_test_cache):
    """The bundled default model."""
    import emocue

    return emocue.load()
