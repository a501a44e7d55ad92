"""Frames as every part of the package takes them."""

import cv2
import numpy as np

from mot_plugins.errors import InputError

_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


def as_bgr(frame: np.ndarray) -> np.ndarray:
    """(height, width, 3) uint8, from a grey, BGR or BGRA picture."""
    if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8 or frame.ndim not in (2, 3):
        found = f"{frame.dtype} {frame.shape}" if isinstance(frame, np.ndarray) else type(frame)
        raise InputError(f"a frame must be a uint8 array of (height, width, channels), not {found}")
    channels = frame.shape[2] if frame.ndim == 3 else 1
    if channels not in (1, 3, 4) or not frame.size:
        raise InputError(f"a frame must have pixels, and 1, 3 or 4 channels: {frame.shape}")
    return frame if channels == 3 else cv2.cvtColor(frame, _TO_BGR[channels])
