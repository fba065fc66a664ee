"""A threaded `map`, which overlaps work on the items with the caller's copying and I/O."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from gpulife.system.cpu_limits import get_cpu_count

_MAX_THREADS = 4
_BATCH_BYTES = 1 << 21
"""Large enough to amortize the cost of submitting a batch to a thread."""


def map_in_threads[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    count_bytes: Callable[[Item], int],
    max_thread_count: int = _MAX_THREADS,
) -> Iterator[Result]:
    """Yield `function(item)` in order, with bounded read-ahead. Only the caller reads `items`."""
    thread_count = min(max_thread_count, get_cpu_count())
    pending: deque[Future[list[Result]]] = deque()
    batch: list[Item] = []
    batch_bytes = 0
    with ThreadPoolExecutor(thread_count) as pool:
        for item in items:
            batch.append(item)
            batch_bytes += count_bytes(item)
            if batch_bytes >= _BATCH_BYTES:
                pending.append(pool.submit(list, map(function, batch)))
                batch, batch_bytes = [], 0
                if len(pending) > thread_count:
                    yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
        yield from map(function, batch)
