"""Long work as a series of short kernel calls.

Python sees Ctrl-C between two calls. Sums are cut into the same blocks for any number of threads, and their
results arrive in order, so the bits are the same. Threads last for one call, which keeps ``fork`` safe.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from hscore_fast.limits import checked_count

MAX_THREADS = 1_024

Result = TypeVar("Result")


def checked_threads(threads: object) -> int:
    return checked_count("threads", threads, MAX_THREADS)


def split(count: int, size: int) -> list[slice]:
    """``range(count)`` in consecutive blocks of ``size``; the last may be shorter."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_blocks(work: Callable[[slice], Result], blocks: Sequence[slice], threads: int) -> Iterator[Result]:
    """``work(block)`` for each block in order, with few results waiting at any time."""
    if threads == 1 or len(blocks) < 2:
        yield from map(work, blocks)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for block in blocks:
            waiting.append(pool.submit(work, block))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_blocks(work: Callable[[slice], None], blocks: Sequence[slice], threads: int) -> None:
    deque(map_blocks(work, blocks, threads), maxlen=0)
