"""Cheap judgements of a box's pixels, made before any descriptor is paid for."""

import math

import cv2
import numpy as np

from mot_plugins.core.boxes import areas, intersection, share_inside
from mot_plugins.core.frames import crop

_SIDE = 32
_GLANCE = 4
_EXPOSED = 0.8  # the share of a box that a good view shows
_SHARP = 0.45  # fine detail over contrast, in a picture of _SIDE pixels that is in focus


def patch(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    return cv2.resize(crop(frame, box), (_SIDE, _SIDE))


def glance(patch: np.ndarray) -> np.ndarray:
    """A few blurred pixels: enough to notice that a box shows something else."""
    return cv2.resize(patch, (_GLANCE, _GLANCE), interpolation=cv2.INTER_AREA)


def change(before: np.ndarray, after: np.ndarray) -> float:
    """Between two glances, as a share of their brightness."""
    return cv2.norm(before, after, cv2.NORM_L1) / (sum(cv2.sumElems(before)) + 20 * before.size)


def exposure(boxes: np.ndarray, height: int, width: int) -> list[float]:
    """The share of each box that is in the picture and not behind another."""
    area = areas(boxes)
    shared = intersection(boxes[:, None], boxes)
    np.fill_diagonal(shared, 0)
    # A smaller box is likely behind this one, and a far larger one around it, like a body.
    shared *= (area > 0.7 * area[:, None]) & (area < 9 * area[:, None])
    hidden = shared.max(axis=1, initial=0) / np.maximum(area, 1)
    return (share_inside(boxes, (height, width)) - hidden).tolist()


def clarity(patch: np.ndarray, box: np.ndarray, blur_matters: bool = True) -> float:
    """From 0 to 1. It is 0.5 at 16 pixels, or when blurred to about as little detail."""
    left, top, right, bottom = box.tolist()
    size = min(math.sqrt(max((right - left) * (bottom - top), 0)) / _SIDE, 1)
    if not blur_matters:
        return size
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
    # The middle only, as the edges of a blurred face's box may hold a sharp background.
    detail = np.abs(cv2.Laplacian(grey, cv2.CV_16S)[4:-4, 4:-4]).mean()
    return min(size, float(detail / (grey.std() + 1)) / _SHARP)


def visibility(exposure: float) -> float:
    """0 for a box with too much of something else in it, rising to 1."""
    return min(max((exposure - _EXPOSED) / (1 - _EXPOSED) + 0.5, 0), 1)
