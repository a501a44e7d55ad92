"""OSNet, a small model that tells people apart, mostly by their clothes."""

import cv2
import numpy as np
import torch

from mot_plugins.core.detections import Detections
from mot_plugins.core.frames import crop
from mot_plugins.models import cache, runtime

_SIZE = (128, 256)  # width, height

_TORSO = np.array([-1.1, -0.3, 1.1, 3.2])  # in face heights, from the middle of a face's top edge


def torso(face: np.ndarray) -> np.ndarray:
    """The head and chest under a face's box: one framing for a close-up and for a full figure."""
    left, top, right, bottom = face.tolist()
    return np.tile([(left + right) / 2, top], 2) + (bottom - top) * _TORSO


class OSNet:
    dimension = 512

    def __init__(self, device: torch.device) -> None:
        self._run = runtime.Embedder(cache.shared_session("osnet", device), device)

    def embed(self, crops: list[np.ndarray]) -> np.ndarray:
        """An embedding for each BGR uint8 picture, of any size. They are not of unit length."""
        if not crops:
            return np.zeros((0, self.dimension), np.float32)
        return self._run(cv2.dnn.blobFromImages(crops, size=_SIZE))

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        return self.embed([crop(frame, box) for box in detections.boxes])
