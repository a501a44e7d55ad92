"""Cutting boxes out for a network that takes a fixed size."""

from collections.abc import Sequence

import cv2
import numpy as np

from mot_plugins.core.frames import crop

IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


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
