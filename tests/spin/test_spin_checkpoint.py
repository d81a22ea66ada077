from pathlib import Path

import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from hscore_fast import ModelFileError
from hscore_fast.spin import Laplacian, Potential, Solver
from hscore_fast.spin.perceptron import perceptron

# Written by `build(beta=0.1, sampler=grid).train(20).save(...)` in release 0.1.0. Never write it again.
FIRST_FORMAT = Path(__file__).with_name("checkpoint_v1.npz")


def gaussian(generator):
    return torch.randn(16, 1, generator=generator)


def grid(_):
    return torch.linspace(-2, 2, 16)[:, None]


def build(seed=0, width=4, sampler=gaussian, **settings):
    network = nn.Sequential(perceptron((1, width, 2), seed), nn.BatchNorm1d(2))
    operator = -Laplacian() + Potential(lambda x: x[:, 0] ** 2)
    return Solver(network, operator, sampler, steps=40, learning_rate=0.01, random_state=seed, **settings)


@pytest.mark.parametrize("pause", [0, 3, 25])
@pytest.mark.parametrize("settings", [{}, {"beta": 0.1}, {"beta": 0.1, "ordered": False}])
def test_a_resumed_run_ends_on_the_same_bits(tmp_path, pause, settings):
    unbroken = build(**settings)
    if pause:
        unbroken.train(pause)
    unbroken.save(tmp_path / "run.npz")
    resumed = build(seed=1, **settings).restore(tmp_path / "run.npz")
    assert resumed.step == pause
    ours, theirs = (solver.train().modes(batches=1).state_dict() for solver in (resumed, unbroken))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


def test_the_first_format_still_resumes():
    resumed = build(seed=1, beta=0.1, sampler=grid).restore(FIRST_FORMAT)
    assert resumed.step == 20
    assert_allclose(resumed.train().modes(batches=1).eigenvalues, [1.802817, 3.884132], rtol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"), [({"beta": 0.5}, "0.5"), ({"width": 5}, "trained parameters")]
)
def test_another_solver_s_checkpoint_is_refused(tmp_path, changes, message):
    build().train(2).save(tmp_path / "run.npz")
    with pytest.raises(ModelFileError, match=f"{message}.*as they were"):
        build(**changes).restore(tmp_path / "run.npz")


def test_a_damaged_or_pickled_file_is_refused_and_changes_nothing(tmp_path):
    whole = FIRST_FORMAT.read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[: len(whole) // 2])
    torch.save({"step": 3}, tmp_path / "pickled.pt")
    solver = build(beta=0.1)
    before = solver.modes(batches=1).eigenvalues
    for name in ("cut.npz", "pickled.pt"):
        with pytest.raises(ModelFileError, match=name):
            solver.restore(tmp_path / name)
    assert solver.step == 0 and (solver.modes(batches=1).eigenvalues == before).all()
