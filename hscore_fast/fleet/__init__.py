"""Diagnose and fit many series on a Dask cluster. Dask itself is imported by the first call."""

from hscore_fast.fleet.interface import diagnose, fit, fit_each

__all__ = ["diagnose", "fit", "fit_each"]
