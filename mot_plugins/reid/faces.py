"""What the face backends share: finding landmarks, and describing only faces that have them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch

from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.boxes import areas, intersection, iou, sizes
from mot_plugins.core.detections import Detections

_SEARCH_SIZE = 56  # pixels to which a box's short side is scaled to look for a face in it
_MARGIN = 0.3


class FaceBackend(ABC):
    """A face recognition model. A box in which no face is found is not described."""

    # Such models are trained to put strangers near a right angle; a little less is cautious.
    stranger_distance, stranger_spread = 1.3, 0.06
    dimension: int

    def __init__(self, device: torch.device) -> None:
        self._device = device

    @abstractmethod
    def embed(self, frame: np.ndarray, landmarks: list[np.ndarray]) -> np.ndarray:
        """A descriptor for each (5, 2) array: eyes, nose tip and corners of the mouth."""

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        given = detections.keypoints
        landmarks = {
            row: given[row, :, :2]
            for row, box in enumerate(detections.boxes)
            if given is not None and given.shape[1] == 5 and _plausible(given[row, :, :2], box)
        }
        if rest := [row for row in range(len(detections)) if row not in landmarks]:
            found = zip(rest, self._find(frame, detections.boxes[rest]), strict=True)
            landmarks |= {row: points for row, points in found if points is not None}
        descriptors = np.zeros((len(detections), self.dimension), np.float32)
        if landmarks:
            descriptors[list(landmarks)] = self.embed(frame, list(landmarks.values()))
        return descriptors

    @cached_property
    def detector(self) -> FaceDetector:
        return FaceDetector(self._device)

    def _find(self, frame: np.ndarray, boxes: np.ndarray) -> Iterator[np.ndarray | None]:
        short, long = np.sort(sizes(boxes)).T
        scales = np.minimum(_SEARCH_SIZE / short, 4 * _SEARCH_SIZE / long)
        return map(_landmarks, self.detector.around(frame, boxes, _MARGIN * short, scales), boxes)


def _landmarks(faces: Detections, box: np.ndarray) -> np.ndarray | None:
    # A neighbour's face that only reaches into the box must not be taken for this one.
    inside = intersection(faces.boxes, box) > 0.5 * np.minimum(areas(faces.boxes), areas(box))
    if faces.keypoints is None or not inside.any():
        return None
    return faces.keypoints[np.argmax(inside * faces.scores * iou(faces.boxes, box))]


def _plausible(points: np.ndarray, box: np.ndarray) -> bool:
    """Detectors give zeros or NaN for landmarks that they do not see."""
    near = (points > box[:2] - sizes(box) / 2) & (points < box[2:] + sizes(box) / 2)
    return bool(near.all() and np.ptp(points, axis=0).max() > 1)
