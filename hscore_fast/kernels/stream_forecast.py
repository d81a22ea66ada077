"""A frozen model's arithmetic for one window, with channels or units in the SIMD lanes. Nothing is checked.

Rows are not padded. A row's last vector spills into the next row, which is always written afterwards.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from hscore_fast.kernels.lanes import add_scaled, advanced, at_least, load, store, tanh
from hscore_fast.kernels.stream_lanes import (
    add_product,
    at_most,
    doubles,
    gathered,
    integers,
    minus,
    shorts,
    singles,
    store_as_singles,
    zero_doubles,
    zero_singles,
)
from hscore_fast.kernels.stream_plan import DOUBLES, RELU, ROW_TILE, SILU, SINGLES

# Features have unit variance in training. Far outside that, the correction would only extrapolate.
_LARGEST_FEATURE = 6.0


@register_jitable
def _multiply(out: Any, left: Any, right: Any, bias: Any, shape: tuple[int, int, int], used: int) -> None:
    """``out = left @ right + bias`` in float32. ``left`` and ``out`` have room for a whole tile of rows.

    ``right`` is zero past its first ``used`` columns.
    """
    rows, inner, columns = shape
    zero = zero_singles()
    for column in range((columns - 1) // SINGLES * SINGLES, -1, -SINGLES):
        for row in range(0, rows, ROW_TILE):
            a = b = c = d = load(zero, bias, column)
            factors = advanced(left, row * inner)
            for place in range(inner if column < used else 0):
                values = load(zero, right, place * columns + column)
                a = add_scaled(a, factors[place], values)
                b = add_scaled(b, factors[inner + place], values)
                c = add_scaled(c, factors[2 * inner + place], values)
                d = add_scaled(d, factors[3 * inner + place], values)
            store(a, out, row * columns + column)
            store(b, out, (row + 1) * columns + column)
            store(c, out, (row + 2) * columns + column)
            store(d, out, (row + 3) * columns + column)


@register_jitable
def _row_at(ring: Any, oldest: int, age: int, window: int, channels: int) -> Any:
    position = oldest + age
    return advanced(ring, (position if position < window else position - window) * channels)


@register_jitable
def _view(plan: Any, place: int) -> Any:
    zero = zero_doubles()
    return (
        load(zero, doubles(plan.origins, 0), place),
        load(zero, doubles(plan.centres, 0), place),
        load(zero, doubles(plan.gains, 0), place),
        load(zero, doubles(plan.lows, 0), place),
        load(zero, doubles(plan.highs, 0), place),
    )


@register_jitable
def _seen(values: Any, view: Any) -> Any:
    origin, centre, gain, low, high = view
    return at_most(
        at_least(add_product(zero_doubles(), minus(minus(values, origin), centre), gain), low), high
    )


@register_jitable
def _scale(plan: Any, ring: Any, oldest: int, out: Any) -> None:
    """Each view is ``clip((x - origin - centre) * gain)`` in float64. Of two views, the first is deviations."""
    zero, window, channels, views = zero_doubles(), plan.window, plan.channels, plan.n_views
    stride = (channels + DOUBLES - 1) // DOUBLES * DOUBLES
    origins, centres, taper = doubles(plan.origins, 0), doubles(plan.centres, 0), doubles(plan.taper, 0)
    if views == 2:
        newest = _row_at(ring, oldest, window - 1, window, channels)
        for channel in range(0, channels, DOUBLES):
            last, total = load(zero, newest, channel), zero
            for row in range(window):
                total = add_scaled(total, 1.0, minus(load(zero, ring, row * channels + channel), last))
            store(last, origins, channel)
            store(add_scaled(load(zero, centres, 2 * stride + channel), 1 / window, total), centres, channel)
    # A row's last vector spills over the start of the next row or view, so the last ones go first.
    for channel in range(stride - DOUBLES, -1, -DOUBLES):
        first, second = _view(plan, channel), _view(plan, (views - 1) * stride + channel)
        target = advanced(out, channel)
        for age in range(window):
            values = load(zero, _row_at(ring, oldest, age, window, channels), channel)
            store_as_singles(add_scaled(zero, taper[age], _seen(values, first)), target, 0)
            if views == 2:
                store_as_singles(add_scaled(zero, taper[age], _seen(values, second)), target, channels)
            target = advanced(target, views * channels)


@register_jitable
def _linear_path(plan: Any, ring: Any, oldest: int, item: int) -> None:
    """Starts the item's forecast. ``changes`` gets its last row, then the steps that led to it."""
    zero, window, channels, count = zero_doubles(), plan.window, plan.channels, plan.n_targets
    stride = (count + DOUBLES - 1) // DOUBLES * DOUBLES
    out, distances = doubles(plan.out, item * plan.horizon * count), doubles(plan.distances, 0)
    changes = doubles(plan.changes, item * (1 + plan.n_lags) * stride)
    newest = _row_at(ring, oldest, window - 1, window, channels)
    for target in range(0, count, DOUBLES):
        positions = shorts(plan.targets, target)
        last = gathered(zero, newest, positions)
        store(last, changes, target)
        for age in range(0 if plan.has_filters else window - 1 - plan.n_lags, window):
            row = _row_at(ring, oldest, age, window, channels)
            values = load(zero, row, target) if plan.targets_lead else gathered(zero, row, positions)
            store(minus(values, last), distances, age * stride + target)
        for lag in range(1, 1 + plan.n_lags):
            place = (window - lag) * stride + target
            step = minus(load(zero, distances, place), load(zero, distances, place - stride))
            store(step, changes, lag * stride + target)
    for ahead in range(plan.horizon):
        for target in range(0, count, DOUBLES):
            if plan.has_filters:
                filters, total = doubles(plan.filters, ahead * window * stride), zero
                for place in range(target, window * stride, stride):
                    total = add_product(total, load(zero, filters, place), load(zero, distances, place))
                total = add_scaled(load(zero, changes, target), 1.0, total)
            else:
                total = load(zero, doubles(plan.means, 0), target)
            store(total, out, ahead * count + target)


