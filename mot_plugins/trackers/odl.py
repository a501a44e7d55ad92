"""The `odl` tracker: motion links what it can, and appearance does the rest.

A pairing's gain is its log odds, roughly, against the detection being a new object. Where motion
leaves one clear partner the pair is made at once; only the other boxes are encoded. A track with
no detection is looked for by its own classifier, and its box is carried while that finds it.
"""

import numpy as np
import torch

from mot_plugins.boxes import areas, intersection, sizes
from mot_plugins.detections import Detections, Tracks
from mot_plugins.settings import OdlSettings
from mot_plugins.trackers.camera import Camera
from mot_plugins.trackers.linker import assign
from mot_plugins.trackers.motion import Motion
from mot_plugins.trackers.odl_appearance import Appearance, Look

DX, DS, AX, TURN = 0.03, 0.02, 0.02, 0.1
JP, JS, FJ = 0.7, 1.3, 0.5
BASE, LOST, AGE = 1, 1, 2
CLEAR, LEAD, AMAX, SLOPE, EVEN, VETO = 4, 4, 5, 20, 0.25, 0.45
OCC, DUP, SURE = 0.5, 0.6, 0.9
EVERY, SCENE, COVER = 4, 1, 0.2
HITS, CARRY, FOUND, FOUND2, EDGE, EDGE2, SLOW, YOUNG = 8, 4, 0.3, 0.25, 0.75, 0.75, 0.95, 5
CAM = 1
WEAKLOST = 99

_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("class", np.int64),  # of its last detection, as are the next three
        ("score", np.float32),
        ("size", np.float32, 2),
        ("inside", np.float32),  # the share of the box in the picture
        ("hits", np.int64),  # detections in all
        ("misses", np.int64),  # runs of the detector since the last of them
        ("unseen", np.int64),  # frames since then
        ("stale", np.int64),  # frames since a view of it was kept
        ("stale2", np.int64),
        ("shown", bool),  # it had a box in the last frame
        ("look", object),
    ]
)


