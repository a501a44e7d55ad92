"""Runs one function on many videos, in local processes or on Ray. Either gives plain futures."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlsplit

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from mot_plugins.core.errors import InputError, SetupError, require
from mot_plugins.core.startup import quick_imports

Submit = Callable[[Any], Future[Any]]

_RETRIES = 2  # for a worker that dies; an exception would only be raised again
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextmanager
def on_processes(function: Callable[[Any], Any], count: int) -> Iterator[Submit]:
    """A pool fails all its work when one process dies, so each process is a pool of its own."""
    # Unlike the standard library's, these do not run the caller's script again.
    start = partial(_start, os.getpid(), function.__module__)
    new_pool = partial(ProcessPoolExecutor, 1, initializer=start, env=_ONE_THREAD)
    pools = [new_pool() for _ in range(count)]
    idle: SimpleQueue[int] = SimpleQueue()
    for slot in range(count):
        idle.put(slot)

    def call(argument: Any) -> Any:
        slot = idle.get()
        try:
            for _ in range(1 + _RETRIES):
                with suppress(BrokenExecutor):
                    return pools[slot].submit(function, argument).result()
                pools[slot] = new_pool()
            raise InputError(f"its worker died {1 + _RETRIES} times, perhaps for lack of memory")
        finally:
            idle.put(slot)

    threads = ThreadPoolExecutor(count)
    try:
        yield lambda argument: threads.submit(call, argument)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        stopping, pools[:] = list(pools), []  # a thread that goes on can start no other
        for pool in stopping:
            pool.shutdown(kill_workers=True)


@contextmanager
def on_ray(function: Callable[[Any], Any], address: str, gpu: bool) -> Iterator[Submit]:
    """Uses the caller's connection if there is one, and never starts a cluster."""
    ray = require("ray", "ray")
    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                _knock(address)
                ray.init(address, logging_level="error", log_to_driver=False)
            except (OSError, ValueError, RuntimeError) as error:
                reason = " ".join(str(error).split())
                raise SetupError(f"cannot join a Ray cluster at {address}: {reason}") from error
            stack.callback(ray.shutdown)
        if gpu and not ray.cluster_resources().get("GPU"):
            raise SetupError("the Ray cluster has no GPU: choose the device cpu")
        remote = ray.remote(num_cpus=1, num_gpus=int(gpu), max_retries=_RETRIES)(function)
        running = set()

        def submit(argument: Any) -> Future[Any]:
            task = remote.remote(argument)
            running.add(task)
            future = task.future()
            future.add_done_callback(lambda _: running.discard(task))  # frees its result
            return future

        try:
            yield submit
        finally:
            for task in running.copy():
                ray.cancel(task, force=True)


def _start(parent: int, module: str) -> None:
    def watch() -> None:
        """A worker whose parent was killed would wait for ever to hand its result over."""
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    with quick_imports():
        import_module(module)


def _knock(address: str) -> None:
    """Ray takes minutes to give up on an address where nothing listens."""
    if address != "auto":
        place = urlsplit(address if "://" in address else f"//{address}")
        if not place.hostname or not place.port:
            raise ValueError("write HOST:PORT, ray://HOST:PORT or auto")
        socket.create_connection((place.hostname, place.port), timeout=10).close()
