"""Where one picture is fading into another."""

from collections import deque

import cv2
import numpy as np

from mot_plugins.core.frames import crop

_SIZE = (96, 54)
_SPANS = (1, 3, 9)  # frames: for quick dissolves and for slow ones
LAG = max(_SPANS)  # frames for which a dissolve may go unnoticed
_EVEN = 6  # times its distance from halfway, by which a pixel must have moved
_FRAME, _BOX = 0.25, 0.5  # shares of their pixels. Motion seldom gives a frame over 0.2
_BLACK = 12  # bars around the picture have no say


class Dissolves:
    """In a dissolve each pixel moves evenly from one value to another. In motion, few do."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=2 * max(_SPANS) + 1)

    def update(self, frame: np.ndarray, boxes: np.ndarray) -> list[bool]:
        """Take the next frame, and say which of its boxes show two pictures at once."""
        # Single pixels, not means of them, which would also move evenly in a slow pan.
        sample = cv2.resize(frame, _SIZE, interpolation=cv2.INTER_NEAREST)
        self._recent.append(now := cv2.cvtColor(sample, cv2.COLOR_BGR2GRAY))
        masks = (self._even(span) for span in _SPANS if 2 * span < len(self._recent))
        even = max(masks, key=np.count_nonzero, default=np.zeros_like(now))
        lit = max(int(np.count_nonzero(now > _BLACK)), now.size // 10)
        if np.count_nonzero(even) > _FRAME * lit:
            return [True] * len(boxes)
        scaled = boxes * (np.divide(_SIZE, frame.shape[1::-1]).tolist() * 2)
        parts = (crop(even, box) for box in scaled)
        # A few pixels may all move evenly by chance.
        return [int(np.count_nonzero(part)) > _BOX * part.size + _EVEN for part in parts]

    def _even(self, span: int) -> np.ndarray:
        last, middle, first = (self._recent[-1 - n * span] for n in range(3))
        bend = cv2.absdiff(middle, cv2.addWeighted(last, 0.5, first, 0.5, 0))
        return cv2.absdiff(last, first) // _EVEN > bend
