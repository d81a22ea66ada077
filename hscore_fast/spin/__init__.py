"""Spectral Inference Networks: ordered eigenfunctions of a symmetric operator, from samples."""

from hscore_fast.spin.modes import Modes
from hscore_fast.spin.operators import GraphLaplacian, Kernel, Laplacian, Operator, Potential
from hscore_fast.spin.sampling import Batch
from hscore_fast.spin.solver import Solver

__all__ = ["Batch", "GraphLaplacian", "Kernel", "Laplacian", "Modes", "Operator", "Potential", "Solver"]
