"""MuFTiR, the tracker of the ReNN paper: descriptors alone, under four temporal constraints."""

import numpy as np

from mot_plugins.core.classes import Names, has_faces
from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.settings import PaperSettings
from mot_plugins.reid.describer import Describer
from mot_plugins.renn.paper import PaperMemory


def paper_backend(reid: str, names: Names | None) -> str:
    """The paper has one descriptor for a box, and its boxes are faces."""
    return reid if reid != "auto" else "sface" if has_faces(names) else "odl"


class MuftirLinker:
    """Gives ids by the memory alone, so a cut changes nothing for it."""

    def __init__(self, settings: PaperSettings, describer: Describer) -> None:
        self._min_score, self._describer = settings.min_score, describer
        [self._model] = describer.models
        stranger = self._model.cues[0].stranger_distance
        self._memory = PaperMemory(settings.capacity, settings.max_ratio, stranger)
        self._memory.memory.move_to(describer.device)

    def end_shot(self) -> None:
        pass

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        if detections is None:
            return Tracks.empty()
        rows = np.flatnonzero(detections.scores >= self._min_score)
        self._describer.count += len(rows)
        views = self._model.describe(frame, detections[rows])
        rows = rows[np.array([view is not None for view in views], bool)]
        described = [view.vector for view in views if view]
        ids = self._memory.observe(np.array(described))
        found = detections[rows]
        return Tracks(found.boxes, ids, found.scores, found.classes, rows)[ids > 0]
