"""Finds the videos under a folder, and knows each by its content, wherever it is moved."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mot_plugins.core.errors import InputError
from mot_plugins.core.files import digest
from mot_plugins.store.file import VideoFile
from mot_plugins.video.reader import VIDEO_SUFFIXES


def list_videos(folder: Path) -> tuple[list[Path], dict[str, str]]:
    """The videos at any depth, but for hidden ones; and why each unlisted folder is so."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: give the folder that holds the videos")
    errors: list[OSError] = []
    paths = sorted(_walk(folder, errors.append))
    # It may be a disk that is not mounted, which is no reason to take its videos for removed.
    if not paths:
        suffixes = " ".join(sorted(VIDEO_SUFFIXES))
        raise InputError(f"{folder} holds no video that can be read ({suffixes})")
    return paths, {error.filename: error.strerror or str(error) for error in errors}


def survey(
    folder: Path, paths: Iterable[Path], before: dict[str, VideoFile], failed: dict[str, str]
) -> dict[str, VideoFile]:
    """A library's files, now that `folder` holds `paths`. Unreadable ones are added to `failed`."""
    found = {}
    for path in paths:
        try:
            now, old = _stamp(path), before.get(str(path))
            key = old.key if old and old.stamp == now else _hash(path)
            found[str(path)] = VideoFile(str(folder), now, key)
        except OSError as error:
            failed[str(path)] = error.strerror or str(error)
    keys = {each.key for each in found.values()}

    def stays(path: Path, key: str) -> bool:
        if path.is_relative_to(folder):
            return any(str(place) in failed for place in (path, *path.parents))
        return key not in keys or os.path.exists(path)  # noqa: PTH110 (which never raises)

    return {path: each for path, each in before.items() if stays(Path(path), each.key)} | found


def is_unchanged(path: str, listed: VideoFile) -> bool:
    try:
        return _stamp(Path(path)) == listed.stamp
    except OSError:
        return False


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _hash(path: Path) -> str:
    if not path.is_file():  # opening a pipe would wait for ever
        raise OSError("not a regular file")
    return digest(path)[:32]


def _walk(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # links may form a loop
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in names:
            if name.startswith("annotated.") and "tracks.txt" in names:  # our own output
                continue
            if not name.startswith(".") and Path(name).suffix.lower() in VIDEO_SUFFIXES:
                yield Path(parent, name)
