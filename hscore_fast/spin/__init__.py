"""Spectral Inference Networks."""
