"""Overlaps making batches with using them."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Generator[T]:
    """The same items, each made on another thread while the one before it is in use."""
    source = iter(items)
    try:
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(next, source, None)
            while (item := coming.result()) is not None:
                coming = thread.submit(next, source, None)
                yield item
    finally:
        if isinstance(source, Generator):
            source.close()
