"""SFace, a small face recognition model from OpenCV's model zoo."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch

from mot_plugins.models import cache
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
    clear_length = 10.0  # profiles and blurred faces get shorter descriptors

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._session = cache.shared_session("sface", device)
        self._input = self._session.get_inputs()[0].name
        self._threads = torch.get_num_threads()

    def embed(self, frame: np.ndarray, landmarks: list[np.ndarray]) -> np.ndarray:
        batch = cv2.dnn.blobFromImages([align(frame, face) for face in landmarks], swapRB=True)
        if self._device.type == "cuda" or len(batch) == 1:
            return self._run(batch)
        # One face stays in a core's cache, and a batch does not.
        with ThreadPoolExecutor(self._threads) as pool:
            return np.concatenate(list(pool.map(self._run, batch[:, None])))

    def _run(self, batch: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._input: batch})[0]
