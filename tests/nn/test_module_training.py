import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import Dropout, Embedding, Linear, Sequential

import hscore_fast as hf

CORRELATIONS = np.array([0.9, 0.6, 0.3])


@pytest.fixture(autouse=True)
def seeded_weights():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture
def gaussian(rng):
    x = rng.standard_normal((4000, 3))
    return x, x * CORRELATIONS + np.sqrt(1 - CORRELATIONS**2) * rng.standard_normal(x.shape)


def test_training_reaches_the_closed_form_optimum(gaussian):
    x, y = gaussian
    whitened = [np.linalg.qr(side - side.mean(axis=0))[0] for side in gaussian]
    canonical = np.linalg.svd(whitened[0].T @ whitened[1], compute_uv=False)
    f, g = Linear(3, 2), Linear(3, 2)
    scores = hf.nn.train(f, g, x, y, epochs=300, batch_size=4000, learning_rate=0.03, random_state=0)
    assert scores[-1] == pytest.approx((canonical[:2] ** 2).sum() / 2, abs=1e-4)


def test_nested_embeddings_are_the_singular_functions_of_a_table(rng):
    counts = rng.integers(1, 12, (5, 4)) ** 2
    x, y = np.divmod(np.repeat(np.arange(20), counts.ravel()), 4)
    values = np.linalg.svd(counts / np.sqrt(np.outer(counts.sum(1), counts.sum(0))), compute_uv=False)[1:3]
    f, g = Embedding(5, 2), Embedding(4, 2)
    hf.nn.train(f, g, x, y, nested=True, epochs=500, batch_size=len(x), learning_rate=0.05, random_state=0)
    cross = f(torch.tensor(x)).T @ g(torch.tensor(y)) / len(x)
    assert_allclose(cross.detach(), np.diag(values**2), atol=2e-3)


def test_the_seed_fixes_dropout_and_leaves_the_global_generator_alone(gaussian):
    pair = Sequential(Linear(3, 8), Dropout(), Linear(8, 2)), Linear(3, 2)
    runs, calls = [], []
    for seed in (1, 1, 2):
        torch.rand(1)
        before = torch.get_rng_state()
        f, g = copy.deepcopy(pair)
        runs.append(
            hf.nn.train(f, g, *gaussian, epochs=2, random_state=seed, progress=lambda *at: calls.append(at))
        )
        assert torch.equal(before, torch.get_rng_state())
        assert not f.training
    assert_array_equal(runs[0], runs[1])
    assert not np.array_equal(runs[0], runs[2])
    assert calls == [(1, 2), (2, 2)] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"device": "abacus"}, "device 'abacus'"),
        ({"x": np.full((9, 3), np.nan)}, "x is NaN.*row 0"),
        ({"y": np.ones((8, 3))}, "9 rows and y has 8"),
        ({"x": np.full((9, 3), 1e30)}, "diverged in epoch 1"),
        ({"g": Linear(3, 5)}, "one shape"),
        ({"f": len}, "torch modules"),
        ({"f": Dropout(), "g": Dropout()}, "parameter to train"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"batch_size": 1}, "batch_size"),
    ],
)
def test_mistakes_are_named(change, message):
    arguments = {"f": Linear(3, 2), "g": Linear(3, 2), "x": np.ones((9, 3)), "y": np.ones((9, 3))}
    with pytest.raises(hf.InputError, match=message):
        hf.nn.train(**arguments | change)


@pytest.mark.parametrize(("activation", "leak_rate", "states"), [("relu", 1, "last"), ("tanh", 0.4, "all")])
def test_the_reservoir_layer_agrees_with_the_kernel(activation, leak_rate, states, rng):
    reservoir = hf.Reservoir(3, 20, activation=activation, leak_rate=leak_rate, random_state=0)
    sequences = rng.standard_normal((5, 7, 3)).astype(np.float32)
    layer = hf.nn.ReservoirLayer(reservoir, states=states)
    assert_allclose(layer(torch.tensor(sequences)), reservoir.run(sequences, states=states), atol=1e-5)


def test_training_passes_through_the_reservoir_layer_and_leaves_it_frozen(rng):
    reservoir = hf.Reservoir(2, 16, random_state=0)
    f = Sequential(Linear(3, 2), hf.nn.ReservoirLayer(reservoir), Linear(16, 1))
    before = f[0].weight.detach().clone()
    x = rng.standard_normal((512, 4, 3))
    scores = hf.nn.train(f, Linear(1, 1), x, x[:, -1, :1], epochs=30, learning_rate=0.02, random_state=0)
    assert scores[-1] > 0.45
    assert not torch.equal(f[0].weight, before)
    assert_allclose(f[1].recurrent_weights, reservoir.recurrent_weights, atol=1e-7)
