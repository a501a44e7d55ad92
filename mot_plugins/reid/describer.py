"""Backends as the trackers use them: chosen by class, checked, and giving embeddings by cue."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch

from mot_plugins.core.classes import Names
from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError
from mot_plugins.reid import quality, registry
from mot_plugins.reid.faces import Face, FaceBackend
from mot_plugins.reid.osnet import OSNet, torso
from mot_plugins.reid.sface import SFace

_BATCH = 16  # bounds a network's working memory in a crowd

Role = Literal["face", "torso", "body"]


class Cue(NamedTuple):
    """One kind of embedding. Only those of one name can be compared."""

    name: str
    role: Role | None = None  # of a built-in cue, whose likelihood is fitted; others calibrate
    stranger_distance: float | None = None
    stranger_spread: float | None = None


class Embedding(NamedTuple):
    vector: np.ndarray  # of unit length
    quality: float  # above 0, and up to 1


Embeddings = dict[str, Embedding]  # of one box, by the cue's name


class Model:
    """One backend. Its `cues` are its own, and for OSNet also the crop that a head frames."""

    def __init__(self, spec: str, device: torch.device) -> None:
        self.spec, self.backend = spec, registry.create(spec, device)
        own = getattr(self.backend, "fingerprint", None)
        self.name = f"{spec.partition(':')[0]} {own}" if own else spec
        self.width = 0  # of the embeddings so far, or of a memory's
        scale = (getattr(self.backend, f"stranger_{key}", None) for key in ("distance", "spread"))
        self.cues = [Cue(self.name, "face" if isinstance(self.backend, SFace) else None, *scale)]
        if isinstance(self.backend, OSNet):
            self.cues = [Cue(self.name, "body"), Cue(f"{self.name} torso", "torso")]

    def describe(self, frame: np.ndarray, detections: Detections) -> list[Embedding | None]:
        """An embedding for each detection, or None where the backend has none."""
        found: list[Embedding | None] = []
        for start in range(0, len(detections), _BATCH):
            batch = detections[start : start + _BATCH]
            vectors = np.asarray(self.backend.describe(frame, batch), np.float32)
            if vectors.ndim != 2 or len(vectors) != len(batch):
                raise InputError(
                    f"reid: {self.spec} gave shape {vectors.shape} for {len(batch)} detections"
                )
            found += map(self._embedding, vectors)
        return found

    def _embedding(self, vector: np.ndarray) -> Embedding | None:
        norm = float(np.linalg.norm(vector))
        if not 0 < norm < math.inf:
            return None
        self.width = self.width or len(vector)
        if len(vector) != self.width:
            raise InputError(
                f"reid: {self.spec} gave {len(vector)} numbers for an embedding, and the "
                f"memory holds {self.width}: use the same model, or another memory"
            )
        return Embedding(vector / norm, norm / max(getattr(self.backend, "clear_length", 0), norm))


class Describer:
    """Describes boxes with the backends that `reid` stands for."""

    def __init__(
        self, reid: str | Sequence[str], names: Names | None, device: torch.device
    ) -> None:
        self._reid, self.device = reid, device
        self.names = names or {}
        wanted = (registry.choose(reid, name) for name in self.names.values() or [None])
        specs = dict.fromkeys(spec for each in wanted for spec in each)
        self._models = {spec: Model(spec, device) for spec in specs}
        self.spec = ", ".join(specs)
        self.count = 0
        if reid == "auto":
            logging.getLogger(__name__).info("reid: auto takes %s", self.spec)

    @property
    def models(self) -> list[Model]:
        return list(self._models.values())

    def __call__(
        self, frame: np.ndarray, detections: Detections, rows: Sequence[int]
    ) -> dict[int, Embeddings]:
        """Describe some `rows` of a frame's detections. The others may hide them."""
        self.count += len(rows)
        found: dict[int, Embeddings] = {row: {} for row in rows}
        for kind in set(detections.classes[list(rows)].tolist()):
            alike = np.flatnonzero(detections.classes == kind).tolist()
            chosen = [place for place, row in enumerate(alike) if row in found]
            name = self.names.get(kind)
            for place, cue, embedding, trust in self._cues(frame, detections[alike], chosen, name):
                if embedding and trust > 0:
                    weighed = embedding._replace(quality=embedding.quality * min(trust, 1))
                    found[alike[place]][cue.name] = weighed
        return found

    def _cues(
        self, frame: np.ndarray, detections: Detections, rows: list[int], name: str | None
    ) -> Iterator[tuple[int, Cue, Embedding | None, float]]:
        """For boxes of one class: the row, the cue, its embedding, and the trust in its pixels."""
        specs = registry.choose(self._reid, name)
        models = [self._models[spec] for spec in specs if spec in self._models] or self.models
        name, boxes = name and name.casefold(), detections.boxes
        finder = next((m.backend for m in models if isinstance(m.backend, FaceBackend)), None)
        faces = finder.locate(frame, detections, rows, name) if finder else {}
        exposure = quality.exposure(boxes, detections.classes, frame.shape)
        for model in models:
            cue, sharp = model.cues[0], getattr(model.backend, "needs_detail", True)
            if isinstance(model.backend, FaceBackend):
                trusts = {
                    row: math.sqrt(face.score) * quality.clarity(frame, face.box)
                    for row, face in faces.items()
                }
                parts = [(cue, _as_detections(list(faces.values())), trusts)]
            elif isinstance(model.backend, OSNet):
                heads = {row: (face.box, face.score) for row, face in faces.items()}
                scores = {row: float(detections.scores[row]) for row in rows}
                if name == "face" and not finder:
                    heads = {row: (boxes[row], scores[row]) for row in rows}
                trusts = {row: math.sqrt(score) for row, (_, score) in heads.items()}
                parts = [(model.cues[1], Detections([torso(b) for b, _ in heads.values()]), trusts)]
                parts += [(cue, detections[rows], scores)] * (name != "face")
            else:
                clear = [row for row in rows if exposure[row] > quality.EXPOSED]
                trusts = {row: quality.clarity(frame, boxes[row], sharp) for row in clear}
                parts = [(cue, detections[clear], trusts)]
            for cue, shown, trusts in parts:
                described = zip(trusts.items(), model.describe(frame, shown), strict=True)
                yield from ((row, cue, embedding, trust) for (row, trust), embedding in described)


def _as_detections(faces: list[Face]) -> Detections:
    return Detections([face.box for face in faces], keypoints=[face.landmarks for face in faces])
