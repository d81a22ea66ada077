"""What the stream's compiled loop works on: one record of sizes, settings and the addresses of arrays.

Numba spends longer unpacking fifty arguments than a small model spends on a forecast, so the loop takes this
one record instead. ``Workspace`` owns the arrays behind the addresses.
"""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Values in a vector of 64 bytes. It is the same on every processor, so that no layout depends on one.
SINGLES, DOUBLES = 16, 8
# Rows that a matrix product works on together.
ROW_TILE = 4

# The stages of the loop, as bits.
PREPARE, RECUR, FINISH = 1, 2, 4
ALL_STAGES = PREPARE | RECUR | FINISH
# What became of a row.
DROPPED, FILLING, READY = 0, 1, 2
ACTIVATIONS = ("relu", "silu", "tanh")
RELU, SILU, TANH = range(3)
COUNTS = ("rows", "forecasts", "filled_values", "added_rows", "incomplete_rows", "late_rows", "jumps")
ROWS, FORECASTS, FILLED_VALUES, ADDED_ROWS, INCOMPLETE_ROWS, LATE_ROWS, JUMPS = range(len(COUNTS))
# Running errors are sums over the current block of this many forecasts, and the block before it.
ERROR_BLOCK = 100
# A value beyond this is no measurement, and its square would overflow.
LARGEST_VALUE = 1e100

_SIZES = """window channels n_targets horizon n_features n_views n_transformed steps n_inputs units n_links
    n_states use_tanh keep_all has_filters targets_lead n_layers n_marks timed keep_repeats n_lags n_regressors
    example_room solve_every fed_units"""
_SETTINGS = "leak_rate period max_gap usual_step grain"
_MODEL = """is_counter marks targets origins centres gains lows highs transform taper filters means scales floors
    input_weights bias link_weights link_sources layers layer_values corrections"""
_KEYS = """windows cursor length time held held_time values ages totals total_ages has_forecast forecast
    features last scored errors waited regressors outcomes"""
_WORK = """slots times rows outcome follows places actuals out changes sequences scaled distances drive
    old_state new_state signal next_signal counts examples progress"""

PLAN = np.dtype(
    [(name, np.int64) for name in f"{_SIZES} {_MODEL} {_KEYS} {_WORK}".split()]
    + [(name, np.float64) for name in _SETTINGS.split()]
)


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Starts on a cache line, and has a spare vector after its end, which the loop may read and write."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 128, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def padded(values: ArrayLike, *multiples: int) -> NDArray[Any]:
    """``values`` with zeros added until each axis is a multiple of its number."""
    array = np.asarray(values)
    return np.pad(
        array, [(0, -size % multiple) for size, multiple in zip(array.shape, multiples, strict=True)]
    )


def packed_links(recurrent_weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each unit's connections as weights and sources, ``(unit vectors, links, SINGLES)``, padded with zeros."""
    weights = padded(recurrent_weights, SINGLES, 1)
    links = int(np.count_nonzero(weights, axis=1).max())
    sources = np.argsort(weights == 0, axis=1, kind="stable")[:, :links]
    shape = len(weights) // SINGLES, SINGLES, links
    values = np.take_along_axis(weights, sources, axis=1)
    return values.reshape(shape).transpose(0, 2, 1), sources.reshape(shape).transpose(0, 2, 1)


class Workspace:
    """A plan, and by name the arrays that it points to."""

    def __init__(self, numbers: Mapping[str, float]) -> None:
        self.plan = np.zeros(1, PLAN)
        self.arrays: dict[str, NDArray[Any]] = {}
        self.set(**numbers)

    def set(self, **numbers: float) -> None:
        for name, number in numbers.items():
            self.plan[name] = number

    def allocate(self, name: str, *shape: int, dtype: Any = np.float64) -> NDArray[Any]:
        array = self.arrays[name] = aligned_zeros(shape, dtype)
        self.plan[name] = array.ctypes.data
        return array

    def put(self, name: str, values: ArrayLike, dtype: Any = np.float64) -> None:
        self.allocate(name, *np.shape(values), dtype=dtype)[...] = values

    def __reduce__(self) -> NoReturn:
        # A copy's plan would point into the original's arrays.
        raise TypeError("A stream cannot be copied or pickled. Use save(path) and model.stream(state=path).")
