"""From a frame to contrast-normalised patches."""

import cv2
import numpy as np
import torch
from torch import Tensor


def resample(frame: np.ndarray, boxes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Cut `boxes` (n, 4), as corners, out of `frame`, each scaled to `shape` (height, width).

    Returns (n, height, width, channels). Boxes may be fractional, and may leave the frame, whose
    edge is then repeated. The cost does not depend on the size of the frame or of the boxes.
    """
    height, width = shape
    crops = np.empty((len(boxes), height, width, *frame.shape[2:]), frame.dtype)
    for crop, (left, top, right, bottom) in zip(crops, boxes.tolist(), strict=True):
        # Interpolation alone aliases when it shrinks much, so sample finer and then average.
        fine = 2 if (right - left) * (bottom - top) > 4 * width * height else 1
        across, down = (right - left) / (width * fine), (bottom - top) / (height * fine)
        to_frame = [[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]]
        sampled = cv2.warpAffine(
            frame,
            np.array(to_frame),
            (width * fine, height * fine),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if fine > 1:
            sampled = cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA)
        crop[:] = sampled.reshape(crop.shape)
    return crops if frame.ndim == 3 else crops[..., None]


def extract(images: Tensor, size: int, stride: int) -> Tensor:
    """Square patches: (..., height, width, channels) to (..., rows, columns, size² channels)."""
    channels = images.shape[-1]
    # With the channels folded into the width, each line of a patch is one run of memory.
    lines = images.float().flatten(-2)
    patches = lines.unfold(-2, size, stride).unfold(-2, size * channels, stride * channels)
    return patches.flatten(-2)


def normalise(patches: Tensor, floor: float) -> Tensor:
    """Take away each patch's mean, and divide by the root of its variance plus `floor`.

    Raising `floor` (in squared grey levels) keeps faint texture and noise faint.
    """
    return torch.nn.functional.layer_norm(patches, patches.shape[-1:], eps=floor)
