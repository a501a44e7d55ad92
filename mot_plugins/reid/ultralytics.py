"""Ultralytics' re-identification models, and its other models as embedders."""

from pathlib import Path

import numpy as np
import torch

from mot_plugins.core.boxes import centres, sizes
from mot_plugins.core.detections import Detections
from mot_plugins.core.files import digest
from mot_plugins.integrations import yolo


class UltralyticsBackend:
    def __init__(self, device: torch.device, model: str) -> None:
        path, self._encoder = yolo.load_reid(model, device)
        self.fingerprint = digest(Path(path))

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        boxes = np.hstack([centres(detections.boxes), sizes(detections.boxes)])
        found = self._encoder(frame, boxes)  # None for a box with no pixels
        width = max((vector.size for vector in found if vector is not None), default=0)
        return np.stack([np.zeros(width) if each is None else each.ravel() for each in found])
