"""Splits, baselines, backtests and the paper's study."""
