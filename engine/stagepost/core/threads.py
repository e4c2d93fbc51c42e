"""Overlaps one piece of work with another."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
ITEMS_AHEAD = 3


@contextmanager
def meanwhile(job: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Starts the job on another thread, and gives the function that waits for its result."""
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(job).result


def ahead(items: Iterable[T]) -> Generator[T]:
    """The same items, of which another thread makes the next few while an earlier one is in use."""
    source, thread = iter(items), ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, source, None) for _ in range(ITEMS_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, source, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
        if isinstance(source, Generator):
            source.close()
