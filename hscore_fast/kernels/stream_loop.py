"""The stream's one compiled function."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from hscore_fast.kernels.compiling import compiled
from hscore_fast.kernels.lanes import advanced, pointer_to, prefetch
from hscore_fast.kernels.stream_forecast import complete, prepare, recur
from hscore_fast.kernels.stream_lanes import doubles, integers, singles
from hscore_fast.kernels.stream_plan import (
    DOUBLES,
    DROPPED,
    FINISH,
    FORECASTS,
    PLAN,
    PREPARE,
    READY,
    RECUR,
    ROWS,
)
from hscore_fast.kernels.stream_rules import admit, forget_scores, record_outcome, score


@register_jitable
def _prefetch_window(plan: Any, item: int) -> None:
    size = plan.window * plan.channels
    window = doubles(plan.windows, max(integers(plan.slots, item)[0], 0) * size)
    for position in range(0, size, DOUBLES):
        prefetch(window, position)


def _advance(plans: Any, states: Any, stages: int, first: int, stop: int) -> int:
    """Takes the items from ``first`` to ``stop`` through ``stages``, in order.

    ``PREPARE`` touches only a key's window and ``FINISH`` only its scores, so many items may pass through one
    before any meets the other, even items of one key. In between, ``sequences`` holds the ready items' inputs
    side by side. ``states`` holds their states, or with ``RECUR`` has room for one item's.

    A negative slot is the complement of one that a new key has just taken. Returns the number of sequences,
    or with ``FINISH`` of forecasts. If adaptation is due a solve, this stops early and returns the complement;
    ``progress[0]`` is then the next item.
    """
    plan = plans[0]
    counts, size = integers(plan.counts, 0), plan.horizon * plan.n_targets
    done = 0
    for item in range(first, stop):
        slot, outcome, place = (
            integers(plan.slots, item)[0],
            integers(plan.outcome, item),
            integers(plan.places, item),
        )
        fresh = slot < 0
        slot = ~slot if fresh else slot
        if stages & PREPARE:
            # A thousand windows outgrow the cache, so the next one is fetched while this one is worked on.
            if item + 1 < stop:
                _prefetch_window(plan, item + 1)
            counts[ROWS] += 1
            outcome[0], place[0] = admit(plan, slot, item, fresh), done
        sequence = singles(plan.sequences, place[0] * plan.steps * plan.n_inputs)
        ready = outcome[0] == READY
        if ready and stages & PREPARE:
            prepare(plan, slot, item, sequence)
        if not stages & FINISH:
            done += ready
            continue

        has_forecast, waited, due = integers(plan.has_forecast, slot), integers(plan.waited, slot), False
        if fresh:
            forget_scores(plan, slot)
        if outcome[0] != DROPPED:
            if integers(plan.follows, item)[0] and has_forecast[0]:
                score(plan, slot, item)
                due = waited[0] > 0 and record_outcome(plan, slot, item)
            else:
                waited[0] = 0
            if ready:
                if stages & RECUR:
                    recur(plan, sequence, pointer_to(states))
                start = 0 if stages & RECUR else place[0] * plan.n_states
                ready = complete(plan, slot, item, advanced(pointer_to(states), start))
            has_forecast[0] = ready
        if ready:
            counts[FORECASTS] += 1
            done += 1
        else:
            out = doubles(plan.out, item * size)
            for position in range(size):
                out[position] = np.nan
        if due:
            integers(plan.progress, 0)[0] = item + 1
            return ~done
    return done


@cache
def compiled_advance() -> Any:
    """``_advance``, from Numba's disk cache where there is one.

    It keeps the GIL. A call is far shorter than the wait to get the GIL back from a busy thread.
    """
    signature = types.int64(numba.from_dtype(PLAN)[::1], types.float32[::1], *[types.int64] * 3)
    helpers = ["lanes.py", "stream_forecast.py", "stream_lanes.py", "stream_plan.py", "stream_rules.py"]
    return compiled(_advance, signature, helpers, nogil=False)
