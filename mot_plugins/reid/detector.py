"""The detector's own features, which cost nothing more to compute."""

import numpy as np
import torch

from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError


class DetectorBackend:
    def __init__(self, device: torch.device) -> None:
        pass

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        if detections.features is None:
            raise InputError(
                "reid: detector needs a PyTorch YOLO model, or Detections with features: "
                "choose another backend"
            )
        return detections.features
