"""A whole tracker: clean input, shot cuts, a linker and, for `renn`, the memory on top."""

import logging
import os
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import torch

from mot_plugins.association.linker import Linker
from mot_plugins.association.odl import OdlLinker
from mot_plugins.association.overlap import OverlapLinker
from mot_plugins.association.shots import Shots
from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.devices import resolve_device
from mot_plugins.core.errors import InputError
from mot_plugins.core.frames import as_bgr
from mot_plugins.core.settings import (
    Choice,
    OdlSettings,
    PaperSettings,
    RennSettings,
    Settings,
    choose,
    complete,
)
from mot_plugins.identity.muftir import MuftirLinker, paper_backend
from mot_plugins.pipeline.recogniser import Recogniser
from mot_plugins.reid.describer import Describer
from mot_plugins.store.people import People

log = logging.getLogger(__name__)


class Tracker:
    """Tracks detections from any source, a frame at a time.

    Args:
        tracker: `renn`, `odl`, `renn-paper`, one of Ultralytics' trackers, or a YAML file.
        names: the detector's class names, by which `reid: auto` chooses.
        people: another tracker's `people`, to share its identities, as cameras do.
        **overrides: settings that replace the file's.

    Attributes:
        cut: whether the last frame began a new shot.
        people: who the ids are.
    """

    def __init__(
        self,
        tracker: str | os.PathLike[str] | Choice = "renn",
        *,
        names: Mapping[int, str] | None = None,
        device: str | int | torch.device = "cpu",
        people: People | None = None,
        **overrides: Any,
    ) -> None:
        self.settings = choose(tracker, overrides)
        self._device = resolve_device(device)
        if not isinstance(names, Mapping | None):
            raise InputError(f"names must map class numbers to names, as {{0: 'face'}}: {names!r}")
        if not isinstance(people, People | None):
            raise InputError(
                f"people must be another tracker's; for a file, pass memory={people!r}"
            )
        memory = getattr(self.settings, "memory", None)
        if people and memory and People(memory).store is not people.store:
            raise InputError(f"the shared people are not those of memory: {memory}; pass only one")
        self._shared, self._warned = people, False
        self._describer: Describer | None = None
        self._recogniser: Recogniser | None = None
        if isinstance(self.settings, RennSettings):
            reid = (people or People(memory)).store.contents.reid_for(self.settings.reid, names)
            self._describer = Describer(reid, names, self._device)
        elif isinstance(self.settings, PaperSettings):
            self._describer = Describer(
                paper_backend(self.settings.reid, names), None, self._device
            )
        self.reset()

    @property
    def reid(self) -> str | None:
        return self._describer.spec if self._describer else None

    @property
    def described(self) -> int:
        """How many detections have been given to the backend."""
        return self._describer.count if self._describer else 0

    @property
    def needs_features(self) -> bool:
        return bool(self._describer and any(m.spec == "detector" for m in self._describer.models))

    def reset(self) -> None:
        """Start afresh for another video. People in a memory file, or shared ones, are kept."""
        self.close()
        settings, self.cut = self.settings, False
        self._shots = Shots()
        self._linker = self._make_linker()
        # Cameras share their people, but each counts its own frames.
        self.people = copy(self._shared) or People(getattr(settings, "memory", None))
        if isinstance(settings, RennSettings) and self._describer:
            self._recogniser = Recogniser(settings, self._describer, self.people.store)
            self.people.timeline = self._recogniser.timeline

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        """Take the next frame (BGR or grey, uint8). Pass None if the detector was not run on it."""
        frame = as_bgr(frame)
        kept = None
        if detections is not None:
            kept = np.flatnonzero(_usable(detections, frame))
            if len(kept) < len(detections):
                if not len(kept) and not self._warned:
                    self._warned = True
                    log.warning(
                        "No box of a frame lies in it: boxes must be x1, y1, x2, y2 in pixels"
                    )
                detections = detections[kept]
        shots = self._shots
        self.cut = shots.update(frame)
        if isinstance(self.settings, Settings):  # Ultralytics' trackers run as they are
            if shots.interrupted and not detections:
                if self._recogniser:
                    self._recogniser.wait()
                return Tracks.empty()  # time stands still, as the shot may well go on
            if self.cut:
                self._linker.end_shot()
            if self._recogniser and self.cut:
                self._recogniser.end_shot()
        if shots.blank and isinstance(self.settings, PaperSettings):
            return Tracks.empty()  # it has nothing to go on but descriptors
        tracks = self._linker.update(detections, frame)
        if self._recogniser:
            tracks = self._recogniser.update(tracks, None if shots.blank else detections, frame)
        if kept is None:
            return tracks
        return replace(tracks, indices=np.append(kept, -1)[tracks.indices])

    def close(self) -> None:
        """Finish the ids for `people.resolve`; then save the memory file, and free it.

        Another `update` goes on from here.
        """
        if self._recogniser:
            self._recogniser.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _make_linker(self) -> Linker:
        settings = self.settings
        if isinstance(settings, PaperSettings) and self._describer:
            return MuftirLinker(settings, self._describer)
        if isinstance(settings, RennSettings):
            if settings.base == "overlap":
                return OverlapLinker(settings.min_score)
            if settings.base == "odl":
                settings = complete({"tracker_type": "odl", "min_score": settings.min_score})
            else:
                settings = {"tracker_type": settings.base}
        if isinstance(settings, dict):
            from mot_plugins.integrations.yolo import (
                BuiltinLinker,  # Ultralytics takes a second to import
            )

            return BuiltinLinker(settings, self._device)
        return OdlLinker(cast(OdlSettings, settings), self._device)


def _usable(detections: Detections, frame: np.ndarray) -> np.ndarray:
    """Finite boxes of some size, with some part in the picture."""
    if not isinstance(detections, Detections):
        raise InputError(f"update takes mot_plugins.Detections, not {type(detections).__name__}")
    boxes = detections.boxes
    ends = np.minimum(boxes[:, 2:], frame.shape[1::-1])
    inside = (ends > np.maximum(boxes[:, :2], 0)).all(axis=1)
    return inside & np.isfinite(boxes).all(axis=1) & np.isfinite(detections.scores)
