"""Word of long tasks, from the layer that does them to whoever is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

WATCHER: ContextVar[Callable[[str], None]] = ContextVar("watcher", default=lambda _: None)


def report(activity: str) -> None:
    WATCHER.get()(activity)


@contextmanager
def reporting_to(watcher: Callable[[str], None]) -> Iterator[None]:
    token = WATCHER.set(watcher)
    try:
        yield
    finally:
        WATCHER.reset(token)
