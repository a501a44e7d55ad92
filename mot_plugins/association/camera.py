"""The camera's own motion, from the optical flow of a few points on thumbnails."""

import cv2
import numpy as np

_PIXELS = 160 * 120  # in a thumbnail
_GRID = np.mgrid[0.06:0.94:8j, 0.08:0.92:6j].reshape(2, -1).T  # as shares of width and height
_MIN_POINTS = 10


class Camera:
    def __init__(self) -> None:
        self._previous: np.ndarray = np.zeros((0, 0), np.uint8)

    def move(self, frame: np.ndarray, objects: np.ndarray) -> np.ndarray | None:
        """The (2, 3) transform from the last frame to this one; None if still or unknown.

        `objects` are the boxes, in the last frame, of things that may move by themselves.
        """
        size = np.array(frame.shape[1::-1])
        shrink = max(float(np.sqrt(size.prod() / _PIXELS)), 1)
        small = np.maximum(size / shrink, 1).astype(int)
        # Sampling at twice the size and halving aliases little, and costs the same for any frame.
        doubled = cv2.cvtColor(cv2.resize(frame, (2 * small).tolist()), cv2.COLOR_BGR2GRAY)
        previous, self._previous = self._previous, cv2.resize(doubled, small.tolist())
        points = (_GRID * size)[:, None]
        near = (points > objects[:, :2] - 4 * shrink) & (points < objects[:, 2:] + 4 * shrink)
        before = (_GRID[~near.all(-1).any(-1)] * small).astype(np.float32)
        if previous.shape != self._previous.shape or len(before) < _MIN_POINTS:
            return None
        after, found, _ = cv2.calcOpticalFlowPyrLK(
            previous, self._previous, before, before.copy(), winSize=(9, 9), maxLevel=3
        )
        before, after = before[found[:, 0] > 0], after[found[:, 0] > 0]
        moved = np.count_nonzero(np.hypot(*(after - before).T) > 0.1)
        if moved < max(_MIN_POINTS, len(before) / 2):
            return None
        matrix, agree = cv2.estimateAffinePartial2D(
            before * size / small, after * size / small, ransacReprojThreshold=shrink, maxIters=100
        )
        return matrix if agree.sum() >= max(_MIN_POINTS, len(before) / 3) else None
