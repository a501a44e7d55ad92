"""What the face backends share: finding the face in a box, be that a face's or a person's."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.boxes import areas, centres, intersection, iou, sizes
from mot_plugins.core.detections import Detections

_FACE_SIZE = 56  # pixels to which a face is scaled to find its landmarks
_BODY_SIZE = 128  # and the top of a person's box, to find their face
_MARGIN = 0.3
_MAX_DROP = 1.5  # face heights from the top of a person's box to the top of their face


class Face(NamedTuple):
    box: np.ndarray
    landmarks: np.ndarray  # (5, 2): eyes, nose tip and corners of the mouth
    score: float


class FaceBackend(ABC):
    """A face recognition model. A box in which no face is found is not described."""

    # Such models are trained to put strangers near a right angle; a little less is cautious.
    stranger_distance, stranger_spread = 1.3, 0.06
    dimension: int

    def __init__(self, device: torch.device) -> None:
        self._device = device

    @abstractmethod
    def embed(self, frame: np.ndarray, landmarks: list[np.ndarray]) -> np.ndarray:
        """An embedding for each face's landmarks."""

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        faces = self.locate(frame, detections, list(range(len(detections))))
        embeddings = np.zeros((len(detections), self.dimension), np.float32)
        if faces:
            embeddings[list(faces)] = self.embed(frame, [x.landmarks for x in faces.values()])
        return embeddings

    @cached_property
    def detector(self) -> FaceDetector:
        return FaceDetector(self._device)

    def locate(
        self, frame: np.ndarray, detections: Detections, rows: list[int], name: str | None = None
    ) -> dict[int, Face]:
        """By row, the faces in some boxes of the class `name`. The other boxes are rivals."""
        boxes, given = detections.boxes, detections.keypoints
        rows = [row for row in rows if sizes(boxes[row]).min() >= 1]  # or its scale has no bound
        faces = {
            row: Face(boxes[row], given[row, :, :2], float(detections.scores[row]))
            for row in rows
            if given is not None and given.shape[1] == 5 and _plausible(given[row], boxes[row])
        }
        if name != "person":
            faces |= self._close_ups(frame, {row: boxes[row] for row in rows if row not in faces})
        if name != "face":
            heads = self._heads(frame, boxes, [row for row in rows if row not in faces])
            faces |= self._close_ups(frame, heads)
        return faces

    def _close_ups(self, frame: np.ndarray, boxes: dict[int, np.ndarray]) -> dict[int, Face]:
        """The face that fills each box."""
        if not boxes:
            return {}
        stacked, faces = np.stack(list(boxes.values())), {}
        short, long = np.sort(sizes(stacked)).T
        scales = np.minimum(_FACE_SIZE / short, 4 * _FACE_SIZE / long)
        looks = self.detector.around(frame, stacked, _MARGIN * short, scales)
        for (row, box), found in zip(boxes.items(), looks, strict=True):
            overlap = iou(found.boxes, box)
            # A neighbour's face that only reaches into the box must not be taken for this one.
            fits = found.scores * overlap * _lie_in(found.boxes, box)
            if found.keypoints is not None and fits.any():
                best = fits.argmax()
                faces[row] = Face(found.boxes[best], found.keypoints[best], found.scores[best])
        return faces

    def _heads(
        self, frame: np.ndarray, boxes: np.ndarray, rows: list[int]
    ) -> dict[int, np.ndarray]:
        """The box of each person's face. Over a shoulder, the face in their box is another's."""
        tops, heads = boxes[rows], {}
        widths = sizes(tops)[:, 0]
        tops[:, 3] = np.minimum(tops[:, 3], tops[:, 1] + 1.2 * widths)
        # A sliver of a box is not scaled up without bound.
        scales = _BODY_SIZE / np.maximum(np.sqrt(areas(tops)), widths / 4)
        looks = self.detector.around(frame, tops, widths / 12, scales)
        for row, found in zip(rows, looks, strict=True):
            misfits = _misfits(found.boxes, boxes)
            theirs = np.isfinite(misfits[:, row]) & (misfits[:, row] <= misfits.min(axis=1))
            if theirs.any():
                best = np.where(theirs, misfits[:, row] - found.scores, np.inf).argmin()
                heads[row] = found.boxes[best]
        return heads


def _misfits(faces: np.ndarray, people: np.ndarray) -> np.ndarray:
    """(faces, people): how far each face is from the top middle of each box; inf if too far."""
    faces = faces[:, None]
    drop = (faces[..., 1] - people[:, 1]) / sizes(faces)[..., 1]
    aside = np.abs(centres(faces) - centres(people))[..., 0] / sizes(people)[:, 0]
    outside = 1 - intersection(faces, people) / areas(faces)
    misfit = np.abs(drop - _MARGIN) + aside + 2 * outside  # hair takes about the margin
    return np.where((outside < _MARGIN) & (drop < _MAX_DROP), misfit, np.inf)


def _lie_in(faces: np.ndarray, box: np.ndarray) -> np.ndarray:
    return intersection(faces, box) > 0.5 * np.minimum(areas(faces), areas(box))


def _plausible(points: np.ndarray, box: np.ndarray) -> bool:
    """Detectors give zeros or NaN for landmarks that they do not see."""
    points = points[:, :2]
    near = (points > box[:2] - sizes(box) / 2) & (points < box[2:] + sizes(box) / 2)
    return bool(near.all() and np.ptp(points, axis=0).max() > 1)
