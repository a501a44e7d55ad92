"""Cheap judgements of a box's pixels, made before any descriptor is paid for."""

import cv2
import numpy as np

from mot_plugins.boxes import areas, intersection, sizes
from mot_plugins.reid.crops import crop

_SIDE = 32
_GLANCE = 4


def patch(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    return cv2.resize(crop(frame, box), (_SIDE, _SIDE))


def glance(patch: np.ndarray) -> np.ndarray:
    """A few blurred pixels: enough to notice that a box shows something else."""
    return cv2.resize(patch, (_GLANCE, _GLANCE), interpolation=cv2.INTER_AREA)


def change(before: np.ndarray, after: np.ndarray) -> float:
    """Between two glances, as a share of their brightness."""
    return cv2.norm(before, after, cv2.NORM_L1) / (sum(cv2.sumElems(before)) + 20 * before.size)


def exposure(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """The share of each box that is in the picture and under no other box of about its size."""
    area = areas(boxes)
    shared = intersection(boxes[:, None], boxes)
    np.fill_diagonal(shared, 0)
    # A much larger box surrounds this one, as a person does their face, and need not hide it.
    shared *= area < 4 * area[:, None]
    inside = intersection(boxes, np.array([0, 0, width, height], np.float32))
    return (inside - shared.max(axis=1, initial=0)) / np.maximum(area, 1)


def clarity(patch: np.ndarray, box: np.ndarray) -> float:
    """0 for a tiny, flat or blurred view, rising to 1."""
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
    detail = cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L1) / grey.size
    sharpness = detail / (cv2.meanStdDev(grey)[1].item() + 2)
    size = np.sqrt(sizes(box).prod())
    return float(np.clip(min((size - 12) / 24, (sharpness - 0.1) / 0.2), 0, 1))
