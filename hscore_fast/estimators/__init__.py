"""Estimators in scikit-learn's style, whose ``fit`` yields a frozen model."""
