import numpy as np
import pytest
import torch
import transformers

from emocue.core.errors import ModelError
from emocue.export import compilation
from emocue.export.encoder_weights import PretrainedWeights
from emocue.pipeline.model import Model
from tests import toys
from tests.export.samples import compute_probabilities, generate_conversation, train_small_model


@pytest.mark.parametrize(
    ("model_type", "dtype", "options"),
    [("bert", torch.bfloat16, {}), ("modernbert", torch.float32, {"local_attention": 16})],
)
def test_other_architectures_compile_from_sharded_weights(
    tiny_encoder, tmp_path, model_type, dtype, options
):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_encoder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=50_400, intermediate_size=64, **sizes, **options
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        encoder = transformers.AutoModelForMaskedLM.from_config(config).to(dtype)
    encoder.save_pretrained(tmp_path, max_shard_size="1MB")
    tokenizer.save_pretrained(tmp_path)
    model = train_small_model(toys.build_corpus(), encoder=str(tmp_path), network="linear")
    int8, conversations = Model(model.checkpoint, "onnx"), [generate_conversation(70)]
    got = compute_probabilities(int8, conversations)
    expected = compute_probabilities(Model(model.checkpoint, "torch"), conversations)
    assert int8.runtime.manifest.encoder.int8_products >= 8
    assert (int8.runtime.directory / "encoder.onnx").stat().st_size < 200_000
    assert np.abs(got - expected).max() < 0.1 * expected.std(0).mean()


def test_layers_are_refined_or_stay_in_fp32_when_int8_is_inaccurate(onnx_model, monkeypatch):
    calibrate_graph = compilation.calibrate_graph

    def miscalibrate_last_group(model, feeds):
        *accurate, (name, last) = calibrate_graph(model, feeds).items()
        return dict(accurate) | {name: last._replace(center=last.center + np.float32(4096))}

    monkeypatch.setattr(compilation, "calibrate_graph", miscalibrate_last_group)
    encoder = compilation.compile_outline(onnx_model.checkpoint, lambda _: None).index.encoder
    assert encoder.int8_products == encoder.refined_products > 0
    assert encoder.fp32_products == 12 - encoder.int8_products > 0
    assert encoder.error <= compilation.MAX_FEATURE_ERROR


@pytest.mark.parametrize("size", [20, 100_000])
def test_truncated_pretrained_weights_are_reported(tiny_encoder, tmp_path, size):
    data = (tiny_encoder / "model.safetensors").read_bytes()
    (tmp_path / "model.safetensors").write_bytes(data[:size])
    with pytest.raises(ModelError, match="truncated or corrupt"):
        PretrainedWeights(tmp_path).read_tensor("embeddings.word_embeddings.weight")
