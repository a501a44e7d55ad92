"""The `odl` tracker: motion links what it can, and appearance does the rest."""

import numpy as np
import torch

from mot_plugins.boxes import areas, centres, intersection, iou
from mot_plugins.detections import Detections, Tracks
from mot_plugins.settings import OdlSettings
from mot_plugins.trackers.camera import Camera
from mot_plugins.trackers.linker import assign
from mot_plugins.trackers.motion import Motion
from mot_plugins.trackers.odl_appearance import Appearance, Look

JX, JY, JW, JH = 0.12, 0.05, 0.17, 0.09
DX, DY, DS = 0.03, 0.01, 0.02
AX, AY = 0.02, 0.004
SX, SY = 0.3, 0.15
NU = 4
BASE = 1
CLEAR = 5
LEAD = 5
SLOPE = 20
EVEN = 0.5
AMAX = 5
LOST = 1
CLASS = 2
WEAK = 4
SLOW = 0.95
EVERY = 4
COVER = 0.2
HITS = 3
CARRY = 4
FOUND = 0.25
FOUND2 = 0.1
HIDE = 0.5
HIDEN = 0
SMOOTH = 1
CAM = 1
OCC = 0.5
YOUNG = 2
EDGE = 0.5
DUP = 2
SURE = 0.9

_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("class", np.int64),
        ("score", np.float32),
        ("hits", np.int64),  # detections in all
        ("misses", np.int64),  # runs of the detector since the last of them
        ("unseen", np.int64),  # frames since then
        ("stale", np.int64),  # frames since a view was kept
        ("shown", bool),  # it had a box in the last frame
        ("look", object),
    ]
)


