"""Ultralytics' trackers with one of our backends as their re-identification model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mot_plugins import Detections, Tracker, from_ultralytics
from mot_plugins.core.boxes import iou
from mot_plugins.reid.backend import Backend

# BoT-SORT set up for returning people: appearance alone may match, and no track is dropped.
# Camera compensation is off: over many cuts it makes the old tracks' Kalman filters singular.
TUNED = {
    "proximity_thresh": 0.0,
    "appearance_thresh": 0.7,
    "track_buffer": 10**9,
    "gmc_method": "none",
}


def peer(name: str, backend: Backend | None = None, **settings: Any) -> Tracker:
    tracker = Tracker(name, **settings)
    if backend:
        _give(inner(tracker), backend, lambda: None)
    return tracker


def inner(tracker: Tracker) -> Any:
    """The object of Ultralytics' that does the work."""
    return tracker._linker.tracker  # type: ignore[attr-defined]


def use_backend(model: Any, backend: Backend) -> None:
    """Have `model.track(tracker="botsort.yaml")` describe every detection, with its keypoints."""

    def start(predictor: Any) -> None:
        for index, tracker in enumerate(predictor.trackers):
            _give(tracker, backend, lambda i=index: from_ultralytics(predictor.results[i]))  # type: ignore[misc]

    # The trackers exist by the first batch.
    model.add_callback("on_predict_batch_start", start)


def _give(tracker: Any, backend: Backend, whole: Callable[[], Detections | None]) -> None:
    def encode(image: np.ndarray, rows: np.ndarray) -> list[np.ndarray | None]:
        half = rows[:, 2:4] / 2
        found = Detections(np.hstack([rows[:, :2] - half, rows[:, :2] + half]))
        if frame := whole():
            found = frame[iou(found.boxes[:, None], frame.boxes).argmax(axis=1)]
        return [vector if vector.any() else None for vector in backend.describe(image, found)]

    tracker.args.with_reid, tracker.args.model, tracker.encoder = True, "ours", encode
