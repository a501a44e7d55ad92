"""The camera's own motion, measured on thumbnails."""

import cv2
import numpy as np

PIXELS = 160 * 120
MIN_POINTS = 10
_GRID = np.mgrid[0.06:0.94:8j, 0.08:0.92:6j].reshape(2, -1).T


class Camera:
    def __init__(self) -> None:
        self._previous = np.zeros((0, 0), np.uint8)

    def move(self, frame: np.ndarray, objects: np.ndarray) -> np.ndarray | None:
        """The (2, 3) transform from the last frame to this one; None if still or unknown.

        `objects` are boxes in the last frame that move by themselves.
        """
        size = np.array(frame.shape[1::-1])
        shrink = max(float(np.sqrt(size.prod() / PIXELS)), 1)
        small = np.maximum(size / shrink, 1).astype(int)
        doubled = cv2.resize(frame, (2 * small).tolist())
        grey = cv2.resize(cv2.cvtColor(doubled, cv2.COLOR_BGR2GRAY), small.tolist())
        previous, self._previous = self._previous, grey
        if previous.shape != grey.shape or not len(objects):
            return None
        points = (_GRID * size)[:, None]
        near = (points > objects[:, :2] - 4 * shrink) & (points < objects[:, 2:] + 4 * shrink)
        before = (_GRID[~near.all(-1).any(-1)] * small).astype(np.float32)
        if len(before) < MIN_POINTS:
            return None
        after, found, _ = cv2.calcOpticalFlowPyrLK(
            previous, grey, before, before.copy(), winSize=(9, 9), maxLevel=3
        )
        before, after = before[found[:, 0] > 0], after[found[:, 0] > 0]
        if len(before) < MIN_POINTS or np.median(np.hypot(*(after - before).T)) < 0.1:
            return None
        matrix, agree = cv2.estimateAffinePartial2D(
            before * size / small, after * size / small, ransacReprojThreshold=shrink, maxIters=100
        )
        return matrix if agree.sum() >= max(MIN_POINTS, len(before) / 3) else None
