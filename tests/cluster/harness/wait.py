"""Waiting for conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
PATIENCE = 60.0


class TimedOut(AssertionError):
    """A wait ran out. Unlike a wrong value, that can be a slow machine's doing."""


def _poll(read: Callable[[], T], accept: Callable[[T], bool], what: str, timeout: float) -> T:
    start = time.monotonic()
    while True:
        value = read()
        if accept(value):
            return value
        waited = time.monotonic() - start
        if waited > timeout:
            raise TimedOut(f"waited {timeout:g} s for {what}; last saw {value!r}")
        time.sleep(min(0.25, 0.02 + waited / 5))


def until(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true result of `condition`."""
    value = _poll(condition, bool, what, timeout)
    assert value is not None
    return value


def until_equal(read: Callable[[], object], expected: object, what: str, timeout: float = PATIENCE) -> None:
    _poll(read, lambda value: value == expected, f"{what} to be {expected!r}", timeout)