class OdlLinker:
    """Links any kind of object within a shot, also through frames without detections."""

    def __init__(self, settings: OdlSettings, device: torch.device) -> None:
        self._settings = settings
        self._appearance = Appearance(device)
        self._issued = 0
        # The detector's noise in width and height, and the frames that it was measured on.
        self._jitter, self._measured = np.zeros(2), 0
        self.end_shot()

    def end_shot(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._camera = Camera()
        self._motion = Motion(
            jitter=np.array([0.12, 0.06, 0.16, 0.09]),
            drift=np.array([0, 0, DS, DS]),
            acceleration=0,
            speed=np.array([0.3, 0.15, 0, 0]),
        )

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        self._predict(frame)
        sources = np.full(len(self._tracks), -1)
        if detections is not None:
            rows, columns = self._match(detections, frame)
            sources[rows] = columns
            self._correct(rows, detections.boxes[columns])
            self._tracks["misses"] += 1
            sources = np.concatenate([sources, self._start(detections, columns)])
            rows = np.flatnonzero(sources >= 0)
            self._note(rows, detections[sources[rows]], frame)
        tracks = self._tracks
        staying = _inside(self._motion.boxes, frame) / np.maximum(tracks["inside"], 1e-6)
        carried = self._carry(tracks["shown"] & (sources < 0) & (staying > EDGE), frame)
        tracks["shown"] = (sources >= 0) | carried
        boxes = self._motion.boxes.astype(np.float32)
        result = Tracks(boxes, tracks["id"], tracks["score"], tracks["class"], sources)

        awaited = (tracks["unseen"] <= self._settings.max_gap) & (
            (staying > EDGE2) | (tracks["misses"] < 2)
        )
        awaited &= tracks["misses"] <= YOUNG * tracks["hits"]
        alive = awaited | (tracks["misses"] == 0)
        self._tracks = tracks[alive]
        self._motion.keep(alive)
        return result[tracks["shown"]]

    def _predict(self, frame: np.ndarray) -> None:
        tracks = self._tracks
        if (
            CAM
            and (move := self._camera.move(frame, self._motion.boxes[tracks["shown"]])) is not None
        ):
            self._motion.warp(move)
        self._motion.slow(~tracks["shown"], SLOW)
        self._motion.stir(DX, AX, TURN)
        self._motion.predict()
        tracks["unseen"] += 1
        tracks["stale"] += 1
        tracks["stale2"] += 1

    def _match(self, detections: Detections, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gains, lost = self._gains(detections), self._tracks["misses"] > 0
        rows, columns = assign(gains)
        others = gains.copy()
        others[rows, columns] = -np.inf
        rivals = np.maximum(
            others.max(1, initial=-np.inf)[rows], others.max(0, initial=-np.inf)[columns]
        )
        clear = (
            gains[rows, columns]
            > np.maximum(CLEAR, rivals + LEAD * (1 + 2 / self._tracks["hits"][rows]))
        ) & ~lost[rows]
        possible = gains > -AMAX
        possible[rows[clear]] = possible[:, columns[clear]] = False
        if not possible.any():
            return rows, columns
        who, what = possible.any(1), possible.any(0)
        unlike = self._appearance.compare(self._tracks["look"][who], frame, detections.boxes[what])
        # A box that overlaps another shows some of both.
        trust = 1 - OCC * _covered(detections.boxes)[what]
        gains[np.ix_(who, what)] += np.minimum(SLOPE * (EVEN - unlike), AMAX) * trust
        possible[np.ix_(who, what)] &= (unlike < VETO) | ~lost[who, None]
        possible[rows[clear], columns[clear]] = True
        return assign(np.where(possible, gains, 0))

    def _gains(self, detections: Detections) -> np.ndarray:
        """The gain of every pairing, by all but appearance."""
        tracks = self._tracks[:, None]
        errors, variances = self._motion.errors(detections.boxes)
        squares = errors**2 / variances
        # Student's t with two degrees of freedom, for place and for size: boxes do jump.
        place, size = squares[..., 0] + squares[..., 1], squares[..., 2] + squares[..., 3]
        gains = BASE - np.log(variances).sum(-1) / 2 - 2 * np.log((1 + place / 2) * (1 + size / 2))
        gains -= LOST * np.log1p(tracks["misses"]) + AGE / tracks["hits"] * (tracks["misses"] > 0)
        gains -= 2 * (tracks["class"] != detections.classes)
        gains -= np.where(tracks["shown"], 4, WEAKLOST) * (
            detections.scores < self._settings.min_score
        )
        return gains

    def _correct(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        """Smooth a detector's boxes as much as their sizes are seen to tremble."""
        if not len(rows):
            return
        change = np.abs(np.log(sizes(boxes) / self._tracks["size"][rows])).clip(max=0.3).mean(0)
        self._measured = min(self._measured + 1, 50)
        self._jitter += (change - self._jitter) / self._measured
        jitter = np.concatenate([JP * self._jitter, JS * self._jitter]) + 0.005
        self._motion.correct(rows, boxes, jitter)

    def _start(self, detections: Detections, taken: np.ndarray) -> np.ndarray:
        """Begin tracks for confident detections that none took, and give their columns."""
        free = detections.scores >= self._settings.min_score
        free[taken] = False
        if not free.any():
            return np.flatnonzero(free)
        # Unless the detector is sure, a box within a tracked one of its class is a part or a copy.
        boxes, classes = detections.boxes, detections.classes
        shared = intersection(boxes[:, None], boxes[taken]) * (classes[:, None] == classes[taken])
        free &= (detections.scores >= SURE) | (shared.max(1, initial=0) < DUP * areas(boxes))
        new = np.zeros(free.sum(), _TRACK)
        new["id"] = self._issued + 1 + np.arange(len(new))
        new["look"] = [Look() for _ in new]
        self._issued += len(new)
        self._tracks = np.concatenate([self._tracks, new])
        self._motion.add(boxes[free])
        return np.flatnonzero(free)

    def _note(self, rows: np.ndarray, seen: Detections, frame: np.ndarray) -> None:
        """Record the detection of each of these tracks."""
        tracks, boxes = self._tracks, self._motion.boxes[rows]
        tracks["class"][rows], tracks["score"][rows] = seen.classes, seen.scores
        tracks["size"][rows], tracks["inside"][rows] = sizes(seen.boxes), _inside(boxes, frame)
        tracks["misses"][rows] = tracks["unseen"][rows] = 0
        tracks["hits"][rows] += 1
        due = (tracks["stale2"][rows] >= SCENE) | (tracks["hits"][rows] <= 2)
        self._appearance.keep_scenes(tracks["look"][rows[due]], frame, boxes[due])
        tracks["stale2"][rows[due]] = 0
        due = (tracks["stale"][rows] >= EVERY) & (_covered(seen.boxes) < COVER)
        due |= tracks["hits"][rows] <= 2
        self._appearance.keep_views(tracks["look"][rows[due]], frame, seen.boxes[due])
        tracks["stale"][rows[due]] = 0

    def _carry(self, wanted: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """Look for the `wanted` tracks, and say which were found."""
        tracks = self._tracks
        # Against the detector's word, only an established track is carried, and not for long.
        missed = tracks["misses"] > 0
        wanted = wanted & (~missed | ((tracks["hits"] >= HITS) & (tracks["unseen"] <= CARRY)))
        if wanted.any():
            looks, expected = tracks["look"][wanted], self._motion.boxes[wanted]
            boxes, scores = self._appearance.find(looks, frame, expected)
            found = scores > np.where(missed[wanted], FOUND, FOUND2)
            wanted[wanted.copy()] = found
            # The search tells nothing about size.
            self._motion.correct(
                wanted, boxes[found], np.array([*(FJ * self._jitter + 0.03), 100, 100])
            )
        return wanted


def _inside(boxes: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return intersection(boxes, np.array([0, 0, *frame.shape[1::-1]])) / areas(boxes)


def _covered(boxes: np.ndarray) -> np.ndarray:
    """The largest share of each box that it has in common with another."""
    shared = intersection(boxes[:, None], boxes)
    np.fill_diagonal(shared, 0)
    return shared.max(1, initial=0) / areas(boxes)
