"""The pooled features of a pretrained network from the timm library."""

import numpy as np
import torch

from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import SetupError, require
from mot_plugins.reid import crops


class TimmBackend:
    def __init__(self, device: torch.device, name: str) -> None:
        timm = require("timm", "timm")
        try:
            model = timm.create_model(name, pretrained=True, num_classes=0)
        except Exception as error:  # an unknown name, or any failure of the download
            reason = " ".join(str(error).split())
            raise SetupError(f"reid: timm cannot load {name!r}: {reason}") from error
        self._model, self._device = model.eval().to(device), device
        preprocessing = timm.data.resolve_model_data_config(model)
        self._size = preprocessing["input_size"][1:]
        self._mean, self._std = ([255 * x for x in preprocessing[key]] for key in ("mean", "std"))

    @torch.inference_mode()
    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        images = crops.batch(frame, detections.boxes, self._size, self._mean, self._std)
        return self._model(torch.from_numpy(images).to(self._device)).cpu().numpy()
