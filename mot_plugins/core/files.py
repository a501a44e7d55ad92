"""Writing a file so that a reader, or a crash, never sees half of it; and knowing it again."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafting(path: Path, draft: Path | None = None) -> Iterator[Path]:
    """A draft to write to, which replaces `path` in one step unless there is an error.

    By default it is hidden, and only its owner can read it.
    """
    if draft is None:
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".draft")
        os.close(handle)
        draft = Path(name)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    """Put `content` at `path` in one step, for its owner alone, and see it onto the disk."""
    with drafting(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
