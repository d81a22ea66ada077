"""Symmetric operators. Each estimates Π = E[(Ku) uᵀ] from a network's outputs, and they add and scale."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Literal

import torch
from torch import Tensor

from hscore_fast.errors import InputError
from hscore_fast.spin.moments import Outputs, one_sided, precise


class Operator:
    """What all operators share: ``a + b``, ``a - b``, ``-a``, ``2 * a`` and ``a / 2`` are operators too."""

    # How many independent draws of the sampler one estimate takes.
    _draws = 1

    def _moment(self, outputs: Outputs) -> Tensor:
        raise NotImplementedError

    def __add__(self, other: "Operator") -> "Operator":
        return _Combination((1.0, self), (1.0, other)) if isinstance(other, Operator) else NotImplemented

    def __sub__(self, other: "Operator") -> "Operator":
        return _Combination((1.0, self), (-1.0, other)) if isinstance(other, Operator) else NotImplemented

    def __mul__(self, factor: float) -> "Operator":
        return _Combination((float(factor), self)) if isinstance(factor, float | Real) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Operator":
        return self * (1 / divisor)

    def __neg__(self) -> "Operator":
        return self * -1.0


class _Combination(Operator):
    def __init__(self, *terms: tuple[float, Operator]) -> None:
        self._terms = terms
        self._draws = max(operator._draws for _, operator in terms)

    def _moment(self, outputs: Outputs) -> Tensor:
        return torch.stack([factor * operator._moment(outputs) for factor, operator in self._terms]).sum(0)


def _values_of(name: str, values: object, shape: tuple[int, ...]) -> Tensor:
    if not isinstance(values, Tensor) or values.shape != shape:
        found = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
        raise InputError(f"The {name} must return a tensor of the shape {shape}, not {found}.")
    return precise(values.detach())


class Kernel(Operator):
    """(Ku)(x) = E[k(x, x′) u(x′)], for a symmetric ``function`` from n and m points to an ``(n, m)`` matrix.

    The sampler is called twice a step, and every pair across the two draws is used.
    """

    _draws = 2

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._function = function
        self._checked = False

    def _moment(self, outputs: Outputs) -> Tensor:
        first, second = (batch.points for batch in outputs.batches)
        matrix = _values_of("kernel", self._function(first, second), (len(first), len(second)))
        if not self._checked:
            mirrored = _values_of("kernel", self._function(second, first), (len(second), len(first)))
            if (matrix - mirrored.T).norm() > 1e-3 * matrix.norm():
                raise InputError(
                    "The kernel is not symmetric. Average k(x, y) and k(y, x), or learn singular functions "
                    "with HScoreFeatures."
                )
            self._checked = True
        left, right = (outputs.values[side] * outputs.shares[side][:, None] for side in (0, 1))
        return ((matrix @ right.detach()).T @ left + (matrix.T @ left.detach()).T @ right) / 2


class GraphLaplacian(Operator):
    """Π = E[(u(x) − u(x′))(u(x) − u(x′))ᵀ] over a batch's points and neighbours: slow feature analysis."""

    def _moment(self, outputs: Outputs) -> Tensor:
        if outputs.batches[0].neighbours is None:
            raise InputError(
                "GraphLaplacian needs pairs. Return Batch(points, neighbours=...) from the sampler."
            )
        change = outputs.values[-1] - outputs.values[0]
        return one_sided(change, change, outputs.shares[0])


class Potential(Operator):
    """(Ku)(x) = V(x) u(x), for a ``function`` from n points to ``(n,)``."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self._function = function

    def _moment(self, outputs: Outputs) -> Tensor:
        points, values = outputs.batches[0].points, outputs.values[0]
        potential = _values_of("potential", self._function(points), (len(points),))
        return one_sided(values, values, outputs.shares[0] * potential)


def _slopes(values: Tensor, points: Tensor, axes: Sequence[int]) -> list[Tensor]:
    """∂values/∂points along each of ``axes``, in the shape of ``values``, at a cost that ignores its width.

    A backward pass is linear in its seed, so differentiating it by the seed gives the forward derivative. On
    small networks that is two to three times faster than torch's own forward mode.
    """
    seed = torch.zeros_like(values, requires_grad=True)
    (pulled,) = torch.autograd.grad(values, points, seed, create_graph=True, materialize_grads=True)
    return [
        torch.autograd.grad(pulled[:, axis].sum(), seed, create_graph=True, materialize_grads=True)[0]
        for axis in axes
    ]


class Laplacian(Operator):
    """∇², on points of the shape ``(n, dimensions)``. A Hamiltonian is ``-Laplacian() + Potential(V)``.

    ``"exact"`` differentiates the network twice, and ``"finite"`` takes central differences ``step`` apart. Both
    are symmetric only if the weights make the measure uniform and the outputs vanish at its edge. ``"weak"`` is
    −E[∇u · ∇uᵀ], which is symmetric under any measure and leaves the edge free.
    """

    def __init__(self, form: Literal["weak", "exact", "finite"] = "weak", *, step: float = 0.01) -> None:
        if form not in ("weak", "exact", "finite"):
            raise InputError(f"form must be 'weak', 'exact' or 'finite', not {form!r}.")
        if not (isinstance(step, float | Real) and 0 < step < math.inf):
            raise InputError(f"step must be a positive number, not {step!r}.")
        self._form = form
        self._step = step

    def _moment(self, outputs: Outputs) -> Tensor:
        network, points = outputs.network, outputs.batches[0].points
        values, shares = outputs.values[0], outputs.shares[0]
        if points.ndim != 2 or not points.is_floating_point():
            raise InputError(
                f"Laplacian needs real points of the shape (n, dimensions), not {points.dtype} "
                f"of the shape {tuple(points.shape)}."
            )
        axes = range(points.shape[1])
        if self._form == "finite":
            shifts = self._step * torch.eye(len(axes)).to(points)[:, None, :]
            with torch.no_grad():
                shifted = precise(network(torch.cat([points + shifts, points - shifts]).flatten(0, 1)))
                curvature = (shifted.view(-1, *values.shape) - values).sum(0) / self._step**2
        else:
            points = points.clone().requires_grad_()
            slopes = _slopes(network(points), points, axes)
            if self._form == "weak":
                stacked = precise(torch.cat(slopes))
                return -one_sided(stacked, stacked, shares.repeat(len(axes)))
            bends = [_slopes(slopes[axis], points, [axis])[0].detach() for axis in axes]
            curvature = precise(torch.stack(bends)).sum(0)
            if not curvature.any():
                raise InputError(
                    "The network's second derivative is zero everywhere, as with ReLU. Use a smooth activation "
                    "such as SiLU, or Laplacian('weak')."
                )
        # By symmetry the gradient needs the values of ∇²u, and no derivative of them.
        return one_sided(curvature, values, shares)
