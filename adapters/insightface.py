"""InsightFace's faces in."""

from collections.abc import Mapping, Sequence
from typing import Any

from mot_plugins.core.detections import Detections


def from_insightface(faces: Sequence[Mapping[str, Any]]) -> Detections:
    """The faces of `FaceAnalysis.get`. Their embeddings serve the `detector` backend."""

    def column(key: str) -> list[Any] | None:
        values = [face.get(key) for face in faces]
        return values if values and all(value is not None for value in values) else None

    return Detections(
        [face["bbox"] for face in faces],
        column("det_score"),
        keypoints=column("kps"),
        features=column("embedding"),
    )
