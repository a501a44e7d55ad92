"""Shot cuts and lost signals, from a thumbnail of each frame."""

import cv2
import numpy as np

_MIN_CHANGE = 10  # mean change of a thumbnail's pixel, on 0..255
_SURGE = 3  # times the recent change: steady fast motion is no cut
_MAX_OUTAGE = 600  # black frames after which the shot is over


class Shots:
    """Compares each frame with the last that had a picture.

    Attributes:
        blank: the last frame was black, as those of a stream without signal are.
    """

    def __init__(self) -> None:
        self.blank = False
        self._last: np.ndarray | None = None
        self._recent = 0.0
        self._outage = 0

    @property
    def interrupted(self) -> bool:
        """There was a picture, and now there is none."""
        return self.blank and self._last is not None

    def update(self, frame: np.ndarray) -> bool:
        """Whether this frame begins a new shot."""
        # Sampling first keeps the cost the same from 360p to 4K.
        sample = cv2.resize(frame, (64, 36))
        self.blank = bool(sample.max() < 4)
        outage, self._outage = self._outage, self._outage + 1 if self.blank else 0
        if self.blank:
            return False
        last, self._last = self._last, cv2.resize(sample, (16, 9), interpolation=cv2.INTER_AREA)
        if last is None:
            return False
        change = cv2.norm(self._last, last, cv2.NORM_L1) / last.size
        bar = max(_MIN_CHANGE, _SURGE * self._recent)
        # A cut counts only in part, so that it hides no other cut just after it.
        self._recent += 0.25 * (min(change, bar) - self._recent)
        return change > bar or outage > _MAX_OUTAGE
