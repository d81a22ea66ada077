"""Checked wrappers: the only importers of the extension and of Numba."""
