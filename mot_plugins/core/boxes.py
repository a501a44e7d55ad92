"""Geometry of upright boxes, as arrays of shape (..., 4)."""

import numpy as np


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    """Left, top, width, height to corners x1, y1, x2, y2, which everything else here takes."""
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:4]], axis=-1)


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], sizes(boxes)], axis=-1)


def sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:4] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:4]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Shared area. Broadcasts: pass `a[:, None]` for every pair."""
    sides = np.minimum(a[..., 2:4], b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2])
    sides = np.maximum(sides, 0)
    return sides[..., 0] * sides[..., 1]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union. Broadcasts: pass `a[:, None]` for every pair."""
    shared = intersection(a, b)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-9)


def share_inside(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How much of each box lies in a picture of this shape."""
    picture = np.array([0, 0, shape[1], shape[0]], boxes.dtype)
    return intersection(boxes, picture) / np.maximum(areas(boxes), 1e-9)