@register_jitable
def prepare(plan: Any, slot: int, item: int, sequence: Any) -> None:
    """All that needs the key's window: the reservoir's input, and the base of the forecast."""
    ring, oldest = doubles(plan.windows, slot * plan.window * plan.channels), integers(plan.cursor, slot)[0]
    scaled = singles(plan.scaled, 0) if plan.n_transformed else sequence
    _scale(plan, ring, oldest, scaled)
    if plan.n_transformed:
        width = plan.n_views * plan.channels
        # The row after the scaled window and its spill stays zero.
        no_bias = advanced(scaled, plan.window * width + SINGLES)
        shape = plan.n_transformed, plan.window, width
        _multiply(sequence, singles(plan.transform, 0), scaled, no_bias, shape, width)
    _linear_path(plan, ring, oldest, item)


@register_jitable
def recur(plan: Any, sequence: Any, states: Any) -> None:
    zero, units, links, leak_rate = zero_singles(), plan.units, plan.n_links, plan.leak_rate
    stride = (units + SINGLES - 1) // SINGLES * SINGLES
    drive, old, new = singles(plan.drive, 0), singles(plan.old_state, 0), singles(plan.new_state, 0)
    shape = plan.steps, plan.n_inputs, stride
    _multiply(drive, sequence, singles(plan.input_weights, 0), singles(plan.bias, 0), shape, plan.fed_units)
    for step in range(plan.steps):
        if step:
            weights, sources = singles(plan.link_weights, 0), shorts(plan.link_sources, 0)
            for unit in range(step * stride, (step + 1) * stride, SINGLES):
                total = load(zero, drive, unit)
                for _ in range(links):
                    total = add_product(total, load(zero, weights, 0), gathered(zero, old, sources))
                    weights, sources = advanced(weights, SINGLES), advanced(sources, SINGLES)
                store(total, drive, unit)
        kept = advanced(states, step * units if plan.keep_all else 0)
        for unit in range(0, units, SINGLES):
            total = load(zero, drive, step * stride + unit)
            total = tanh(total) if plan.use_tanh else at_least(total, zero)
            if leak_rate != 1:
                before = add_scaled(zero, 1 - leak_rate, load(zero, old, unit)) if step else zero
                total = add_scaled(before, leak_rate, total)
            store(total, new, unit)
            store(total, kept, unit)
        old, new = new, old


