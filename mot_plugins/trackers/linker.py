"""The short-term half of a tracker, and the assignment step that linkers share."""

from typing import Protocol

import numpy as np
from lap import lapjv  # SciPy's takes a quarter of a second to import

from mot_plugins.detections import Detections, Tracks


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
