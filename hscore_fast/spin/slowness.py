"""Slow feature analysis as SpIN: the graph Laplacian on consecutive rows."""

import copy
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hscore_fast.errors import InputError
from hscore_fast.spin.operators import GraphLaplacian
from hscore_fast.spin.sampling import Batch, Sampler
from hscore_fast.spin.solver import Solver

Starts = NDArray[np.intp]

_BLOCKS, _BLOCKS_PER_HELD_OUT = 40, 5
_CHECKS = 20
_MOST_JUDGED = 4096
_HELD_OUT_PER_FEATURE = 8


class _WithConstant(nn.Module):
    """The constant is the slowest function of all. As output 0, it makes every later mode zero-mean."""

    def __init__(self, network: nn.Module, n_features: int) -> None:
        super().__init__()
        self.network, self.n_features = network, n_features

    def forward(self, rows: Tensor) -> Tensor:
        try:
            values = self.network(rows)
        except RuntimeError as error:
            raise InputError(
                f"The network must take rows of {rows.shape[1]} inputs, but failed on them: {error}"
            ) from error
        if getattr(values, "shape", None) != (len(rows), self.n_features):
            found = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
            raise InputError(
                f"The network must return (rows, n_features) = (rows, {self.n_features}), not {found}."
            )
        return nn.functional.pad(values, (1, 0), value=1.0)


def _pair_sampler(rows: Tensor, starts: Starts, size: int) -> Sampler:
    firsts = torch.from_numpy(starts)

    def sample(generator: torch.Generator) -> Batch:
        chosen = (
            firsts
            if len(firsts) <= size
            else firsts[torch.randint(len(firsts), (size,), generator=generator)]
        )
        return Batch(rows[chosen], neighbours=rows[chosen + 1])

    return sample


def _count_distinct(inputs: NDArray[np.float32], rows: Iterable[int], most: int) -> int:
    distinct = set()
    for row in rows:
        # Adding zero turns -0.0 into 0.0.
        distinct.add((inputs[row] + 0.0).tobytes())
        if len(distinct) == most:
            break
    return len(distinct)


def split_pairs(inputs: NDArray[np.float32], starts: Starts, n_features: int) -> tuple[Starts, Starts]:
    """The pairs to train on, and one block of time in five to judge by, if the series can spare them."""
    if (distinct := _count_distinct(inputs, range(len(inputs)), n_features + 1)) <= n_features:
        raise InputError(
            f"The series has too few distinct rows ({distinct}): n_features={n_features} needs "
            f"{n_features + 1}. Ask for fewer, or pass a series that varies more."
        )
    blocks = np.arange(len(starts)) * _BLOCKS // len(starts)
    held_out = blocks % _BLOCKS_PER_HELD_OUT == _BLOCKS_PER_HELD_OUT // 2
    if (
        held_out.sum() < _HELD_OUT_PER_FEATURE * n_features
        or _count_distinct(inputs, starts[~held_out], n_features + 1) <= n_features
    ):
        held_out[:] = False
    return starts[~held_out], starts[held_out]


def train_slow(
    network: nn.Module,
    inputs: NDArray[np.float32],
    starts: Starts,
    held_out: Starts,
    n_features: int,
    *,
    steps: int,
    batch_size: int,
    learning_rate: float,
    seed: int,
) -> None:
    """Train ``network`` in place to change slowly from each row of ``starts`` to the row after it.

    A network can make any short series look slow by learning it by heart. So the weights that are kept are
    those that are slowest on ``held_out``. That figure is noisy, so its gap to the training figure is added.
    """
    rows = torch.from_numpy(inputs)
    solver = Solver(
        _WithConstant(network, n_features),
        GraphLaplacian(),
        _pair_sampler(rows, starts, batch_size),
        steps=steps,
        learning_rate=learning_rate,
        random_state=seed,
    )
    judges = [_pair_sampler(rows, part, _MOST_JUDGED) for part in (starts, held_out)]
    best, least = None, np.inf

    def check(done: int, total: int) -> None:
        nonlocal best, least
        if (total - done) % max(total // _CHECKS, 1):
            return
        try:
            seen, unseen = (solver.modes(judge, batches=1).eigenvalues.sum() for judge in judges)
        except InputError:
            # The held-out rows may miss a rare state, and then cannot judge.
            return
        if (slowness := unseen + abs(unseen - seen)) < least:
            best, least = copy.deepcopy(network.state_dict()), slowness

    solver.train(progress=check if len(held_out) else None)
    if best is not None:
        network.load_state_dict(best)