@register_jitable
def _layer(out: Any, signal: Any, values: Any, inputs: int, outputs: int, activation: int) -> None:
    """``values`` is ``(output vectors, 1 + inputs, DOUBLES)``: the biases, then the weights."""
    zero = zero_doubles()
    whole = inputs - inputs % 4
    for output in range(0, outputs, DOUBLES):
        a, b, c, d = load(zero, values, 0), zero, zero, zero
        values = advanced(values, DOUBLES)
        for place in range(0, whole, 4):
            a = add_scaled(a, signal[place], load(zero, values, place * DOUBLES))
            b = add_scaled(b, signal[place + 1], load(zero, values, (place + 1) * DOUBLES))
            c = add_scaled(c, signal[place + 2], load(zero, values, (place + 2) * DOUBLES))
            d = add_scaled(d, signal[place + 3], load(zero, values, (place + 3) * DOUBLES))
        for place in range(whole, inputs):
            a = add_scaled(a, signal[place], load(zero, values, place * DOUBLES))
        values = advanced(values, inputs * DOUBLES)
        total = add_scaled(add_scaled(a, 1.0, b), 1.0, add_scaled(c, 1.0, d))
        if activation == RELU:
            total = at_least(total, zero)
        elif activation >= 0:
            half = add_scaled(zero, 0.5, total)
            bent = tanh(half if activation == SILU else total)
            total = add_product(half, half, bent) if activation == SILU else bent
        store(total, out, output)


@register_jitable
def _correct(plan: Any, slot: int, item: int, out: Any) -> None:
    """Adds the learned correction to a forecast. Opens an example from it, unless the key has one open."""
    count, width, horizon, n_features = plan.n_targets, plan.n_regressors, plan.horizon, plan.n_features
    stride = (count + DOUBLES - 1) // DOUBLES * DOUBLES
    changes, scales = doubles(plan.changes, item * (1 + plan.n_lags) * stride), doubles(plan.scales, 0)
    features, waited = doubles(plan.features, slot * n_features), integers(plan.waited, slot)
    opens = waited[0] == 0
    if opens:
        waited[0] = 1
        outcomes = doubles(plan.outcomes, slot * horizon * count)
        for place in range(horizon * count):
            outcomes[place] = out[place]
    for target in range(count):
        x = doubles(plan.regressors, (slot * count + target) * width) if opens else doubles(plan.signal, 0)
        x[0] = (out[target] - changes[target]) / scales[target]
        for lag in range(1, 1 + plan.n_lags):
            x[lag] = changes[lag * stride + target] / scales[target]
        for column in range(1 + plan.n_lags, width):
            x[column] = min(max(features[column - 1 - plan.n_lags], -_LARGEST_FEATURE), _LARGEST_FEATURE)
        for ahead in range(horizon):
            weights = doubles(plan.corrections, (target * horizon + ahead) * (width + 1))
            total = weights[width]
            for column in range(width):
                total += weights[column] * x[column]
            out[ahead * count + target] += total * scales[target]


@register_jitable
def _floor(plan: Any, out: Any, last: Any) -> None:
    """``Pipeline.floored``. A target's floor is 0 or minus infinity."""
    floors = doubles(plan.floors, 0)
    for _ in range(plan.horizon):
        for target in range(plan.n_targets):
            value, floor = out[target], floors[target]
            out[target] = floor if (value < floor) & (last[target] >= floor) else value
        out = advanced(out, plan.n_targets)


@register_jitable
def complete(plan: Any, slot: int, item: int, states: Any) -> bool:
    """Adds the head's part to the item's forecast, and keeps it for the key. Returns whether it is finite."""
    signal, following = doubles(plan.signal, 0), doubles(plan.next_signal, 0)
    for place in range(plan.n_states):
        signal[place] = states[place]
    for number in range(plan.n_layers):
        layer = integers(plan.layers, 5 * number)
        _layer(following, signal, doubles(plan.layer_values, layer[0]), layer[1], layer[2], layer[3])
        signal, following = following, signal
        if layer[4]:
            features = doubles(plan.features, slot * plan.n_features)
            for place in range(plan.n_features):
                features[place] = signal[place]
    count, size = plan.n_targets, plan.horizon * plan.n_targets
    out, forecast = doubles(plan.out, item * size), doubles(plan.forecast, slot * size)
    for place in range(size):
        out[place] += signal[place]
    stride = (count + DOUBLES - 1) // DOUBLES * DOUBLES
    last, changes = doubles(plan.last, slot * count), doubles(plan.changes, item * (1 + plan.n_lags) * stride)
    for target in range(count):
        last[target] = changes[target]
    _floor(plan, out, last)
    if plan.n_regressors:
        _correct(plan, slot, item, out)
        _floor(plan, out, last)
    finite = True
    for place in range(size):
        forecast[place] = out[place]
        finite &= abs(out[place]) < np.inf
    return finite
