"""Shares a gallery between threads, and keeps its file up to date."""

import glob
import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from weakref import WeakMethod, WeakValueDictionary

from filelock import FileLock, Timeout

from mot_plugins.core.errors import InputError, SetupError
from mot_plugins.core.files import replace_file
from mot_plugins.store import file

_SAVE_AFTER = 2.0  # seconds
_RESERVED_IDS = 100  # a crash skips up to this many, rather than give one of them twice

_stores: WeakValueDictionary[Path, "Store"] = WeakValueDictionary()
_stores_lock = threading.Lock()


def store_for(path: str | os.PathLike[str] | None) -> "Store":
    """This process's one store for a file, or a new store that has no file."""
    if path is None:
        return Store(None)
    path = Path(path).expanduser().resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"memory: {path} must be a file in a folder that exists")
    with _stores_lock:
        return _stores.setdefault(path, Store(path))


class Store:
    """Hold `lock` to use `contents`, and change them only between `open` and `close`.

    The first `open` keeps other processes out of the file until the last `close`.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.contents = file.Contents()
        self.lock = threading.RLock()
        self._users = 0
        self._file_lock = FileLock(f"{path}.lock", timeout=0, thread_local=False)
        self._stamp: tuple[int, ...] | None = None
        self._saved_next_id = 1
        self._timer: threading.Timer | None = None  # runs while there are unsaved changes
        self._delay = _SAVE_AFTER

    def refresh(self) -> None:
        """Read the file if it is not the one last read or written here."""
        with self.lock:
            if self.path and not self._users and (stamp := _stamp(self.path)) != self._stamp:
                self.contents = file.read(self.path) if stamp else file.Contents()
                self._stamp, self._saved_next_id = stamp, self.contents.gallery.next_id

    def open(self) -> None:
        with self.lock:
            if self.path and not self._users:
                self._take_file(self.path)
            self._users += 1

    def close(self) -> None:
        with self.lock:
            self._users -= 1
            # The garbage collector may call this in the middle of another user's change.
            if self.path and not self._users:
                try:
                    self.flush()
                finally:
                    self._file_lock.release()

    def flush(self) -> None:
        with self.lock:
            if self._timer or self._saved_next_id != self.contents.gallery.next_id:
                self.save()

    @contextmanager
    def changing(self) -> Iterator[file.Contents]:
        """Holds the lock, and holds back Ctrl-C, so that no half-made change reaches the file."""
        with self.lock, _uninterrupted() if self.path else nullcontext():
            yield self.contents

    @contextmanager
    def editing(self) -> Iterator[file.Contents]:
        """A change that is on disk when the block ends."""
        with self.lock:
            self.open()
            try:
                yield self.contents
                self.changed()
                if self._users > 1:  # or else closing saves it
                    self.flush()
            finally:
                self.close()

    def changed(self) -> None:
        """Call after a change, with the lock held, and before any new id is shown."""
        if self.path and self.contents.gallery.next_id > self._saved_next_id:
            self.save()
        elif self.path and not self._timer:
            # If its thread were the last to hold us, freeing tensors at exit would abort Python.
            save = WeakMethod(self._save_when_due)
            self._timer = threading.Timer(self._delay, lambda: (alive := save()) and alive())
            self._timer.daemon = True
            self._timer.start()

    def save(self, reserve: bool = True) -> None:
        if not self.path:
            return
        start = time.monotonic()
        next_id = self.contents.gallery.next_id + (_RESERVED_IDS if reserve and self._users else 0)
        replace_file(self.path, file.encode(self.contents, next_id))
        self._stamp, self._saved_next_id = _stamp(self.path), next_id
        # A large memory is saved less often, so that saving stays a small part of the time.
        self._delay = max(_SAVE_AFTER, 50 * (time.monotonic() - start))
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _save_when_due(self) -> None:
        with self.lock:
            if self._timer is not threading.current_thread() or not self._users:
                return
            try:
                self.save()
            except OSError as error:  # tracking goes on, and the next change tries again
                self._timer = None
                logging.getLogger(__name__).warning("cannot save %s: %s", self.path, error)

    def _take_file(self, path: Path) -> None:
        try:
            self._file_lock.acquire()
        except Timeout:
            raise SetupError(
                f"{path} is in use by another process: wait for it, or name another file"
            ) from None
        try:
            self.refresh()
        except BaseException:
            self._file_lock.release()
            raise
        # A save that was killed leaves a draft, with descriptors that `forget` would miss.
        for draft in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.draft"):
            draft.unlink()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


def _stamp(path: Path) -> tuple[int, ...] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
