"""What goes into a tracker and what comes out, for one frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mot_plugins.core.errors import InputError


class Detections:
    """One frame's detections.

    Args:
        boxes: (N, 4) corners x1, y1, x2, y2, in pixels.
        scores: (N,) confidences; 1 if left out.
        classes: (N,) class numbers; 0 if left out.
        keypoints: (N, K, 2) pixels. Five of them are read as a face's landmarks.
        features: (N, D) the detector's own descriptors, for the `detector` backend.
    """

    def __init__(
        self,
        boxes: ArrayLike = (),
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        features: ArrayLike | None = None,
    ) -> None:
        corners = np.asarray(boxes, np.float32)
        if corners.size and (corners.ndim != 2 or corners.shape[1] != 4):
            raise InputError(f"boxes must have shape (N, 4), as x1, y1, x2, y2: {corners.shape}")
        self.boxes = corners.reshape(-1, 4)
        count = len(self.boxes)
        self.scores = np.asarray(np.ones(count) if scores is None else scores, np.float32)
        try:
            self.classes = np.asarray(np.zeros(count) if classes is None else classes, np.int64)
        except ValueError as error:
            raise InputError("classes must be numbers; give their names to the tracker") from error
        self.keypoints = None if keypoints is None else np.asarray(keypoints, np.float32)
        self.features = None if features is None else np.asarray(features, np.float32)
        for name, axes in (("scores", 1), ("classes", 1), ("keypoints", 3), ("features", 2)):
            value = getattr(self, name)
            if count and value is not None and (value.ndim != axes or len(value) != count):
                raise InputError(
                    f"{name} must have {axes} axes and a row for each of the {count} boxes: "
                    f"{value.shape}"
                )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray | list[int] | slice) -> Self:
        columns = (self.boxes, self.scores, self.classes, self.keypoints, self.features)
        boxes, *rest = (None if column is None else column[rows] for column in columns)
        return type(self)(np.asarray(boxes), *rest)


@dataclass(frozen=True)
class Tracks:
    """One frame's tracked objects, a row each."""

    boxes: np.ndarray  # (N, 4) corners x1, y1, x2, y2
    ids: np.ndarray  # (N,) from 1, none twice
    scores: np.ndarray  # (N,)
    classes: np.ndarray  # (N,)
    indices: np.ndarray  # (N,) the detection behind each row; -1 for a carried box

    @classmethod
    def empty(cls) -> Self:
        whole = np.zeros(0, np.int64)
        return cls(np.zeros((0, 4), np.float32), whole, np.zeros(0, np.float32), whole, whole)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: np.ndarray | list[int] | slice) -> Self:
        columns = (self.boxes, self.ids, self.scores, self.classes, self.indices)
        return type(self)(*(column[rows] for column in columns))
