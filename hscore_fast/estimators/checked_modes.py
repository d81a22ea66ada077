"""From trained features to ordered, orthonormal ones, with singular values that held-out rows bear out."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from hscore_fast.basis.series import FloatArray
from hscore_fast.basis.whitening import dependence_modes, whitener

# In standard errors. The first is the higher because the held-out rows also chose when to stop.
_REAL_DEPENDENCE = 2.5
_REAL_OVERFIT = 2.0


def checked_modes(f: FloatArray, g: FloatArray, held_out: NDArray[np.bool_]) -> tuple[FloatArray, FloatArray]:
    """Weights ``(k, k)`` that make centred ``f`` ``(rows, k)`` orthonormal, and k falling singular values.

    ``held_out`` marks the rows that the networks were not trained on. Where the two sides span fewer than k
    functions, the last weights and values are zero.
    """
    features = f.shape[1]
    weights, values = np.zeros((features, features)), np.zeros(features)
    seen_f, seen_g = _centred(f[~held_out]), _centred(g[~held_out])
    rows = len(seen_f)
    modes = dependence_modes(
        seen_f.T @ seen_g / rows, whitener(seen_f.T @ seen_f / rows), whitener(seen_g.T @ seen_g / rows)
    )
    if modes.strengths.size == 0:
        return weights, values
    left, right = f @ modes.x_weights, g @ modes.y_weights
    found = _singular_values(left, right, held_out)
    # The corrected values are too noisy to order by. They are made to fall by pooling those out of order.
    order = np.lexsort((-_correlations(left, right)[0], found == 0))
    triangle = np.linalg.qr(_centred(left[:, order]) / np.sqrt(len(f)), mode="r")
    weights[:, : len(order)] = (
        modes.x_weights[:, order] @ np.linalg.inv(triangle) * np.sign(np.diag(triangle))
    )
    values[: len(order)] = isotonic_regression(found[order], increasing=False).x
    return weights, values


def _singular_values(left: FloatArray, right: FloatArray, held_out: NDArray[np.bool_]) -> FloatArray:
    """Each pair's correlation over all rows, less what the held-out rows show to be overfit.

    Held-out rows alone are too few for functions with heavy tails, and all rows alone find dependence in
    noise. So the gap between the two is subtracted as far as it exceeds its own error (the non-negative
    garrote), and a pair whose held-out correlation could be chance counts as zero.
    """
    overall, spread = _correlations(left, right)
    fresh, fresh_spread = _correlations(left[held_out], right[held_out])
    rows, share = held_out.sum(), held_out.mean()
    allowed = _REAL_OVERFIT * np.maximum(spread, fresh_spread) * np.sqrt((1 - share) / rows)
    gap = overall - fresh
    overfit = gap - np.divide(allowed**2, gap, out=gap.copy(), where=gap > allowed)
    return np.where(fresh * np.sqrt(rows) > _REAL_DEPENDENCE, np.clip(overall - overfit, 0, 1), 0.0)


def _correlations(left: FloatArray, right: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Of matching columns, and their standard errors times √rows, by the delta method."""
    left, right = _standardised(left), _standardised(right)
    correlations = (left * right).mean(axis=0)
    return correlations, (left * right - correlations * (left**2 + right**2) / 2).std(axis=0)


def _centred(values: FloatArray) -> FloatArray:
    # Shifting by a row first leaves a constant column at exactly zero, with no rounding to whiten.
    shifted = values - values[0]
    return shifted - shifted.mean(axis=0)


def _standardised(values: FloatArray) -> FloatArray:
    centred = _centred(values)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1.0)
