"""A whole video's boxes with their ids: ground truth, or what a tracker gave."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np

from mot_plugins.core.boxes import to_xywh
from mot_plugins.core.classes import Names
from mot_plugins.core.detections import Tracks

Namer = Callable[[int], str | None]


def nameless(_: int) -> None:
    return None


@dataclass(frozen=True, eq=False)
class Table:
    """A row for each box, in any order. No id is in a frame twice."""

    frames: np.ndarray  # (N,) from 1
    ids: np.ndarray  # (N,)
    boxes: np.ndarray  # (N, 4) corners x1, y1, x2, y2
    scores: np.ndarray  # (N,)
    classes: np.ndarray | None = None  # (N,) class numbers, where they are known

    # The rest is for ground truth.
    unscored: "Table | None" = None  # boxes that need not be found
    distractors: "Table | None" = None  # the same, and a track on one is no false positive
    annotated: np.ndarray | None = None  # the sorted frames that were labelled, if not all

    @classmethod
    def from_tracks(cls, tracks: Iterable[Tracks], frames: Iterable[int] | None = None) -> Self:
        """Collect each frame's `Tracks`. The frames are 1, 2, 3... unless given."""
        parts = [(0, Tracks.empty())]
        parts += zip(count(1) if frames is None else frames, tracks, strict=False)
        return cls(
            np.repeat([frame for frame, _ in parts], [len(part) for _, part in parts]),
            np.concatenate([part.ids for _, part in parts]),
            np.concatenate([part.boxes for _, part in parts]),
            np.concatenate([part.scores for _, part in parts]),
            np.concatenate([part.classes for _, part in parts]),
        )

    @classmethod
    def join(cls, tables: Sequence["Table"]) -> Self:
        """The rows of one or more tables, with their frames and ids as they are."""
        columns = ("frames", "ids", "boxes", "scores")
        frames, ids, boxes, scores = (
            np.concatenate([getattr(table, column) for table in tables]) for column in columns
        )
        known = [table.classes for table in tables if table.classes is not None]
        classes = np.concatenate(known) if len(known) == len(tables) else None
        return cls(frames, ids, boxes, scores, classes)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: np.ndarray | list[int] | slice) -> Self:
        return replace(
            self,
            frames=self.frames[rows],
            ids=self.ids[rows],
            boxes=self.boxes[rows],
            scores=self.scores[rows],
            classes=None if self.classes is None else self.classes[rows],
        )

    def ordered(self) -> Self:
        """By frame, then by id."""
        return self[np.lexsort((self.ids, self.frames))]

    def by_frame(self) -> Callable[[int], Self]:
        """A quick way to the rows of any frame."""
        table = self.ordered()
        frames = np.ascontiguousarray(table.frames, np.int64)
        return lambda number: table[slice(*np.searchsorted(frames, [number, number + 1]))]

    def relabel(self, resolve: Callable[[int], int]) -> Self:
        """Pass each id through `resolve`, as when applying merges."""
        ids, rows = np.unique(self.ids, return_inverse=True)
        return replace(self, ids=np.array([resolve(i) for i in ids.tolist()], np.int64)[rows])

    def repeat(self) -> tuple[int, int] | None:
        """Two rows that share a frame and an id, if there are any."""
        order = np.lexsort((self.ids, self.frames))
        same = (np.diff(self.frames[order]) == 0) & (np.diff(self.ids[order]) == 0)
        if not same.any():
            return None
        first = same.argmax()
        return int(order[first]), int(order[first + 1])


def class_names(rows: Tracks | Table, names: Names) -> dict[int, str]:
    """By id: the name of the class that most of its rows have. Left out if that is unknown."""
    if rows.classes is None or not names:
        return {}
    votes = Counter(zip(rows.ids.tolist(), rows.classes.tolist(), strict=True))
    winners = dict(pair for pair, _ in reversed(votes.most_common()))
    return {identity: names[number] for identity, number in winners.items() if number in names}


def format_rows(frames: int | np.ndarray, rows: Tracks | Table) -> str:
    """MOTChallenge lines, for one frame's `Tracks` or for a `Table` with its frames."""
    columns = np.broadcast_to(frames, len(rows)), rows.ids, *to_xywh(rows.boxes).T, rows.scores
    line = "{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.4g},-1,-1,-1\n"
    return "".join(map(line.format, *(column.tolist() for column in columns)))
