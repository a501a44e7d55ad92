"""What is kept of a tracked video: rows, times, cuts and each id's best picture."""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Self

import cv2
import numpy as np

from mot_plugins.core.boxes import areas, centres, intersection, share_inside, sizes
from mot_plugins.core.classes import Names
from mot_plugins.core.table import Table, class_names

if TYPE_CHECKING:
    from mot_plugins.pipeline.loop import Step

_ROW = np.dtype(
    [("frames", "i4"), ("ids", "i8"), ("boxes", "f4", 4), ("scores", "f4"), ("classes", "i4")]
)
_PICTURE = np.dtype([("row", "i8"), ("quality", "f4"), ("size", "i4")])
_THUMBNAIL_SIZE = 96

Resolve = Callable[[int, int], int | None]  # as `People.resolve`


@dataclass(frozen=True)
class Thumbnail:
    quality: float
    jpeg: bytes


@dataclass(frozen=True)
class Recording:
    """Plain data, which can be sent to another process."""

    table: Table  # in order of frame
    times: np.ndarray  # (frames,) seconds; frame n is at times[n - 1]
    cuts: list[int]  # the frames that begin a new shot
    thumbnails: dict[int, list[Thumbnail]]  # by id, best first: one from each id merged into it
    names: Names = field(default_factory=dict)  # of the table's classes

    def class_names(self) -> dict[int, str]:
        """By id, for those whose class is known."""
        return class_names(self.table, self.names)

    def merged(self, resolve: Callable[[int], int]) -> Self:
        """With each id replaced by `resolve(id)`."""
        thumbnails: dict[int, list[Thumbnail]] = {}
        for given, pictures in self.thumbnails.items():
            thumbnails.setdefault(resolve(given), []).extend(pictures)
        table = _relabelled(self.table, self.table.relabel(resolve).ids)
        for identity in np.unique(table.ids).tolist():  # one kept apart still needs a picture
            thumbnails.setdefault(identity, self.thumbnails.get(identity, []))
        for pictures in thumbnails.values():
            pictures.sort(key=lambda picture: -picture.quality)
        return replace(self, table=table, thumbnails=thumbnails)


def finished(table: Table, resolve: Resolve) -> Table:
    """With each row's id as `resolve` gives it for its frame, and 0 for a box that was dropped."""
    ids = (resolve(id, frame) or 0 for id, frame in zip(table.ids, table.frames, strict=True))
    return _relabelled(table, np.fromiter(ids, np.int64, len(table)))


def _relabelled(table: Table, ids: np.ndarray) -> Table:
    """Where two ids of a frame would become one, as a user may force, the younger stays."""
    order = np.lexsort((table.ids, ids != table.ids, ids, table.frames))
    taken = order[1:][(np.diff(table.frames[order]) == 0) & (np.diff(ids[order]) == 0)]
    taken = taken[ids[taken] > 0]
    ids[taken] = table.ids[taken]
    return replace(table, ids=ids)


class Recorder:
    """Collects steps into a `Recording`. They wait on disk, so a long run's memory stays flat."""

    def __init__(self) -> None:
        # Each is closed by `finish`.
        self._rows, self._pictures, self._jpegs = (TemporaryFile() for _ in range(3))  # noqa: SIM115
        self._times = array("d")
        self._cuts: list[int] = []
        self._best: dict[int, float] = {}  # of each id's pictures, since it came on screen
        self._names: Names = {}

    def __len__(self) -> int:
        return len(self._times)

    def add(self, step: "Step") -> None:
        """Take the next step, before anything is drawn on its image."""
        tracks, first = step.tracks, self._rows.tell() // _ROW.itemsize
        rows = np.empty(len(tracks), _ROW)
        rows["frames"], rows["ids"] = step.number, tracks.ids
        rows["boxes"], rows["scores"] = tracks.boxes, tracks.scores
        rows["classes"], self._names = tracks.classes, step.names
        self._rows.write(rows.tobytes())
        self._times.append(step.time)
        if step.cut and step.number > 1:
            self._cuts.append(step.number)
        # Each appearance gets pictures of its own, as finishing may give it to someone else.
        self._best = {i: 0 if step.cut else self._best.get(i, 0) for i in tracks.ids.tolist()}
        for row, (id, quality) in enumerate(
            zip(self._best, _qualities(step).tolist(), strict=True)
        ):
            if quality > 1.1 * self._best[id]:
                self._best[id] = quality
                size = self._jpegs.write(_picture(step.image, tracks.boxes[row]))
                self._pictures.write(np.array((first + row, quality, size), _PICTURE).tobytes())

    def finish(self, resolve: Resolve | None = None) -> Recording:
        """With the ids as given live, or as `resolve` says, less the boxes that it drops."""
        rows, pictures = _load(self._rows, _ROW), _load(self._pictures, _PICTURE)
        table = Table(rows["frames"], rows["ids"], rows["boxes"], rows["scores"], rows["classes"])
        if resolve:
            table = finished(table, resolve)
        ids, starts = table.ids[pictures["row"]], pictures["size"].cumsum() - pictures["size"]
        best = {int(ids[n]): n for n in np.argsort(pictures["quality"]) if ids[n]}
        thumbnails = {}
        with self._jpegs as jpegs:
            for id, n in best.items():
                jpegs.seek(starts[n])
                _, quality, size = pictures[n].tolist()
                thumbnails[id] = [Thumbnail(quality, jpegs.read(size))]
        times, names = np.array(self._times), dict(self._names)
        return Recording(table[table.ids > 0], times, self._cuts, thumbnails, names)


def record(steps: Iterable["Step"], resolve: Resolve | None = None) -> Recording:
    """Run a pipeline to its end."""
    recorder = Recorder()
    for step in steps:
        recorder.add(step)
    return recorder.finish(resolve)


def _load(file: IO[bytes], dtype: np.dtype) -> np.ndarray:
    with file:
        file.seek(0)
        return np.frombuffer(file.read(), dtype)


def _qualities(step: "Step") -> np.ndarray:
    """High for a confident box that is large enough, wholly in the picture and not hidden."""
    boxes = step.tracks.boxes
    area = np.maximum(areas(boxes), 1)
    visible = share_inside(boxes, step.image.shape)
    shared = intersection(boxes[:, None], boxes).sum(axis=1) / area  # 1 of it with itself
    size = np.minimum(sizes(boxes).max(axis=1, initial=0) / _THUMBNAIL_SIZE, 1)
    detected = np.where(step.tracks.indices >= 0, 1, 0.1)
    return np.maximum(step.tracks.scores, 0.1) ** 2 * size * visible * detected / shared.clip(1)


def _picture(image: np.ndarray, box: np.ndarray) -> bytes:
    centre, half = centres(box), 0.6 * sizes(box)
    left, top = np.maximum(centre - half, 0).astype(int)
    right, bottom = np.ceil(centre + half).astype(int)
    crop = image[top:bottom, left:right]
    scale = _THUMBNAIL_SIZE / max(crop.shape[:2])
    if scale < 1:
        size = [max(round(side * scale), 1) for side in crop.shape[1::-1]]
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
