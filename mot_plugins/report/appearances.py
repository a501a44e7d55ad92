"""Who is on screen when, and the spreadsheet that lists it."""

import csv
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from mot_plugins.core.table import Namer, Table, nameless
from mot_plugins.store.recording import Recording

MAX_GAP = 0.5  # seconds; a shorter loss within a shot is the detector blinking, and no exit

Span = tuple[float, float]


@dataclass(frozen=True)
class Video:
    """One tracked video. Where there are several, an id means the same person in all."""

    name: str
    table: Table
    times: np.ndarray  # seconds; frame n starts at times[n - 1]
    cuts: Sequence[int] = ()  # the frames that begin a new shot
    thumbnails: Mapping[int, Sequence[bytes]] = field(default_factory=dict)  # JPEGs, best first
    file: Path | None = None  # what the page plays
    classes: Mapping[int, str] = field(default_factory=dict)  # by id, where known

    @classmethod
    def of(cls, recording: Recording, name: str, file: Path | None = None) -> Self:
        jpegs = {i: [each.jpeg for each in own] for i, own in recording.thumbnails.items()}
        classes = recording.class_names()
        return cls(name, recording.table, recording.times, recording.cuts, jpegs, file, classes)

    def edges(self) -> np.ndarray:
        """Frame n lasts from `edges[n - 1]` to `edges[n]`."""
        if not len(self.times):
            return np.zeros(1)
        step = np.median(np.diff(self.times[-9:])) if len(self.times) > 1 else 1 / 30
        return np.append(self.times, self.times[-1] + step)

    def appearances(self) -> dict[int, list[Span]]:
        """Each id's stretches on screen, as start and end in seconds."""
        order = np.lexsort((self.table.frames, self.table.ids))
        ids, frames, edges = self.table.ids[order], self.table.frames[order], self.edges()
        shots = np.searchsorted(np.sort(self.cuts), frames, "right")
        brief = (edges[frames[1:] - 1] - edges[frames[:-1]] <= MAX_GAP) & (np.diff(shots) == 0)
        goes_on = (np.diff(ids) == 0) & ((np.diff(frames) <= 1) | brief)
        spans: dict[int, list[Span]] = {}
        for first, last in runs(goes_on, len(ids)):
            span = float(edges[frames[first] - 1]), float(edges[frames[last]])
            spans.setdefault(int(ids[first]), []).append(span)
        return spans


def runs(goes_on: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The first and last of each run of rows, given whether each row continues into the next."""
    breaks = np.flatnonzero(~goes_on).tolist()
    firsts, lasts = [0, *(row + 1 for row in breaks)], [*breaks, count - 1]
    return list(zip(firsts, lasts, strict=True)) if count else []


def write_appearances(
    path: str | os.PathLike[str], videos: Iterable[Video], name: Namer = nameless
) -> None:
    """Write a CSV row for each appearance. `videos` is read once, one at a time."""
    with _sheet(path, "person", "start", "end", "id", "video", "class") as write:
        for video in videos:
            found = [(*span, i) for i, spans in video.appearances().items() for span in spans]
            for start, end, identity in sorted(found):
                person, class_name = name(identity) or identity, video.classes.get(identity)
                write(person, f"{start:.3f}", f"{end:.3f}", identity, video.name, class_name)


def write_ids(path: Path, video: Video, name: Namer) -> None:
    """Write a CSV row for each id, with what MOTChallenge's columns have no place for."""
    with _sheet(path, "id", "class", "name") as write:
        for identity in np.unique(video.table.ids).tolist():
            write(identity, video.classes.get(identity), name(identity))


@contextmanager
def _sheet(path: str | os.PathLike[str], *columns: str) -> Iterator[Callable[..., object]]:
    """A function that writes its arguments as a row, in which text stays text."""
    with Path(path).open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        yield lambda *row: writer.writerow(as_text(c) if isinstance(c, str) else c for c in row)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    cell = " ".join(cell.split())
    # Where the list separator is a semicolon, a spreadsheet begins a new cell after each.
    parts = cell.split(";")
    return ";".join("'" * part.lstrip(' "').startswith(tuple("=+-@")) + part for part in parts)
