"""Time contenders against each other in one run, and print the result as Markdown."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the speed table. Times are in seconds.

    ``target`` is the ratio to reach, if there is one. ``floor`` is the measured time of the part of the work
    that no implementation can avoid, and ``floor_name`` says what that part is. ``floor_target`` is the most
    that our time should be, as a multiple of the floor.
    """

    work: str
    against: str
    ours: float
    theirs: float
    target: float | None = None
    floor: float | None = None
    floor_name: str = ""
    floor_target: float | None = None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def against_fastest(rows: Sequence[Row]) -> list[Row]:
    """For each piece of work, the row of the peer that did it fastest."""
    works = dict.fromkeys(row.work for row in rows)
    return [min((row for row in rows if row.work == work), key=lambda row: row.ratio) for work in works]


def time_contenders(
    contenders: Mapping[str, Callable[[], object]],
    *,
    rounds: int = 5,
    warm_up: bool = True,
    median: bool = False,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Seconds for one call of each contender: the best of ``rounds``, or their median.

    Contenders take turns within each round, so that a slow spell of the machine falls on all alike. Freeing
    a result is not timed. On a busy machine, pass ``clock=time.process_time``.
    """
    if warm_up:
        for call in contenders.values():
            call()
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            start = clock()
            result = call()
            samples[name].append(clock() - start)
            del result
    return {name: statistics.median(times) if median else min(times) for name, times in samples.items()}


def duration(seconds: float) -> str:
    """Three significant digits in the unit that suits them."""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def ratio_table(rows: Iterable[Row]) -> str:
    def target(row: Row) -> str:
        if row.target is None:
            return ""
        return f"{row.target:g}×" + ("" if row.ratio >= row.target else ", missed")

    def floor(row: Row) -> str:
        if row.floor is None:
            return ""
        over = row.ours / row.floor
        text = f"{over:.2f}× {row.floor_name}"
        if row.floor_target is None:
            return text
        return f"{text} (at most {row.floor_target:g}×{'' if over <= row.floor_target else ', missed'})"

    def cells(row: Row) -> list[str]:
        times = duration(row.ours), duration(row.theirs)
        return [row.work, row.against, *times, f"{row.ratio:.2f}×", target(row), floor(row)]

    header = ["Work", "Against", "Ours", "Theirs", "Ratio", "Target", "Time over the floor"]
    return markdown_table(header, map(cells, rows))
