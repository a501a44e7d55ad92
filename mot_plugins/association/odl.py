"""The `odl` tracker: motion links what it can, and appearance does the rest.

A pairing's gain is, roughly, its log odds against the detection being a new object. Where motion
leaves one clear partner the pair is made at once; only the other boxes are encoded. A track with
no detection is looked for by its own classifier, and its box is carried while that finds it.
"""

import numpy as np
import torch

from mot_plugins.association.camera import Camera
from mot_plugins.association.linker import assign, doubles
from mot_plugins.association.motion import Motion
from mot_plugins.association.odl_appearance import Appearance, Look
from mot_plugins.core.boxes import areas, intersection, share_inside, sizes
from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.settings import OdlSettings

_CLEAR = 5  # a gain this large, and this far ahead of any other, needs no look at the pixels
_EVEN = 0.25  # the unlikeness at which appearance speaks neither for a pairing nor against it
_STRANGER = 0.45  # and that at which a suspect pairing is refused, however well placed
_REFRESH = 3  # frames between kept views
_CARRY = 8  # detections that a track needs to be carried past a miss, and the most frames for that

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
        ("stale", np.int64),  # frames since its pixels were kept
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
        # The detector's noise in width and height, and the frames that it is a mean of.
        self._jitter, self._measured = np.zeros(2), 0
        self.end_shot()

    def end_shot(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._camera = Camera()
        self._motion = Motion(
            jitter=np.array([0.12, 0.06, 0.16, 0.09]),
            drift=np.array([0, 0, 0.02, 0.02]),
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
        tracks, detected = self._tracks, sources >= 0
        leaving = share_inside(self._motion.boxes, frame.shape) < 0.75 * tracks["inside"]
        tracks["shown"] = detected | self._carry(~detected & ~leaving, frame)
        boxes = self._motion.boxes.astype(np.float32)
        result = Tracks(boxes, tracks["id"], tracks["score"], tracks["class"], sources)

        overdue = (tracks["misses"] > 0) & (tracks["unseen"] > self._settings.max_gap)
        alive = ~(overdue | (leaving & (tracks["misses"] > 1)))
        if not alive.all():
            self._tracks = tracks[alive]
            self._motion.keep(alive)
        return result[tracks["shown"] & alive]

    def _predict(self, frame: np.ndarray) -> None:
        tracks = self._tracks
        move = self._camera.move(frame, self._motion.boxes[tracks["shown"]])
        if move is not None:
            self._motion.warp(move)
        self._motion.slow(~tracks["shown"], 0.95)  # the longer hidden, the likelier to have stopped
        self._motion.stir(drift=0.03, acceleration=0.02, turn=0.1)
        self._motion.predict()
        tracks["unseen"] += 1
        tracks["stale"] += 1

    def _match(self, detections: Detections, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tracks, gains = self._tracks, self._gains(detections)
        # After a break, or with a weak detection, being in the right place proves too little.
        lost = (tracks["misses"] > 0) | ~tracks["shown"]
        suspect = lost[:, None] | (detections.scores < self._settings.min_score)
        possible = gains > -_CLEAR
        rows, columns = assign(gains)
        others = np.where(possible, gains, -np.inf)
        others[rows, columns] = -np.inf
        rivals = np.maximum(
            others.max(1, initial=-np.inf)[rows], others.max(0, initial=-np.inf)[columns]
        )
        lead = _CLEAR * (1 + 2 / tracks["hits"][rows])  # a young track's speed is a guess
        clear = (gains[rows, columns] > np.maximum(_CLEAR, rivals + lead)) & ~suspect[rows, columns]
        possible[rows[clear]] = possible[:, columns[clear]] = False
        if not possible.any():
            return rows, columns
        who, what = possible.any(1), possible.any(0)
        unlike = self._appearance.compare(tracks["look"][who], frame, detections.boxes[what])
        gains[np.ix_(who, what)] += _CLEAR * np.minimum(1 - unlike / _EVEN, 1)
        possible[np.ix_(who, what)] &= (unlike < _STRANGER) | ~suspect[np.ix_(who, what)]
        possible[rows[clear], columns[clear]] = True
        return assign(np.where(possible, gains, 0))

    def _gains(self, detections: Detections) -> np.ndarray:
        """The gain of every pairing, by all but appearance."""
        tracks = self._tracks[:, None]
        errors, variances = self._motion.errors(detections.boxes)
        squares = errors**2 / variances
        # Student's t with two degrees of freedom, for place and for size: boxes do jump.
        place, size = squares[..., 0] + squares[..., 1], squares[..., 2] + squares[..., 3]
        gains = 1 - np.log(variances).sum(-1) / 2 - 2 * np.log((1 + place / 2) * (1 + size / 2))
        # A lost track may be gone, and if it was short it may never have been an object.
        gains -= np.log1p(tracks["misses"]) + 2 / tracks["hits"] * (tracks["misses"] > 0)
        gains -= 2 * (tracks["class"] != detections.classes)
        weak = detections.scores < self._settings.min_score
        gains[:, weak] -= np.where(tracks["shown"] | (tracks["misses"] == 0), 4, 100)
        return gains

    def _correct(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        """Smooth a detector's boxes as much as their sizes are seen to tremble."""
        if not len(rows):
            return
        change = np.abs(np.log(sizes(boxes) / self._tracks["size"][rows])).clip(max=0.3).mean(0)
        self._measured = min(self._measured + 1, 50)
        self._jitter += (change - self._jitter) / self._measured
        jitter = np.concatenate([0.7 * self._jitter, 1.3 * self._jitter]) + 0.005
        self._motion.correct(rows, boxes, jitter)

    def _start(self, detections: Detections, taken: np.ndarray) -> np.ndarray:
        """Begin tracks for the confident detections that none took, and give their columns."""
        free = detections.scores >= self._settings.min_score
        free[taken] = False
        born = np.flatnonzero(free)
        if len(born):
            born = born[~doubles(detections, born, linked=taken)]
            new = np.zeros(len(born), _TRACK)
            new["id"] = self._issued + 1 + np.arange(len(new))
            new["look"] = [Look() for _ in new]
            self._issued += len(new)
            self._tracks = np.concatenate([self._tracks, new])
            self._motion.add(detections.boxes[born])
        return born

    def _note(self, rows: np.ndarray, seen: Detections, frame: np.ndarray) -> None:
        """Record the detection of each of these tracks."""
        tracks, boxes = self._tracks, self._motion.boxes[rows]
        tracks["class"][rows], tracks["score"][rows] = seen.classes, seen.scores
        tracks["size"][rows] = sizes(seen.boxes)
        tracks["inside"][rows] = share_inside(boxes, frame.shape)
        tracks["misses"][rows] = tracks["unseen"][rows] = 0
        tracks["hits"][rows] += 1
        young = tracks["hits"][rows] <= 2
        due = young | (tracks["stale"][rows] >= _REFRESH)
        if due.any():
            tracks["stale"][rows[due]] = 0
            self._appearance.keep_scenes(tracks["look"][rows[due]], frame, boxes[due])
            # A box that overlaps another shows some of both.
            due &= young | (_covered(seen.boxes) < 0.2)
            self._appearance.keep_views(tracks["look"][rows[due]], frame, seen.boxes[due])

    def _carry(self, candidates: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """Look for those of the `candidates` that may be carried, and say which were found."""
        tracks = self._tracks
        # Against the detector's word, a track is carried only briefly and on better evidence.
        missed = tracks["misses"] > 0
        trusted = tracks["shown"] & (tracks["hits"] >= _CARRY) & (tracks["unseen"] <= _CARRY)
        rows = np.flatnonzero(candidates & (trusted | ~missed))
        carried = np.zeros(len(tracks), bool)
        if len(rows):
            expected = self._motion.boxes[rows]
            boxes, scores = self._appearance.find(tracks["look"][rows], frame, expected)
            carried[rows] = found = scores > np.where(missed[rows], 0.3, 0.25)
            # The search tells nothing about size.
            jitter = np.array([*(self._jitter / 2 + 0.03), 100, 100])
            self._motion.correct(rows[found], boxes[found], jitter)
        return carried


def _covered(boxes: np.ndarray) -> np.ndarray:
    """The largest share of each box that it has in common with another."""
    shared = intersection(boxes[:, None], boxes)
    np.fill_diagonal(shared, 0)
    return shared.max(1) / areas(boxes)
