"""Settings for processes of our own. A library call leaves its caller's process alone."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Collecting garbage among PyTorch's new objects, then and at exit, costs about a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def spare_cores() -> None:
    """Call before PyTorch is imported, if no network will run in it.

    After each small product, its idle threads would spin for 9 ms on cores that others need.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
