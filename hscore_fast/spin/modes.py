"""The trained eigenfunctions."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn


class Modes(nn.Module):
    """v(x) = readout · u(x): orthonormal eigenfunctions, ``(n, ...)`` to ``(n, modes)``, and their eigenvalues.

    ``network`` is a frozen copy, which further training leaves alone.
    """

    readout: Tensor

    def __init__(self, network: nn.Module, readout: Tensor, eigenvalues: NDArray[np.float64]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("readout", readout)
        self.eigenvalues = eigenvalues

    def forward(self, points: Tensor) -> Tensor:
        points = torch.as_tensor(points, device=self.readout.device)
        return (
            self.network(points.to(self.readout.dtype) if points.is_floating_point() else points)
            @ self.readout.T
        )
