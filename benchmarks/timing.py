"""Time contenders against each other in one run, and print the result as Markdown."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the speed table. Times are in seconds.

    ``target`` is the ratio to reach, if there is one. ``floor`` is the measured time of the part of the work
    that no implementation can avoid, and ``floor_name`` says what that part is.
    """

    work: str
    against: str
    ours: float
    theirs: float
    target: float | None = None
    floor: float | None = None
    floor_name: str = ""

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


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
    def cells(row: Row) -> list[str]:
        target = (
            "" if row.target is None else f"{row.target:g}×{'' if row.ratio >= row.target else ', missed'}"
        )
        floor = "" if row.floor is None else f"{row.ours / row.floor:.2f}× {row.floor_name}"
        return [
            row.work,
            row.against,
            duration(row.ours),
            duration(row.theirs),
            f"{row.ratio:.2f}×",
            target,
            floor,
        ]

    header = ["Work", "Against", "Ours", "Theirs", "Ratio", "Target", "Time over the floor"]
    return markdown_table(header, map(cells, rows))
