"""The float network: its quick forms against the plain ones, and against the integer runtime."""

import numpy as np
import pytest
import snntorch
import torch
from torch.nn import functional

from neuro_perception import InputError
from neuro_perception.events.gestures.focus import CROP_SHAPE
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.fused import SparseFrames, sparse_convolution
from neuro_perception.training.spiking.network import LayerPlan, SpikingNetwork, default_plan
from neuro_perception.training.spiking.neurons import lif_step
from neuro_perception.training.spiking.objective import final_loss, streaming_loss

CLIPS, STEPS, VOXELS = 2, 12, int(np.prod(CROP_SHAPE))


def frames():
    rng = np.random.default_rng(0)
    voxels = np.sort(rng.choice(CLIPS * STEPS * VOXELS, 6000, replace=False)).astype(np.int32)
    counts = rng.integers(1, 4, len(voxels)).astype(np.float32)
    return SparseFrames(CLIPS, STEPS, CROP_SHAPE, voxels // VOXELS, voxels % VOXELS, counts)


def network_of(**settings):
    torch.manual_seed(0)
    config = SpikingConfig(**settings)
    network = SpikingNetwork(default_plan(config), ("none", "a", "b"), config.surrogate)
    network.calibrate(frames())
    return network


def test_the_neuron_spikes_as_snntorchs_does():
    currents = torch.rand(60, 50, generator=torch.Generator().manual_seed(0)) - 0.2
    theirs, ours = snntorch.Leaky(0.8, reset_mechanism="zero"), torch.zeros(50)
    held, total = torch.zeros(50), 0
    for current in currents:
        expected, held = theirs(current, held)
        spikes, ours = lif_step(current, ours, torch.tensor(0.8))
        assert spikes.tolist() == expected.tolist()
        total += spikes.sum()
    assert total > 100


@pytest.mark.parametrize(
    ("surrogate", "slopes"), [("arctan", [1, 0.092, 0.0247]), ("sigmoid", [0.5, 0.21, 0.0353])]
)
def test_surrogate_gradients(surrogate, slopes):
    current = torch.tensor([1.0, 0.0, 3.0], requires_grad=True)
    lif_step(current, torch.zeros(3), torch.tensor(0.5), surrogate)[0].sum().backward()
    assert current.grad.tolist() == pytest.approx(slopes, abs=1e-3)


def test_the_sparse_convolution_and_its_gradient_equal_torchs():
    weights, given = torch.randn(6, 4, 4, CROP_SHAPE[2], requires_grad=True), frames()
    dense = given.dense().flatten(0, 1).permute(0, 3, 1, 2)
    expected = functional.conv2d(dense, weights.permute(0, 3, 1, 2), stride=2, padding=1)
    found = sparse_convolution(given, weights, 2, 1).flatten(0, 1).permute(0, 3, 1, 2)
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(maps.sin().sum(), weights) for maps in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-3)


def test_the_fused_layers_give_the_plain_ones_spikes_and_gradients():
    network, results = network_of(), []
    start = network(frames(), network.rest(CLIPS))[2]
    for is_fused in (True, False):
        for layer in network.layers:
            layer.is_fused = is_fused
        logits, rates, _ = network(frames(), start)
        learnt = [p for p in network.parameters() if p.requires_grad]
        results.append(
            [logits, rates, *torch.autograd.grad(logits.sin().sum() + rates.sum(), learnt)]
        )
    assert results[0][1].min() > 0.005
    for fused, plain in zip(*results, strict=True):
        torch.testing.assert_close(
            fused, plain, atol=1e-4 * float(plain.detach().abs().max()), rtol=1e-3
        )


@pytest.mark.parametrize(
    ("bits", "settings"),
    [(8, {}), (4, {}), (8, {"separable": True, "reset": "subtract", "surrogate": "sigmoid"})],
)
def test_the_integer_graph_fires_as_the_rounded_network_does(bits, settings):
    network, given = network_of(**settings), frames()
    network.bits, graph = bits, network.export(bits)
    assert max(np.abs(op.weights).max() for op in graph.operations) == 2 ** (bits - 1) - 1
    session, sums = SpikingSession(graph, Processor()), []
    for frame in range(CLIPS * STEPS):
        if frame % STEPS == 0:
            session.reset()
        at = given.frames == frame
        sums.append(
            session.step((given.indices[at].astype("u4"), given.counts[at].astype("u1"))) * 1
        )
    for each in (network, SpikingNetwork.of(graph)):
        logits, rates, _ = each(given, each.rest(CLIPS))
        fired = session.fired() / np.prod(graph.neurons, axis=1) / (CLIPS * STEPS)
        np.testing.assert_allclose(fired, rates.detach(), rtol=0.05)
        # The leak's rounding moves some spikes by a step, so whole clips are compared.
        whole = np.reshape(sums, logits.shape).mean(axis=1), logits.detach().numpy().mean(axis=1)
        assert np.corrcoef(np.ravel(whole[0]), np.ravel(whole[1]))[0, 1] > 0.95


def test_the_early_losses_prefer_an_early_answer():
    early, late = torch.zeros(2, 1, 30, 2)
    early[:, :15, 1] = late[:, 15:, 1] = 6
    one, due = torch.tensor([1]), torch.tensor([False, True]).expand(1, 30, 2)
    assert final_loss(early, one, False) == pytest.approx(final_loss(late, one, False))
    assert final_loss(early, one, True) < final_loss(late, one, True) - 0.05
    assert streaming_loss(late, due, due, True) > streaming_loss(late, due, due, False) + 0.1
    assert streaming_loss(late, ~due, due & False, True) > 3  # There it is a false gesture.


def test_a_depthwise_first_layer_takes_sparse_input_as_it_takes_dense():
    plan = LayerPlan("first", CROP_SHAPE[2], 3, padding=1, depthwise=True)
    network = SpikingNetwork(
        [plan, default_plan(SpikingConfig(), 32)[-1]._replace(kernel=CROP_SHAPE[0])],
        ("a", "b"),
        "arctan",
    )
    layer, state = network.layers[0], network.rest(CLIPS)[0]
    sparse, dense = (layer(each, state, None)[1][0] for each in (frames(), frames().dense()))
    assert dense.any() and torch.equal(sparse, dense)


def test_a_bias_that_training_would_ignore_is_refused():
    network = network_of()
    network.layers[0].synapses.bias.data += 0.1
    with pytest.raises(InputError, match="conv1 is a convolution with a bias"):
        SpikingNetwork.of(network.export(8))


def test_a_widened_network_answers_as_before():
    torch.manual_seed(0)
    narrow = SpikingNetwork(
        default_plan(SpikingConfig(), 32, (16, 16, 16)), ("none", "a"), "arctan"
    )
    narrow.calibrate(frames())
    wide = narrow.widened(default_plan(SpikingConfig(), 48, (24, 32, 24)))
    (before, *_), (after, rates, _) = (each(frames(), each.rest(CLIPS)) for each in (narrow, wide))
    assert [layer.plan.channels for layer in wide.layers] == [24, 32, 24, 48]
    assert torch.allclose(before, after, atol=1e-5) and before.std() > 0 and rates.min() > 0