class OdlLinker:
    def __init__(self, settings: OdlSettings, device: torch.device) -> None:
        self._settings = settings
        self._appearance = Appearance(device)
        self._issued = 0
        self.end_shot()

    def end_shot(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._camera = Camera()
        self._motion = Motion(
            jitter=np.array([JX, JY, JW, JH]),
            drift=np.array([DX, DY, DS, DS]),
            acceleration=np.array([AX, AY, 0, 0]),
            speed=np.array([SX, SY, 0, 0]),
        )

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        self._predict(frame)
        sources = np.full(len(self._tracks), -1)
        if detections is not None:
            rows, columns = self._match(detections, frame)
            sources[rows] = columns
            self._motion.correct(rows, detections.boxes[columns])
            self._tracks["misses"] += 1
            sources = np.concatenate([sources, self._start(detections, columns)])
            self._note(detections, sources, frame)
        shown = sources >= 0
        shown[self._carry(frame, shown, detections is None)] = True
        tracks, boxes = self._tracks, self._motion.boxes
        tracks["shown"] = shown
        if detections is not None:
            m = sources >= 0
            boxes[m] = SMOOTH * boxes[m] + (1 - SMOOTH) * detections.boxes[sources[m]]
        result = Tracks(
            boxes.astype(np.float32), tracks["id"], tracks["score"], tracks["class"], sources
        )[shown]
        alive = (tracks["misses"] == 0) | (tracks["unseen"] <= self._settings.max_gap)
        alive &= tracks["misses"] <= YOUNG * tracks["hits"]
        alive &= (tracks["misses"] < 2) | (_inside(boxes, frame) > EDGE)
        self._tracks = tracks[alive]
        self._motion.keep(alive)
        return result

    def _predict(self, frame: np.ndarray) -> None:
        tracks = self._tracks
        if CAM and (move := self._camera.move(frame, self._motion.boxes)) is not None:
            self._motion.warp(move)
        self._motion.slow(~tracks["shown"], SLOW)
        self._motion.predict()
        tracks["unseen"] += 1
        tracks["stale"] += 1

    def _match(self, detections: Detections, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tracks = self._tracks
        errors, variances = self._motion.errors(detections.boxes)
        squares = errors**2 / variances
        gains = BASE - np.log(variances).sum(-1) / 2
        gains = gains - (NU + 2) / 2 * (
            np.log1p(squares[..., :2].sum(-1) / NU) + np.log1p(squares[..., 2:].sum(-1) / NU)
        )
        gains -= LOST * np.log1p(tracks["misses"])[:, None]
        gains -= CLASS * (tracks["class"][:, None] != detections.classes)
        gains -= WEAK * (detections.scores < self._settings.min_score)
        rows, columns = assign(gains)
        rivals = gains.copy()
        rivals[rows, columns] = -np.inf
        rival = np.maximum(
            rivals.max(1, initial=-np.inf)[rows], rivals.max(0, initial=-np.inf)[columns]
        )
        clear = (gains[rows, columns] > np.maximum(CLEAR, rival + LEAD)) & (
            tracks["misses"][rows] == 0
        )
        doubtful = gains > -AMAX
        doubtful[rows[clear]] = doubtful[:, columns[clear]] = False
        if not doubtful.any():
            return rows, columns
        r, c = doubtful.any(1), doubtful.any(0)
        similarity = self._appearance.compare(tracks["look"][r], frame, detections.boxes[c])
        trust = 1 - OCC * _covered(detections.boxes)[c]
        gains[np.ix_(r, c)] += np.minimum(SLOPE * (similarity - EVEN), AMAX) * trust
        doubtful[rows[clear], columns[clear]] = True
        return assign(gains * doubtful)

    def _start(self, detections: Detections, taken: np.ndarray) -> np.ndarray:
        free = detections.scores >= self._settings.min_score
        free[taken] = False
        if DUP < 1 and len(taken):
            b = detections.boxes
            free &= (detections.scores > SURE) | (
                (intersection(b[:, None], b[taken]) / areas(b)[:, None]).max(1) < DUP
            )
        columns = np.flatnonzero(free)
        if len(columns):
            new = np.zeros(len(columns), _TRACK)
            new["id"] = self._issued + 1 + np.arange(len(new))
            new["look"] = [Look() for _ in new]
            self._issued += len(new)
            self._tracks = np.concatenate([self._tracks, new])
            self._motion.add(detections.boxes[columns])
        return columns

    def _note(self, detections: Detections, sources: np.ndarray, frame: np.ndarray) -> None:
        tracks, rows = self._tracks, np.flatnonzero(sources >= 0)
        seen = detections[sources[rows]]
        tracks["class"][rows], tracks["score"][rows] = seen.classes, seen.scores
        tracks["misses"][rows] = tracks["unseen"][rows] = 0
        tracks["hits"][rows] += 1
        self._appearance.watch(tracks["look"][rows], frame, self._motion.boxes[rows])
        due = (tracks["stale"][rows] >= EVERY) & (_covered(seen.boxes) < COVER)
        due |= tracks["hits"][rows] <= 2
        self._appearance.remember(tracks["look"][rows[due]], frame, seen.boxes[due])
        tracks["stale"][rows[due]] = 0

    def _carry(self, frame: np.ndarray, detected: np.ndarray, skipped: bool) -> np.ndarray:
        tracks, boxes = self._tracks, self._motion.boxes
        wanted = tracks["shown"] & ~detected & (_inside(boxes, frame) > EDGE)
        wanted &= (tracks["misses"] == 0) | ((tracks["hits"] >= HITS) & (tracks["unseen"] <= CARRY))
        rows = np.flatnonzero(wanted)
        if not len(rows):
            return rows
        found, scores = self._appearance.find(tracks["look"][rows], frame, boxes[rows])
        there = scores > np.where(tracks["misses"][rows] == 0, FOUND2, FOUND)
        self._motion.correct(rows[there], found[there])
        others = boxes[detected | (tracks["shown"] & (tracks["misses"] == 0))]
        hidden = (
            intersection(boxes[rows, None], others).max(1, initial=0) / areas(boxes[rows]) > HIDE
        ) & (tracks["unseen"][rows] <= HIDEN)
        return rows[there | hidden]


def _inside(boxes: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return intersection(boxes, np.array([0, 0, *frame.shape[1::-1]])) / areas(boxes)


def _covered(boxes: np.ndarray) -> np.ndarray:
    shared = intersection(boxes[:, None], boxes)
    np.fill_diagonal(shared, 0)
    return shared.max(1, initial=0) / areas(boxes)
