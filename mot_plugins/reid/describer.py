"""A backend as the trackers use it: named, checked, counted, and tied to a memory."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError
from mot_plugins.reid import registry
from mot_plugins.reid.backend import Learned
from mot_plugins.store.file import Contents

_BATCH = 16  # bounds a network's working memory in a crowd


@dataclass(frozen=True)
class View:
    vector: np.ndarray  # of unit length
    confidence: float  # from 0 to 1


class Describer:
    def __init__(self, spec: str, names: Mapping[int, str] | None, device: torch.device) -> None:
        if spec == "auto":
            spec, reason = registry.choose(names)
            logging.getLogger(__name__).info("reid: auto takes %s, as %s", spec, reason)
        self.spec, self.device = spec, device
        self.backend = registry.create(spec, device)
        self.needs_detail: bool = getattr(self.backend, "needs_detail", True)
        self.count = 0
        self._width = 0

    def __call__(self, frame: np.ndarray, detections: Detections) -> list[View | None]:
        """A view for each detection, or None where the backend has none."""
        self.count += len(detections)
        return [
            view
            for start in range(0, len(detections), _BATCH)
            for view in self._describe(frame, detections[start : start + _BATCH])
        ]

    def bind(self, contents: Contents, label: object) -> None:
        """Make this the backend of a memory, or refuse if that was made with another."""
        name = self.spec.partition(":")[0]
        own = getattr(self.backend, "fingerprint", None)
        fingerprint = f"{name} {own}" if own else self.spec
        if contents.fingerprint not in (None, fingerprint):
            other = "other weights or options of " * (contents.reid == self.spec)
            raise InputError(
                f"{label} was made with {other}reid: {contents.reid}, and its descriptors cannot "
                f"be compared with those of {self.spec}: use that backend, or another file"
            )
        if isinstance(self.backend, Learned):
            if contents.learned:
                self.backend.restore(contents.learned)
            contents.learned = self.backend.state()
        contents.reid, contents.fingerprint = self.spec, fingerprint
        gallery = contents.gallery
        gallery.calibration.prior = getattr(self.backend, "stranger_distance", None)
        gallery.calibration.prior_spread = getattr(self.backend, "stranger_spread", None)
        gallery.memory.move_to(self.device)
        self._width = gallery.memory.vectors.shape[1]

    def _describe(self, frame: np.ndarray, detections: Detections) -> list[View | None]:
        vectors = np.asarray(self.backend.describe(frame, detections), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(detections):
            raise InputError(
                f"reid: {self.spec} gave shape {vectors.shape} for {len(detections)} detections"
            )
        norms = np.linalg.norm(vectors, axis=1)
        usable = np.isfinite(norms) & (norms > 0)
        if usable.any():
            self._width = self._width or vectors.shape[1]
            if vectors.shape[1] != self._width:
                raise InputError(
                    f"reid: {self.spec} gave {vectors.shape[1]} numbers for a descriptor, and the "
                    f"memory holds {self._width}: use the same model, or another memory"
                )
        clear = getattr(self.backend, "clear_length", 0)
        return [
            View(vector / norm, (norm / max(clear, norm)) ** 2) if ok else None
            for vector, norm, ok in zip(vectors, norms.tolist(), usable, strict=True)
        ]
