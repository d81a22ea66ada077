"""The forecasters that ours is compared with.

Each takes the standardised training rows, a window and a horizon, and returns a function from windows
``(n, window, channels)`` to forecasts ``(n, horizon, channels)``. Whatever is tuned is tuned on training rows.
"""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import RidgeCV

from hscore_fast.evaluation.scoring import cases

Predict = Callable[[np.ndarray], np.ndarray]
PENALTIES = np.logspace(-2, 6, 17)


def flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def training_mean(rows: np.ndarray, window: int, horizon: int) -> Predict:
    return lambda windows: np.broadcast_to(rows.mean(axis=0), (len(windows), horizon, rows.shape[1]))


def last_value(rows: np.ndarray, window: int, horizon: int) -> Predict:
    return lambda windows: np.repeat(windows[:, -1:], horizon, axis=1)


def ridge(rows: np.ndarray, window: int, horizon: int) -> Predict:
    x, y = cases([rows], window, horizon)
    fitted = RidgeCV(PENALTIES).fit(flat(x), flat(y))
    return lambda windows: fitted.predict(flat(windows)).reshape(len(windows), horizon, -1)


def ridge_on_changes(rows: np.ndarray, window: int, horizon: int) -> Predict:
    x, y = cases([rows], window, horizon)
    fitted = RidgeCV(PENALTIES).fit(flat(x), flat(y - x[:, -1:]))
    return lambda windows: windows[:, -1:] + fitted.predict(flat(windows)).reshape(len(windows), horizon, -1)


def lightgbm(rows: np.ndarray, window: int, horizon: int) -> Predict:
    """60 trees of 8 leaves for each target and step. The inputs are binned once for all of them."""
    import lightgbm as lgb

    x, y = cases([rows], window, horizon)
    settings = {"num_leaves": 8, "num_threads": 1, "verbose": -1, "force_col_wise": True}
    data = lgb.Dataset(np.ascontiguousarray(flat(x)), params=settings).construct()
    boosters = [lgb.train(settings, data.set_label(target.copy()), 60) for target in flat(y).T]

    def predict(windows: np.ndarray) -> np.ndarray:
        inputs = np.ascontiguousarray(flat(windows))
        columns = [booster.predict(inputs, num_threads=1) for booster in boosters]
        return np.stack(columns, axis=1).reshape(len(windows), horizon, -1)

    return predict
