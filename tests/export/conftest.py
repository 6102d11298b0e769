import pytest

import emocue
from tests import toys
from tests.export.samples import train_small_model


@pytest.fixture(scope="session")
def model_directory(tiny_encoder, tmp_path_factory):
    """The directory of a small tuned model, with its outline."""
    directory = tmp_path_factory.mktemp("graphs") / "model"
    train_small_model(toys.build_corpus(), encoder=str(tiny_encoder)).save(directory)
    return directory


@pytest.fixture(scope="session")
def onnx_model(model_directory):
    """That model, with its graphs in the cache."""
    model = emocue.load(model_directory, runtime="onnx")
    model.warm()
    return model
