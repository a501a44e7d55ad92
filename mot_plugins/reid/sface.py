"""SFace, a small face recognition model from OpenCV's model zoo."""

import cv2
import numpy as np
import torch

from mot_plugins.models import cache, runtime
from mot_plugins.reid.faces import FaceBackend

_SIDE = 112
# Where ArcFace-style models expect the five landmarks, as x + iy.
_TEMPLATE = np.array(
    [38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j]
)


def align(frame: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Cut out a face by the similarity transform that best fits its landmarks to the template."""
    points = landmarks[:, 0] + 1j * landmarks[:, 1]
    centred = points - points.mean()
    turn = np.vdot(centred, _TEMPLATE - _TEMPLATE.mean()) / np.vdot(centred, centred)
    shift = _TEMPLATE.mean() - turn * points.mean()
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return cv2.warpAffine(frame, matrix, (_SIDE, _SIDE))


class SFace(FaceBackend):
    dimension = 128
    clear_length = 12.0  # profiles and blurred faces get shorter embeddings

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._run = runtime.Embedder(cache.shared_session("sface", device), device)

    def embed(self, frame: np.ndarray, landmarks: list[np.ndarray]) -> np.ndarray:
        faces = [align(frame, points) for points in landmarks]
        return self._run(cv2.dnn.blobFromImages(faces, swapRB=True))
