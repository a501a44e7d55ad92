"""`supervision.Detections`, in and out."""

from typing import TYPE_CHECKING, cast

from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.errors import InputError, require

if TYPE_CHECKING:
    import supervision


def from_supervision(detections: "supervision.Detections") -> Detections:
    return Detections(detections.xyxy, detections.confidence, detections.class_id)


def to_supervision(
    tracks: Tracks, detections: "supervision.Detections | None" = None
) -> "supervision.Detections":
    """Tracks with `tracker_id` set, ready for supervision's annotators and zones.

    Given the `detections` that were tracked, each row keeps its mask and data. Carried boxes have
    neither, so they are then left out.
    """
    if detections is None:
        result = require("supervision", "supervision").Detections(tracks.boxes.copy())
    else:
        tracks = tracks[tracks.indices >= 0]
        if (tracks.indices >= len(detections)).any():
            raise InputError("these are not the detections that the tracks came from")
        result = cast("supervision.Detections", detections[tracks.indices])
        result.xyxy = tracks.boxes
    result.confidence, result.class_id = tracks.scores, tracks.classes
    result.tracker_id = tracks.ids
    return result
