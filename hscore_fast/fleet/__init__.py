"""Diagnose, fit and study many series on a Dask cluster. Dask itself is imported by the first call."""

from hscore_fast.fleet.interface import diagnose, fit, fit_each, study

__all__ = ["diagnose", "fit", "fit_each", "study"]
