"""Shot cuts and blank frames, from a thumbnail."""

import cv2
import numpy as np

_MIN_CHANGE = 10  # mean change of a thumbnail's pixel, on 0..255
_SURGE = 3  # times the recent change: steady fast motion is no cut


def thumbnail(frame: np.ndarray) -> np.ndarray:
    # Sampling first keeps the cost the same from 360p to 4K.
    return cv2.resize(cv2.resize(frame, (64, 36)), (16, 9), interpolation=cv2.INTER_AREA)


def is_blank(small: np.ndarray) -> bool:
    """A stream that has lost its signal delivers black frames."""
    return bool(small.max() < 4)


class CutDetector:
    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._recent = 0.0

    def update(self, small: np.ndarray) -> bool:
        """Whether this thumbnail begins a new shot."""
        last, self._last = self._last, small
        if last is None:
            return False
        change = cv2.norm(small, last, cv2.NORM_L1) / small.size
        bar = max(_MIN_CHANGE, _SURGE * self._recent)
        # A cut counts only in part, so that it hides no other cut just after it.
        self._recent += 0.25 * (min(change, bar) - self._recent)
        return change > bar
