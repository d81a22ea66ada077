"""The Jacobian of Σ, J[i, j] = Σ_b weighted[b, i] ∂u_j(x_b)/∂θ, without a backward pass for each (i, j).

Points pass through the network independently, so one backward pass from output j leaves, at every layer, the
sensitivity δ_j[b] of each point separately. A linear layer's ∂u_j(x_b)/∂W is δ_j[b] a[b]ᵀ, where a is its input,
and the sum over b for all i is a matrix product. The N passes run as one vectorised pass.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

Layer = nn.Linear | nn.Conv2d

# With so few inputs, one product over all the pairs beats N thin ones over half of them.
_NARROW = 8


def _has_shortcut(module: nn.Module) -> bool:
    if type(module) is nn.Conv2d:
        return module.groups == 1 and module.padding_mode == "zeros" and not isinstance(module.padding, str)
    return type(module) is nn.Linear


def _pull_back(values: Tensor, targets: Sequence[Tensor], seeds: Tensor) -> list[Tensor]:
    """The gradient of each of ``targets`` for each of ``seeds``, in one vectorised backward pass."""
    found = torch.autograd.grad(
        values, targets, seeds, retain_graph=True, is_grads_batched=True, allow_unused=True
    )
    return [
        target.new_zeros(len(seeds), *target.shape) if gradient is None else gradient
        for target, gradient in zip(targets, found, strict=True)
    ]


@cache
def pairs(modes: int, triangular: bool) -> tuple[Tensor, Tensor]:
    """The indices i and j of each row of a Jacobian."""
    wanted = torch.ones(modes, modes, dtype=torch.bool)
    rows, columns = (wanted.triu() if triangular else wanted).nonzero(as_tuple=True)
    return rows, columns


class SigmaJacobian:
    """Gives each parameter's Jacobian as ``(pairs, size)``, a row for each (i, j) in the order of ``pairs``.

    The masked gradient reads only i ≤ j, which ``triangular`` keeps. Parameters outside linear and convolutional
    layers take one vectorised backward pass over all the pairs. The next call overwrites the result.
    """

    def __init__(self, network: nn.Module, parameters: Sequence[Tensor], triangular: bool) -> None:
        self._parameters = parameters
        self._triangular = triangular
        trained = {id(parameter) for parameter in parameters}
        self._layers: list[Any] = [
            module for module in network.modules() if _has_shortcut(module) and id(module.weight) in trained
        ]
        self._calls: dict[Layer, list[tuple[Tensor, Tensor]]] = {}
        # Fresh memory for every step would cost as much in page faults as the products do.
        self._buffers: dict[Layer, Tensor] = {}
        self._verified = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The forward pass must run inside this, which notes each layer's input and output."""

        def note(layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
            if inputs and output.requires_grad:
                self._calls.setdefault(layer, []).append((inputs[0].detach(), output))
            # An in-place activation would otherwise overwrite the output that was noted.
            return output.clone()

        self._calls = {}
        hooks = [layer.register_forward_hook(note, prepend=True) for layer in self._layers]
        try:
            yield
        finally:
            for hook in hooks:
                hook.remove()

    def __call__(self, values: Tensor, weighted: Tensor) -> list[Tensor]:
        """``values`` is the ``(n, modes)`` result of the recorded pass, and ``weighted`` its constant factor."""
        weighted = weighted.to(values)
        count, modes = values.shape
        rows, columns = pairs(modes, self._triangular)
        units = torch.eye(modes).to(values)[:, None, :]
        calls = {
            layer: noted[0]
            for layer, noted in self._calls.items()
            if len(noted) == 1 and len(noted[0][0]) == count
        }
        found: dict[int, Tensor] = {}
        if calls:
            outputs = [output for _, output in calls.values()]
            sensitivities = _pull_back(values, outputs, units.expand(modes, count, modes))
            for (layer, (inputs, _)), sensitivity in zip(calls.items(), sensitivities, strict=True):
                found[id(layer.weight)], found[id(layer.bias)] = self._of_layer(
                    layer, inputs, sensitivity, weighted
                )
        if not self._verified and not self._verify(found, values, weighted):
            return self(values, weighted)
        others = [parameter for parameter in self._parameters if id(parameter) not in found]
        if others:
            seeds = weighted.T[rows, :, None] * units[columns]
            found.update(zip(map(id, others), _pull_back(values, others, seeds), strict=True))
        self._calls = {}
        return [found[id(parameter)].reshape(len(rows), -1) for parameter in self._parameters]

    def _of_layer(
        self, layer: Layer, inputs: Tensor, deltas: Tensor, weighted: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The Jacobians of a layer's weight and bias, from ``deltas`` of the shape ``(modes, n, ...)``."""
        count, modes = weighted.shape
        width = len(layer.weight)
        rows, columns = pairs(modes, self._triangular)
        # Both kinds of layer become (n, places, inputs) and (modes, n, outputs, places).
        if isinstance(layer, nn.Conv2d):
            padding: Any = layer.padding
            inputs = nn.functional.unfold(inputs, layer.kernel_size, layer.dilation, padding, layer.stride).mT
            deltas = deltas.flatten(3)
        else:
            inputs = inputs.reshape(count, -1, layer.in_features)
            deltas = deltas.reshape(modes, count, -1, width).mT
        factors = weighted.T.contiguous()
        summed = deltas[..., 0] if inputs.shape[1] == 1 else deltas.sum(3)
        if layer not in self._buffers:
            self._buffers[layer] = inputs.new_empty(len(rows), layer.weight.numel())
        weight = self._buffers[layer]
        if inputs.shape[1] > 1:
            # A weight serves many places, so it is cheaper to sum over them first, for each point.
            for j in range(modes):
                weight[columns == j] = factors[rows[columns == j]] @ torch.bmm(deltas[j], inputs).flatten(1)
        elif inputs.shape[2] <= _NARROW:
            scaled = (factors[:, None, :] * inputs[:, 0].T).reshape(-1, count)
            weight = (scaled @ summed).view(modes, modes, -1, width)[columns, rows].mT
        else:
            stacked = summed.transpose(0, 1).reshape(count, -1).T
            blocks = weight.view(-1, inputs.shape[2]).split((rows.bincount() * width).tolist())
            for factor, block in zip(factors[:, :, None], blocks, strict=True):
                torch.mm(stacked[-len(block) :], factor * inputs[:, 0], out=block)
        return weight.flatten(1), (factors @ summed)[columns, rows]

    def _verify(self, found: dict[int, Tensor], values: Tensor, weighted: Tensor) -> bool:
        """Drop the shortcut for layers where it is wrong: a weight used elsewhere too, or rows that mix."""
        modes = values.shape[1]
        rows, columns = pairs(modes, self._triangular)
        probe = torch.zeros(modes, modes)
        probe[rows, columns] = torch.randn(len(rows), generator=torch.Generator().manual_seed(0))
        probe = probe.to(values)
        truths = _pull_back(values, self._parameters, (weighted @ probe)[None])
        wrong = set()
        for parameter, truth in zip(self._parameters, truths, strict=True):
            if id(parameter) in found:
                jacobian = found[id(parameter)]
                if (probe[rows, columns] @ jacobian - truth.flatten()).norm() > 1e-4 * jacobian.norm():
                    wrong.add(id(parameter))
        self._layers = [layer for layer in self._layers if not wrong & {id(layer.weight), id(layer.bias)}]
        self._calls = {layer: noted for layer, noted in self._calls.items() if layer in self._layers}
        self._verified = True
        return not wrong
