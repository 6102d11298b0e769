import pytest
import torch

from emocue.core.errors import ModelError
from emocue.core.settings import Settings
from emocue.infra import hub
from emocue.torch_backend.text_encoder import TextEncoder

TEXTS = ["Hello there.", "Go away, " * 20, "No."]


def test_padding_beside_longer_windows_changes_nothing(tiny_encoder):
    encoder = TextEncoder(tiny_encoder, Settings(tune=False, encoder_context=False))
    windows = encoder.windower(TEXTS, [0, 1, 0])
    together = encoder(windows, 3)
    apart = sum(encoder([window], 3) for window in windows)
    torch.testing.assert_close(together, apart, atol=1e-5, rtol=0)


def test_merging_the_adapter_keeps_the_features(tiny_encoder):
    encoder = TextEncoder(tiny_encoder, Settings(lora_layers=1))
    windows = encoder.windower(TEXTS, [0, 1, 0])
    untuned = encoder(windows, 3)
    tuned = {name: p for name, p in encoder.named_parameters() if p.requires_grad}
    assert all("layer.1." in name and "lora_" in name for name in tuned)
    for parameter in tuned.values():
        torch.nn.init.normal_(parameter, std=0.2)
    before = encoder(windows, 3)
    encoder.merge_adapter()
    torch.testing.assert_close(encoder(windows, 3), before, atol=1e-4, rtol=0)
    assert not torch.allclose(before, untuned, atol=1e-2)


def test_bert_encoder_embeds_similar_sentences_closer():
    directory = hub.locate_model("sentence-transformers/all-MiniLM-L6-v2")
    encoder = TextEncoder(directory, Settings(tune=False, encoder_context=False))
    texts = ["I am so glad.", "This makes me happy.", "The bus leaves at six."]
    glad, happy, bus = encoder(encoder.windower(texts, [0, 0, 0]), 3)
    assert torch.cosine_similarity(glad, happy, 0) > torch.cosine_similarity(glad, bus, 0) + 0.2


def test_invalid_encoder_directory_is_rejected(tmp_path):
    with pytest.raises(ModelError, match="is not a text encoder"):
        TextEncoder(tmp_path, Settings())
