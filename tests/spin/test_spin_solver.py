"""The solver against exact answers, and what it does when training goes wrong."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from hscore_fast import InputError
from hscore_fast.spin import Batch, GraphLaplacian, Kernel, Laplacian, Potential, Solver
from hscore_fast.spin.perceptron import perceptron

SPECTRUM = np.array([-6.0, -4.0, -2.0, -0.5, 0.5, 1.0, 3.0, 5.0])
VECTORS = np.linalg.qr(np.random.default_rng(0).standard_normal((8, 8)))[0]
MATRIX = torch.tensor(VECTORS * SPECTRUM @ VECTORS.T)
AS_KERNEL = 8 * Kernel(lambda rows, columns: MATRIX[rows][:, columns])
SQUARE = Potential(lambda x: x[:, 0] ** 2)


def table(modes=3):
    weights = 0.3 * torch.randn(8, modes, generator=torch.Generator().manual_seed(0))
    return nn.Embedding.from_pretrained(weights, freeze=False)


def every_row(_):
    return torch.arange(8)


def some_rows(count):
    return lambda generator: torch.randint(8, (count,), generator=generator)


def gaussian(generator):
    return torch.randn(32, 2, generator=generator)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("which", ["smallest", "largest"])
def test_a_symmetric_matrix_gives_the_pairs_of_eigh_in_order(which, ordered):
    solver = Solver(
        table(), AS_KERNEL, every_row, which=which, ordered=ordered, steps=300, learning_rate=0.05
    )
    modes = solver.train().modes(batches=1)
    values, vectors = np.linalg.eigh(MATRIX.numpy())
    wanted = [0, 1, 2] if which == "smallest" else [7, 6, 5]
    assert_allclose(modes.eigenvalues, values[wanted], rtol=1e-4)
    assert_allclose(
        np.abs(modes(torch.arange(8)).numpy().T @ vectors[:, wanted]) / 8**0.5, np.eye(3), atol=0.01
    )


class Bound(nn.Module):
    def __init__(self):
        super().__init__()
        self.shape = perceptron((1, 32, 3), 0)

    def forward(self, x):
        return self.shape(x) / torch.cosh(x) ** 2


def weighted_line(generator, count=96):
    """Stratified normal points, weighted back to the uniform measure."""
    shift = torch.rand(1, generator=generator, dtype=torch.float64)
    x = 2 * torch.special.ndtri((torch.arange(count) + shift) / count)
    return Batch(x[:, None], weights=torch.exp(x**2 / 8))


@pytest.mark.parametrize("form", ["weak", "exact", "finite"])
def test_the_oscillator_gives_its_energies_and_hermite_functions(form):
    solver = Solver(Bound(), -Laplacian(form) + SQUARE, weighted_line, steps=400, learning_rate=0.03)
    grid = torch.linspace(-7, 7, 1001)[:, None]
    modes = solver.train().modes(lambda _: grid, batches=1)
    assert_allclose(modes.eigenvalues, [1, 3, 5], rtol=0.02)
    exact = torch.cat([grid**0, grid, 2 * grid**2 - 1], 1) * torch.exp(-(grid**2) / 2)
    assert torch.cosine_similarity(modes(grid), exact, dim=0).abs().min() > 0.995


def test_small_batches_are_biased_without_the_moving_averages():
    def error(beta):
        solver = Solver(table(), AS_KERNEL, some_rows(4), beta=beta, steps=1500, learning_rate=0.004)
        return np.abs(solver.train().modes(every_row, batches=1).eigenvalues / SPECTRUM[:3] - 1).max()

    with pytest.warns(RuntimeWarning, match="singular"):
        assert error(1.0) > 0.1
    assert error(0.01) < 0.03


def test_a_batch_smaller_than_the_modes_needs_the_averages():
    with pytest.raises(InputError, match=r"2 points cannot tell 3 modes apart.*beta=0.01"):
        Solver(table(), AS_KERNEL, some_rows(1)).train()
    potential = Potential(lambda rows: rows + 1.0)
    solver = Solver(
        table(), potential, some_rows(2), beta=0.01, steps=1500, learning_rate=0.005, which="largest"
    )
    assert_allclose(solver.train().modes(every_row, batches=1).eigenvalues, [8, 7, 6], rtol=0.1)


@pytest.mark.parametrize("beta", [1.0, 0.5])
def test_a_stray_non_finite_batch_is_skipped_and_poisons_nothing(beta):
    calls = iter(range(10**6))
    stray = Potential(lambda rows: torch.full((8,), torch.nan if next(calls) in (0, 7, 8) else 0.0))
    solver = Solver(table(), AS_KERNEL + stray, every_row, steps=400, learning_rate=0.02, beta=beta)
    with pytest.warns(RuntimeWarning, match="3 of 400 steps were skipped.*not finite"):
        solver.train()
    assert_allclose(solver.modes(batches=1).eigenvalues, SPECTRUM[:3], rtol=0.01)


def with_a_dead_output():
    layer = nn.Linear(2, 2, bias=False)
    layer.weight = nn.Parameter(torch.tensor([[1.0, 2.0], [0.0, 0.0]]))
    return layer


class InfiniteSlope(nn.Linear):
    def forward(self, x):
        return super().forward(x) + (self.bias - self.bias.detach()).sqrt()


@pytest.mark.parametrize("beta", [1.0, 0.1])
@pytest.mark.parametrize(
    ("network", "operator", "message"),
    [
        (with_a_dead_output(), SQUARE, "singular: output 1.*fewer modes"),
        (nn.Linear(2, 2), Potential(lambda x: x[:, 0] / 0), "not finite.*sampler"),
        (InfiniteSlope(2, 2), SQUARE, "not finite"),
    ],
)
def test_a_lasting_failure_says_what_to_change_and_leaves_the_weights(network, operator, message, beta):
    before = network.weight.clone()
    with pytest.raises(InputError, match=message):
        Solver(network, operator, gaussian, beta=beta).train()
    assert torch.equal(network.weight, before)


def test_rounding_is_never_read_out_as_a_mode():
    for seed in range(100):
        with pytest.raises(InputError, match="singular: output 3"):
            Solver(perceptron((2, 4), seed), SQUARE, gaussian).modes(batches=1)


def test_training_leaves_global_state_and_earlier_modes_alone():
    def built():
        return nn.Sequential(perceptron((2, 8, 2), 0), nn.Dropout(0.5))

    network, twin, points = built(), built(), torch.ones(3, 2)
    state = torch.get_rng_state()
    solver = Solver(network, SQUARE, gaussian, steps=20)
    early = solver.train(10).modes(batches=2)
    before = early(points)
    with torch.no_grad():
        final = solver.train().modes(batches=2)
    assert torch.equal(early(points), before) and not torch.equal(final(points), before)
    assert torch.equal(
        Solver(twin, SQUARE, gaussian, steps=20).train().modes(batches=2)(points), final(points)
    )
    assert network.training and torch.equal(torch.get_rng_state(), state)


def test_modes_can_be_read_without_gradients():
    solver = Solver(perceptron((2, 8, 2), 0), -Laplacian(), gaussian)
    with torch.no_grad():
        quiet = solver.modes(batches=1)
    assert_allclose(quiet.eigenvalues, solver.modes(batches=1).eigenvalues)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": nn.Tanh()}, "parameters to train"),
        ({"network": nn.Linear(2, 2).half()}, "float32 or float64"),
        ({"network": nn.Sequential(nn.Linear(2, 1), nn.Flatten(0))}, r"\(32, modes\)"),
        (
            {"network": nn.Sequential(perceptron((2, 2), 0), nn.ReLU()), "operator": Laplacian("exact")},
            "smooth",
        ),
        ({"operator": torch.cdist}, "Wrap a function"),
        ({"operator": Kernel(lambda x, y: x[:, :1] - 2 * y[:, 0])}, "not symmetric"),
        ({"operator": Kernel(lambda x, y: (x * y).sum(1))}, r"shape \(32, 32\)"),
        ({"operator": Potential(lambda x: x)}, r"shape \(32,\)"),
        ({"operator": GraphLaplacian()}, "neighbours"),
        ({"network": table(), "operator": Laplacian(), "sampler": every_row}, "real points"),
        ({"sampler": lambda _: np.ones((4, 2))}, "tensor"),
        ({"sampler": lambda _: torch.ones(0, 2)}, "no points"),
        ({"sampler": lambda g: Batch(gaussian(g), torch.ones(32, 1))}, "weights"),
        ({"sampler": lambda g: Batch(gaussian(g), -torch.ones(32))}, "negative"),
        ({"which": "top"}, "which"),
        ({"beta": 0}, "beta"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"steps": 0}, "steps"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        Solver(**{"network": nn.Linear(2, 2), "operator": SQUARE, "sampler": gaussian, **changes}).train(1)
