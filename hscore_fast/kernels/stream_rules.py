"""A row's way into its key's window, and the scoring of the forecast that it answers. Nothing is checked.

These are the rules of ``runtime.cleaning``, one row at a time. ``slot`` is a key's place in the arrays that
outlive a call, and ``item`` is a row's place in the call.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from hscore_fast.kernels.stream_lanes import doubles, integers, shorts
from hscore_fast.kernels.stream_plan import (
    ADDED_ROWS,
    DROPPED,
    ERROR_BLOCK,
    FILLED_VALUES,
    FILLING,
    INCOMPLETE_ROWS,
    JUMPS,
    LARGEST_VALUE,
    LATE_ROWS,
    READY,
)

_WRAP = 2.0**32
# Sums of decimal steps land a hair to either side of a limit that they should equal.
_HAIR = 1e-9


@register_jitable
def _periods_in(step: float, period: float) -> float:
    return max(np.floor(step / period + (0.25 + _HAIR)), 1.0) if period > 0 else 1.0


@register_jitable
def _restart(plan: Any, slot: int) -> None:
    values, totals = doubles(plan.values, slot * plan.channels), doubles(plan.totals, slot * plan.channels)
    for channel in range(plan.channels):
        values[channel] = totals[channel] = np.nan
    integers(plan.length, slot)[0] = 0
    doubles(plan.time, slot)[0] = doubles(plan.held_time, slot)[0] = np.nan


@register_jitable
def _append(plan: Any, slot: int, row: Any) -> None:
    cursor, length = integers(plan.cursor, slot), integers(plan.length, slot)
    target = doubles(plan.windows, (slot * plan.window + cursor[0]) * plan.channels)
    for channel in range(plan.channels):
        target[channel] = row[channel]
    cursor[0] = 0 if cursor[0] + 1 == plan.window else cursor[0] + 1
    length[0] = min(length[0] + 1, plan.window)


@register_jitable
def _increase(plan: Any, place: int, total: float, step: float) -> float:
    totals, ages = doubles(plan.totals, place), doubles(plan.total_ages, place)
    before, age = totals[0], ages[0] + step
    ages[0] = age
    if total == total:
        totals[0], ages[0] = total, 0.0
    wrapped = _WRAP * 15 / 16 <= before < _WRAP and 0 <= total < _WRAP / 16
    increase = total - before + _WRAP * wrapped
    known = increase >= 0 and age <= plan.max_gap * (1 + _HAIR)
    return increase / _periods_in(age, plan.period) if known else np.nan


@register_jitable
def _take(plan: Any, slot: int, row: Any, step: float) -> None:
    """Leaves in ``row`` what was measured: increases in place of totals, and NaN for holes."""
    first, counts = slot * plan.channels, integers(plan.counts, 0)
    values, ages, length = doubles(plan.values, first), doubles(plan.ages, first), integers(plan.length, slot)
    marks, is_counter = doubles(plan.marks, 0), integers(plan.is_counter, 0)
    added = _periods_in(step, plan.period) - 1 if length[0] else 0.0
    counts[ADDED_ROWS] += int(added)
    for _ in range(int(min(added, plan.window))):
        _append(plan, slot, values)
    complete = True
    for channel in range(plan.channels):
        value = row[channel] if abs(row[channel]) <= LARGEST_VALUE else np.nan
        for mark in range(plan.n_marks):
            value = np.nan if value == marks[mark] else value
        if is_counter[channel]:
            value = _increase(plan, first + channel, value, step)
        row[channel] = value
        if value == value:
            values[channel], ages[channel] = value, 0.0
            continue
        ages[channel] += step
        if values[channel] == values[channel] and ages[channel] <= plan.max_gap * (1 + _HAIR):
            counts[FILLED_VALUES] += 1
        else:
            complete = False
    if complete:
        _append(plan, slot, values)
    else:
        counts[INCOMPLETE_ROWS] += 1
        length[0] = 0


@register_jitable
def _elapsed(plan: Any, earlier: float, later: float) -> float:
    """Rounded, since epoch seconds in a float64 are not exact."""
    return np.rint((later - earlier) / plan.grain) * plan.grain


@register_jitable
def admit(plan: Any, slot: int, item: int, fresh: bool) -> int:
    """Applies the rules for time and holes to one row. Returns ``DROPPED``, ``FILLING`` or ``READY``."""
    row, now = doubles(plan.rows, item * plan.channels), doubles(plan.times, item)[0]
    time, held_time = doubles(plan.time, slot), doubles(plan.held_time, slot)
    held, counts = doubles(plan.held, slot * plan.channels), integers(plan.counts, 0)
    # Without a known period, no step forward is a gap and every step back may be a new clock.
    ahead = plan.max_gap * (1 + _HAIR) if plan.timed else np.inf
    behind = -ahead if plan.timed else 0.0
    if fresh:
        _restart(plan, slot)
    step, follows = _elapsed(plan, time[0], now), not fresh
    if step > ahead or step < behind:
        # One wild timestamp must not empty the window, so the row waits until the next one bears it out.
        step, follows = _elapsed(plan, held_time[0], now), False
        borne_out = behind <= step <= ahead
        if not borne_out and not (plan.window == 1 and now > time[0]):
            for channel in range(plan.channels):
                held[channel] = row[channel]
            held_time[0] = now
            counts[JUMPS] += 1
            return DROPPED
        start = held_time[0]
        if plan.timed:
            _restart(plan, slot)
        integers(plan.follows, item)[0] = 0
        if borne_out:
            _take(plan, slot, held, plan.usual_step)
            time[0] = start
        else:
            step = np.nan
            counts[JUMPS] += 1
    if step < 0 or (step == 0 and not plan.keep_repeats):
        counts[LATE_ROWS] += 1
        return DROPPED if follows else FILLING
    if step != step or not plan.timed:
        step = plan.usual_step
    time[0], held_time[0] = now if now == now else time[0] + plan.period, np.nan
    integers(plan.follows, item)[0] = follows and _periods_in(step, plan.period) == 1
    _take(plan, slot, row, step)
    actuals, targets = doubles(plan.actuals, item * plan.n_targets), shorts(plan.targets, 0)
    for target in range(plan.n_targets):
        actuals[target] = row[targets[target]]
    return READY if integers(plan.length, slot)[0] == plan.window else FILLING


@register_jitable
def forget_scores(plan: Any, slot: int) -> None:
    errors = doubles(plan.errors, slot * 6 * plan.n_targets)
    for place in range(6 * plan.n_targets):
        errors[place] = 0.0
    integers(plan.scored, slot)[0] = 0


@register_jitable
def score(plan: Any, slot: int, item: int) -> None:
    """``errors`` is ``(block, 3, targets)``: the model's absolute errors, the last value's, and their number."""
    count, scored = plan.n_targets, integers(plan.scored, slot)
    errors, actuals = doubles(plan.errors, slot * 6 * count), doubles(plan.actuals, item * count)
    forecast, last = doubles(plan.forecast, slot * plan.horizon * count), doubles(plan.last, slot * count)
    if scored[0] == ERROR_BLOCK:
        scored[0] = 0
        for place in range(3 * count):
            errors[3 * count + place], errors[place] = errors[place], 0.0
    scored[0] += 1
    for target in range(count):
        if actuals[target] == actuals[target]:
            errors[target] += abs(actuals[target] - forecast[target])
            errors[count + target] += abs(actuals[target] - last[target])
            errors[2 * count + target] += 1.0


@register_jitable
def record_outcome(plan: Any, slot: int, item: int) -> bool:
    """Adds a row to the key's open example, and files that once whole. Returns whether a solve is now due.

    ``outcomes`` is ``(horizon, targets)``: the frozen model's forecast, which the row turns into its residual.
    """
    count, width, horizon = plan.n_targets, plan.n_regressors, plan.horizon
    waited, outcomes = integers(plan.waited, slot), doubles(plan.outcomes, slot * horizon * count)
    actuals, scales = doubles(plan.actuals, item * count), doubles(plan.scales, 0)
    for target in range(count):
        place = (waited[0] - 1) * count + target
        outcomes[place] = (actuals[target] - outcomes[place]) / scales[target]
    waited[0] += 1
    if waited[0] <= horizon:
        return False
    waited[0] = 0
    filed = integers(plan.progress, 1)
    for target in range(count):
        regressors = doubles(plan.regressors, (slot * count + target) * width)
        place = target * plan.example_room + filed[0] % plan.example_room
        example = doubles(plan.examples, place * (width + horizon))
        for column in range(width):
            example[column] = regressors[column]
        for ahead in range(horizon):
            example[width + ahead] = outcomes[ahead * count + target]
    filed[0] += 1
    return filed[0] % plan.solve_every == 0
