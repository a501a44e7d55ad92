"""The short-term half of a tracker, and the steps that linkers share."""

from typing import Protocol

import numpy as np
from lap import lapjv  # SciPy's takes a quarter of a second to import

from mot_plugins.core.boxes import areas, intersection
from mot_plugins.core.detections import Detections, Tracks

_SURE_SCORE = 0.8  # such a detection is an object of its own, whatever it overlaps


class Linker(Protocol):
    """Links boxes from frame to frame within a shot.

    Its input is clean: a BGR uint8 frame, and finite boxes of some size that touch the picture.
    """

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        """Take the next frame. `detections` is None when the detector was not run on it."""

    def end_shot(self) -> None:
        """End every track. Their ids are not given again."""


def assign(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the one-to-one pairing with the most gain. A gain <= 0 bars a pair."""
    if not gains.size:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    _, columns, _ = lapjv(-np.maximum(gains, 0), extend_cost=True)
    rows = np.flatnonzero((columns >= 0) & (gains[np.arange(len(gains)), columns] > 0))
    return rows, columns[rows].astype(np.int64)


def doubles(detections: Detections, rows: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Which `rows` are second boxes on the object of a stronger or `linked` detection.

    As tracks of their own, they would count as certain strangers to it.
    """
    boxes, scores, area = detections.boxes, detections.scores, areas(detections.boxes)
    larger, smaller = np.maximum(area[rows, None], area), np.minimum(area[rows, None], area)
    shared = intersection(boxes[rows, None], boxes)
    same = shared > np.maximum(0.6 * smaller, 0.1 * larger)
    same &= detections.classes[rows, None] == detections.classes
    first = scores[rows, None] < scores
    first[:, linked] = True
    return (same & first).any(axis=1) & (scores[rows] < _SURE_SCORE)
