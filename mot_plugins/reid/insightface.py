"""A recognition model of InsightFace's, run by its own library."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mot_plugins.core.errors import InputError, SetupError, require
from mot_plugins.core.files import digest
from mot_plugins.models import runtime
from mot_plugins.reid.faces import FaceBackend


class InsightFaceBackend(FaceBackend):
    """`source` is an ONNX file, a pack's folder, or the name of a pack to download."""

    def __init__(self, device: torch.device, source: str = "buffalo_l") -> None:
        super().__init__(device)
        self._library = require("insightface", "insightface")
        self._align = import_module("insightface.utils.face_align").norm_crop
        self._model = self._load(source)
        runtime.check_provider(self._model.session, device)
        self.dimension = self._model.output_shape[1]
        self.fingerprint = digest(Path(self._model.model_file))

    def embed(self, frame: np.ndarray, landmarks: list[np.ndarray]) -> np.ndarray:
        side = self._model.input_size[0]
        # One at a time, as some of these graphs have a fixed batch.
        return np.concatenate(
            [self._model.get_feat(self._align(frame, x, side)) for x in landmarks]
        )

    def _load(self, source: str) -> Any:
        path = Path(source).expanduser()
        if not path.exists():
            if not source.isidentifier():
                raise InputError(f"reid: there is no file or folder '{source}'")
            try:
                path = Path(self._library.utils.ensure_available("models", source))
            except Exception as error:  # any failure of the library's download
                raise SetupError(
                    f"cannot download InsightFace's pack {source!r} ({type(error).__name__}): "
                    "name its recognition model's file instead, as insightface:FILE"
                ) from error
        for file in sorted(path.rglob("*.onnx"), reverse=True) if path.is_dir() else [path]:
            try:
                model = self._library.model_zoo.get_model(
                    str(file), providers=runtime.providers(self._device)
                )
            except Exception as error:  # ONNX Runtime's errors share no base class
                raise InputError(f"reid: InsightFace cannot load {file}") from error
            if getattr(model, "taskname", None) == "recognition":
                return model
        raise InputError(f"reid: {path} holds no face recognition model")
