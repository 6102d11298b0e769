"""What holds for every network, whatever its weights."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from emocue.core.labels import Labels
from emocue.core.settings import Settings
from emocue.networks.batch import IGNORE, Targets
from emocue.networks.dropout import apply_dropout
from emocue.networks.packing import PackedWindows
from emocue.networks.projections import TextBatchNorm
from emocue.networks.tsgcl import compute_mmd_loss
from tests.networks.samples import (
    LABELS,
    NETWORKS,
    WINDOWED_NETWORKS,
    build_network,
    generate_batch,
    slice_batch,
)


def assert_same_outputs(actual, rows, expected):
    """The first row's shift refers to a row of another conversation."""
    for name in ("emotion", "sentiment", "embedding"):
        assert_close(getattr(actual, name)[rows], getattr(expected, name), rtol=1e-4, atol=1e-5)
    assert_close(actual.shift[rows][1:], expected.shift[1:], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", NETWORKS)
@settings(max_examples=5)
@given(lengths=st.lists(st.integers(1, 40), min_size=2, max_size=6), padding=st.integers(0, 5))
@torch.no_grad()
def test_prediction_is_independent_of_batch(name, lengths, padding):
    network = build_network(name, window=16).eval()
    batch, _ = generate_batch(lengths, absent=0.3, padding=padding)
    together, start = network(batch), 0
    for length in lengths:
        alone = network(slice_batch(batch, start, start + length))
        assert_same_outputs(together, slice(start, start + length), alone)
        start += length


@pytest.mark.parametrize("name", NETWORKS)
def test_inference_kernels_match_training_kernels(name):
    network, (batch, _) = build_network(name).eval(), generate_batch([9, 30, 1], absent=0.3)
    with torch.no_grad():
        fast = network(batch)
    assert_close(fast.embedding, network.encode(batch), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", NETWORKS)
def test_contextual_networks_use_context_with_text_only(name):
    network, (batch, _) = build_network(name).eval(), generate_batch([5], absent=1.0)
    before = network.encode(batch)[2]
    batch.features["text"][1] += 1
    assert torch.equal(network.encode(batch)[2], before) == (name in ("utterance", "linear"))


def test_graphsmile_output_depends_only_on_rows_within_reach():
    network, (batch, _) = (
        build_network("graphsmile", depth=1, past=3, future=3),
        generate_batch([41]),
    )
    near = slice_batch(batch, 20 - network.reach, 21 + network.reach)
    assert_close(network.encode(near)[network.reach], network.encode(batch)[20])


@pytest.mark.parametrize("name", WINDOWED_NETWORKS)
def test_long_conversation_uses_half_overlapping_windows(name):
    network, (batch, _) = build_network(name, window=16).eval(), generate_batch([37], absent=0.3)
    whole = network.encode(batch)
    for start, first, last in [(0, 0, 12), (8, 12, 20), (16, 20, 28), (24, 28, 37)]:
        window = network.encode(slice_batch(batch, start, min(start + 16, 37)))
        assert_close(whole[first:last], window[first - start : last - start])


@given(st.lists(st.integers(1, 200), min_size=1, max_size=12), st.integers(4, 64))
def test_packed_windows_round_trip_in_linear_space(lengths, size):
    windows = PackedWindows.from_batch(generate_batch(lengths)[0], size)
    rows = torch.arange(sum(lengths))
    assert torch.equal(windows.unpack_rows(windows.pack_rows(rows)), rows)
    assert not windows.unpack_rows(windows.padding).any()
    assert windows.row.numel() <= 6 * len(rows) + size + 8


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("case", ["single row", "no labels", "one class", "identical", "zero"])
def test_degenerate_batches_have_finite_gradients(name, bf16, case):
    network = build_network(name, dropout=0.3)
    batch, targets = generate_batch([1] if case == "single row" else [6, 1], absent=0.3, padding=2)
    if case in ("no labels", "one class"):
        label = torch.full_like(targets.emotion, IGNORE if case == "no labels" else 0)
        targets = Targets(label, label, (label[:, None] == torch.arange(5)).float())
    if case in ("identical", "zero"):
        network.eval()
        for values in batch.features.values():
            values.fill_(case == "identical")
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        loss = network.loss(batch, targets)
    loss.backward()
    assert loss.isfinite()
    for key, parameter in network.named_parameters():
        assert parameter.grad is not None, key
        assert parameter.grad.isfinite().all(), key


@pytest.mark.parametrize("name", NETWORKS)
def test_every_parameter_has_nonzero_gradient(name):
    network = build_network(name, propagation_bias=True, text_batch_norm=True)
    network.loss(*generate_batch([12, 7, 3], absent=0.2, padding=2)).backward()
    assert [k for k, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []


@pytest.mark.parametrize("name", NETWORKS)
def test_only_structural_settings_affect_parameter_shapes(name):
    def get_shapes(**values):
        return {
            key: tensor.shape for key, tensor in build_network(name, **values).state_dict().items()
        }

    defaults = Settings()
    others = defaults.model_dump(exclude=set(defaults.get_structural_values()))
    changed = {
        k: not v if type(v) is bool else v * 2 for k, v in others.items() if type(v) in (bool, int)
    }
    assert {"segment", "contrastive"} <= changed.keys()
    assert get_shapes(**changed) == get_shapes()


def test_text_batch_norm_matches_torch_on_rows_with_text():
    (batch, _), norm = generate_batch([20, 9], absent=0.4, padding=3), TextBatchNorm(7)
    present, reference = batch.present["text"], torch.nn.BatchNorm1d(7)
    expected = reference(batch.features["text"][present])
    assert_close(norm(batch).features["text"][present], expected)
    assert_close(norm.running_mean, reference.running_mean)


def test_focal_loss_scales_by_error_probability():
    (batch, targets), values = generate_batch([9]), {"sentiment_weight": 0, "shift_weight": 0}
    network, labelled = build_network("linear", focal_gamma=2, **values), targets.emotion != IGNORE
    p = network(batch).emotion[labelled, targets.emotion[labelled]]
    assert_close(network.loss(batch, targets), -((1 - p) ** 2 * p.log()).mean())


def test_lstm_reset_weights_have_zero_gradient():
    network = build_network("bclstm")
    network.loss(*generate_batch([12, 3, 4, 2])).backward()
    for name, weight in network.lstm.named_parameters():
        if "weight_ih" in name:
            assert weight.grad[:, :-1].any()
            assert not weight.grad[:, -1].any()


def test_two_stage_emotions_sum_to_polarity():
    labels = Labels({**LABELS.polarities, "surprise": ("positive",)})
    network = build_network("tsgcl", labels=labels)
    output = network(generate_batch([20])[0])
    assert_close(output.emotion @ network.heads.compatible, output.sentiment)


def test_mmd_loss_is_lowest_for_separated_classes():
    member = torch.eye(2, dtype=torch.bool)[[0, 0, 1, 1]]
    apart, scattered, alike = (
        compute_mmd_loss(torch.eye(4)[rows], member)
        for rows in ([0, 0, 1, 1], [0, 1, 2, 3], [0, 0, 0, 0])
    )
    assert apart < scattered < alike


def test_dropout_has_expected_rate_and_mean():
    torch.manual_seed(0)
    dropped = apply_dropout(torch.ones(301, 333), 0.3)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
