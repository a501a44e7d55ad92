"""Frames as every part of the package takes them."""

import os

import cv2
import numpy as np

from mot_plugins.core.errors import InputError

_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


def as_bgr(frame: np.ndarray) -> np.ndarray:
    """(height, width, 3) uint8, from a grey, BGR or BGRA picture."""
    channels = frame.shape[2] if check_frame(frame).ndim == 3 else 1
    return frame if channels == 3 else cv2.cvtColor(frame, _TO_BGR[channels])


def check_frame(frame: np.ndarray, name: str = "a frame", side: int = 1) -> np.ndarray:
    if not isinstance(frame, np.ndarray):
        raise InputError(f"{name} must be a NumPy image, not {type(frame).__name__}")
    shaped = frame.ndim >= 2 and frame.shape[2:] in [(), (1,), (3,), (4,)]
    if frame.dtype != np.uint8 or not shaped or min(frame.shape[:2]) < side:
        raise InputError(
            f"{name} must be a uint8 image (grey, BGR or BGRA) of at least {side}x{side} pixels, "
            f"not {frame.dtype} of shape {frame.shape}"
        )
    return frame


def read_image(path: str | os.PathLike[str]) -> np.ndarray | None:
    """In BGR; None if the file is no picture."""
    data = np.fromfile(path, np.uint8)  # imread cannot take accents on Windows
    return cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None


def crop(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The box's pixels; at least one, wherever it lies."""
    left, top, right, bottom = (max(int(edge), 0) for edge in box.tolist())
    left, top = min(left, frame.shape[1] - 1), min(top, frame.shape[0] - 1)
    return frame[top : max(bottom, top + 1), left : max(right, left + 1)]
