"""Links boxes by where they are. It is what `renn` runs within a shot, unless told otherwise."""

import numpy as np

from mot_plugins.association.linker import assign, doubles
from mot_plugins.association.motion import Motion
from mot_plugins.core.boxes import areas, centres, iou, sizes
from mot_plugins.core.detections import Detections, Tracks

_MAX_GAP = 30  # frames that a track outlives its last detection
_MIN_OVERLAP = 0.2
_SURE_OVERLAP = 0.5  # asked of a weak detection, and of one of another class
_MAX_JUMP = 2.5  # box sizes from one frame to the next

_MAX_DEBT = 2  # of credit: ten frames that each score 0.2 too little

_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("kind", np.int64),
        ("score", np.float32),
        ("gap", np.int64),
        ("credit", np.float64),  # the sum of its scores' leads over `min_score`
    ]
)


class OverlapLinker:
    def __init__(self, min_score: float) -> None:
        self._min_score = min_score
        self._next_id = 1
        self.end_shot()

    def end_shot(self) -> None:
        self._motion = Motion(jitter=0.05, drift=0.05, acceleration=0.01, speed=0.2)
        self._tracks = np.zeros(0, _TRACK)

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        self._motion.predict()
        tracks = self._tracks
        if detections is None:
            seen = tracks["gap"] == 0
            boxes, live = self._motion.boxes[seen].astype(np.float32), tracks[seen]
            return Tracks(boxes, live["id"], live["score"], live["kind"], np.full(len(live), -1))

        strong = detections.scores >= self._min_score
        gains = self._gains(detections, strong)
        if len(weak := np.flatnonzero(~strong)):
            gains[:, weak[doubles(detections, weak, linked=weak[:0])]] = 0
        rows, columns = assign(gains)
        self._motion.correct(rows, detections.boxes[columns])
        tracks["gap"] += 1
        strong[columns] = False
        if strong.any():
            born = np.flatnonzero(strong)
            born = born[~doubles(detections, born, linked=columns)]
            rows = np.concatenate([rows, np.arange(len(born)) + len(tracks)])
            columns = np.concatenate([columns, born])
            tracks = self._start(detections.boxes[born])
        found = detections[columns]
        tracks["kind"][rows], tracks["score"][rows] = found.classes, found.scores
        tracks["gap"][rows] = 0
        tracks["credit"][rows] += found.scores - self._min_score
        if not (alive := tracks["gap"] <= _MAX_GAP).all():
            self._tracks = tracks[alive]
            self._motion.keep(alive)
        return Tracks(found.boxes, tracks["id"][rows], found.scores, found.classes, columns)

    def _gains(self, detections: Detections, strong: np.ndarray) -> np.ndarray:
        expected, boxes = self._motion.boxes[:, None], detections.boxes
        overlap = iou(expected, boxes)
        fresh = self._tracks["gap"][:, None] == 0
        alike = self._tracks["kind"][:, None] == detections.classes
        easy = alike & strong
        allowed = overlap > np.where(easy, _MIN_OVERLAP, _SURE_OVERLAP)
        # A weak detection may be anything. It does not bring back a track that was lost, nor keep
        # up one that has been mostly weak, as on a hand that once looked like a face.
        sound = (self._tracks["gap"] <= 3) & (self._tracks["credit"] > -_MAX_DEBT)
        allowed &= strong | sound[:, None]
        gains = allowed * overlap * (0.75 + 0.25 * easy) * (0.5 + 0.5 * fresh)
        if not fresh.any() or (allowed & fresh).any(axis=0).all():
            return gains
        # With frames skipped, boxes of one object need not overlap at all.
        jump = np.linalg.norm((centres(boxes) - centres(expected)) / sizes(expected), axis=-1)
        growth = np.abs(np.log(areas(boxes) / areas(expected)))
        return np.maximum(gains, 0.05 * (easy & fresh) * (1 - jump / _MAX_JUMP - growth))

    def _start(self, boxes: np.ndarray) -> np.ndarray:
        born = np.zeros(len(boxes), _TRACK)
        born["id"] = self._next_id + np.arange(len(boxes))
        self._next_id += len(boxes)
        self._motion.add(boxes)
        self._tracks = np.concatenate([self._tracks, born])
        return self._tracks
