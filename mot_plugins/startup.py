"""A faster start for processes of our own. A library call leaves the collector alone."""

import gc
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
