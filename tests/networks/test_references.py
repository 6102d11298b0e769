"""The fast networks against plain versions of the papers' equations."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from emocue.core.labels import Labels
from emocue.networks.band import build_band
from emocue.networks.fused_propagation import BLOCK_ROWS, propagate_fused
from tests.networks.dense_graphsmile import DenseGraphSmile
from tests.networks.padded_tsgcl import PaddedTSGCL
from tests.networks.plain_baselines import PLAIN_NETWORKS
from tests.networks.samples import LABELS, WIDTHS, build_network, generate_batch

MODALITIES = [("text",), ("audio",), ("text", "visual"), ("audio", "visual"), tuple(WIDTHS)]
GRAPHSMILE = [
    {},
    {"skip": False},
    {"residual": False},
    {"residual_fc": False},
    {"past": 4, "future": 1},
    {"past": 0, "future": 2},
    {"past": 0, "future": 0},
    {"past": 17, "future": 17, "depth": 7},
    {"depth": 0},
    {"depth": 1},
    {"propagation_bias": True, "text_batch_norm": True},
    {"propagation_bias": True, "residual": False},
    {"propagation_bias": True, "residual_fc": False, "depth": 9},
    {"emotion_weight": 0.0},
    {"sentiment_weight": 0.0},
    {"shift_weight": 0.0},
    {"segment": 0},
    {"shift_features": "concatenation"},
    {"shift_features": "concatenation", "segment": 0},
]
TS_GCL = [
    {},
    {"skip": False},
    {"contrastive": False},
    {"two_stage": False},
    {"omega": 0.3, "kappa": 0.4, "zeta": 2.5},
    {"task": "sentiment", "emotion_weight": 0.0},
    {"depth": 0},
    {"hidden": 7},
]
LENGTHS = [9, 1, 41, 2, 18, 5]


def assert_equivalent(fast, reference_class, batch, targets):
    """Outputs, loss and every gradient."""
    widths = {name: WIDTHS[name] for name in fast.modalities}
    plain = reference_class(widths, LABELS, fast.settings)
    plain.load_state_dict(fast.state_dict())
    plain.heads.compatible = fast.heads.compatible
    results, has_input = [], batch.stack_presence(tuple(WIDTHS)).any(1)
    for network in (fast, plain):
        loss = network.loss(batch, targets)
        weights = dict(network.named_parameters())
        gradients = torch.autograd.grad(loss, weights.values(), materialize_grads=True)
        with torch.no_grad():
            results.append(
                [network.encode(batch)[has_input], loss, dict(zip(weights, gradients, strict=True))]
            )
    assert_close(*results, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("folded", [True, False])
@pytest.mark.parametrize("settings", GRAPHSMILE, ids=str)
def test_graphsmile_ablations_match_dense_reference(settings, folded):
    network = build_network("graphsmile", folded=folded, **settings)
    assert_equivalent(network, DenseGraphSmile, *generate_batch(LENGTHS, absent=0.3, padding=3))


@pytest.mark.parametrize("settings", GRAPHSMILE[:13], ids=str)
def test_fused_propagation_matches_dense_reference(settings):
    batch, targets = generate_batch([*LENGTHS, 4], absent=0.3)
    assert len(batch.position) % BLOCK_ROWS == 0
    assert_equivalent(build_network("graphsmile", **settings), DenseGraphSmile, batch, targets)


def test_fused_propagation_gradients_match_finite_differences_with_dropout():
    def run_propagation(x, edges, *parameters):
        torch.manual_seed(1)
        band = build_band(edges.exp(), torch.arange(8) // 5, past=1)
        return propagate_fused(x, band, 1, 0.4, parameters[:2], parameters[2:])

    torch.manual_seed(0)
    shapes = (1, 16, 2), (1, 2, 4), (1, 4, 2), (1, 4, 2), (1, 1, 2), (1, 1, 2)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(run_propagation, inputs)


@pytest.mark.parametrize("absent", [0.0, 0.5])
@pytest.mark.parametrize("modalities", MODALITIES, ids="+".join)
@pytest.mark.parametrize(
    ("name", "plain"), [("graphsmile", DenseGraphSmile), ("tsgcl", PaddedTSGCL)]
)
def test_modality_subsets_match_reference(name, plain, modalities, absent):
    network = build_network(name, modalities, shift_weight=0.2 * (name == "graphsmile"))
    assert_equivalent(network, plain, *generate_batch(LENGTHS, absent=absent))


@settings(max_examples=15)
@given(st.lists(st.integers(1, 40), max_size=4), st.integers(0, 20), st.integers(0, 20))
def test_graphsmile_matches_dense_reference_for_random_lengths(lengths, past, future):
    network = build_network("graphsmile", past=past, future=future, depth=2)
    assert_equivalent(network, DenseGraphSmile, *generate_batch([12, *lengths], absent=0.2))


@pytest.mark.parametrize("settings", GRAPHSMILE[:13], ids=str)
def test_fold_weights_preserves_predictions(settings):
    factored = build_network("graphsmile", folded=False, **settings).eval()
    batch, _ = generate_batch(LENGTHS, absent=0.3)
    before = factored(batch)
    folded = factored.for_inference()
    assert not folded.gsf.theta
    assert_close(folded(batch), before, rtol=1e-4, atol=1e-5)
    assert_close(factored(batch), before, rtol=0, atol=0)


@pytest.mark.parametrize("settings", TS_GCL, ids=str)
def test_tsgcl_ablations_match_padded_reference(settings):
    network = build_network("tsgcl", shift_weight=0.0, **settings)
    assert_equivalent(
        network, PaddedTSGCL, *generate_batch(LENGTHS, absent=0.3, padding=3, speakers=40)
    )


def test_two_stage_heads_allow_polarity_without_emotion():
    labels = Labels({**LABELS.polarities, "neutral": ("positive",)})
    network = build_network("tsgcl", labels=labels, shift_weight=0.0)
    assert_equivalent(network, PaddedTSGCL, *generate_batch(LENGTHS))


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("modalities", [("audio",), ("text", "visual"), tuple(WIDTHS)], ids=str)
@pytest.mark.parametrize("name", PLAIN_NETWORKS)
def test_baselines_match_plain_reference(name, modalities, skip):
    values = {"speaker_weights": {"audio": 0.5}, "perturbation_norm": 0.5, "shift_weight": 0.0}
    network = build_network(name, modalities, skip=skip, **values)
    inputs = generate_batch([9, 1, 2, 14, 5], absent=0.3, padding=3)
    assert_equivalent(network, PLAIN_NETWORKS[name], *inputs)
