import pytest


@pytest.fixture(autouse=True)
def _use_torch_runtime(monkeypatch):
    """These models predict once or twice, so compiling ONNX graphs would cost more time."""
    monkeypatch.setenv("EMOCUE_RUNTIME", "torch")


@pytest.fixture
def small_settings():
    return {"hidden": 16, "depth": 2, "epochs": 3}


@pytest.fixture
def encoder_settings(small_settings, tiny_encoder):
    return small_settings | {"encoder": str(tiny_encoder), "lora_rank": 4}
