"""Cutting boxes out for a network that takes a fixed size."""

from collections.abc import Sequence

import cv2
import numpy as np

IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def crop(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The box's pixels; at least one, wherever it lies."""
    left, top, right, bottom = (max(int(edge), 0) for edge in box.tolist())
    left, top = min(left, frame.shape[1] - 1), min(top, frame.shape[0] - 1)
    return frame[top : max(bottom, top + 1), left : max(right, left + 1)]


def batch(
    frame: np.ndarray,
    boxes: np.ndarray,
    size: tuple[int, int],
    mean: Sequence[float],
    std: Sequence[float],
    rgb: bool = True,
) -> np.ndarray:
    """(N, 3, height, width) floats, as (pixel - mean) / std with pixels from 0 to 255."""
    pixels = cv2.dnn.blobFromImages(
        [crop(frame, box) for box in boxes], size=size[::-1], swapRB=rgb
    )
    centre, scale = (np.array(values, np.float32)[:, None, None] for values in (mean, std))
    return (pixels - centre) / scale
