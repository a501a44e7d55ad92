"""MuFTiR, the tracker of the ReNN paper: descriptors alone, under four temporal constraints."""

import numpy as np

from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.settings import PaperSettings
from mot_plugins.reid.describer import Describer
from mot_plugins.renn.paper import PaperMemory


class MuftirLinker:
    """Gives ids by the memory alone, so a cut changes nothing for it."""

    def __init__(self, settings: PaperSettings, describer: Describer) -> None:
        self._min_score, self._describer = settings.min_score, describer
        stranger = getattr(describer.backend, "stranger_distance", None)
        self._memory = PaperMemory(settings.capacity, settings.max_ratio, stranger)
        self._memory.memory.move_to(describer.device)

    def end_shot(self) -> None:
        pass

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        if detections is None:
            return Tracks.empty()
        rows = np.flatnonzero(detections.scores >= self._min_score)
        views = self._describer(frame, detections[rows])
        rows = rows[np.array([view is not None for view in views], bool)]
        described = [view.vector for view in views if view]
        ids = self._memory.observe(np.array(described))
        found = detections[rows]
        return Tracks(found.boxes, ids, found.scores, found.classes, rows)[ids > 0]
