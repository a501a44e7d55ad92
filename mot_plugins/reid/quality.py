"""How much an embedding can be trusted, from 0 to 1, judged by what it was made from."""

import math

import cv2
import numpy as np

from mot_plugins.core.boxes import areas, intersection, share_inside
from mot_plugins.core.frames import crop

EXPOSED = 0.7  # the share of a box under which it shows too much of something else
_SIDE = 32  # pixels at which a box has all the detail that counts
_SHARP = 0.3  # fine detail over contrast, in a picture of that size that is in focus


def exposure(boxes: np.ndarray, classes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The share of each box that is in the picture, and not behind another of its class."""
    area = areas(boxes)
    shared = intersection(boxes[:, None], boxes) * (classes[:, None] == classes)
    np.fill_diagonal(shared, 0)
    shared *= area > EXPOSED * area[:, None]  # a smaller box is likely behind this one
    return share_inside(boxes, shape) - shared.max(axis=1, initial=0) / np.maximum(area, 1)


def clarity(frame: np.ndarray, box: np.ndarray, blur_matters: bool = True) -> float:
    """Falls for a box that is tiny, or blurred to as little detail."""
    size = min(math.sqrt(areas(box)) / _SIDE, 1)
    if not blur_matters:
        return size
    grey = cv2.cvtColor(cv2.resize(crop(frame, box), (_SIDE, _SIDE)), cv2.COLOR_BGR2GRAY)
    # The middle only, as the edges of a blurred face's box may hold a sharp background.
    detail = np.abs(cv2.Laplacian(grey, cv2.CV_16S)[4:-4, 4:-4]).mean()
    return min(size, float(detail / (grey.std() + 1)) / _SHARP)
