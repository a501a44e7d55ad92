"""Ultralytics' results in."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError

if TYPE_CHECKING:
    from ultralytics.engine.results import Results


def from_ultralytics(result: "Results") -> Detections:
    """One image's result, row for row. An oriented box becomes the upright box around it."""
    found = result.boxes if result.obb is None else result.obb
    if found is None:
        raise InputError("the model gives no boxes: use a detect, segment, pose or obb model")
    rows = found.cpu().numpy()
    keypoints = None if result.keypoints is None else _array(result.keypoints.xy)
    features = getattr(result, "feats", None)
    return Detections(
        rows.xyxy, rows.conf, rows.cls, keypoints, None if features is None else _array(features)
    )


def _array(values: Any) -> np.ndarray:
    return values.detach().float().cpu().numpy() if hasattr(values, "detach") else values
