"""When a track is worth describing. Embeddings are most of the cost, so few are asked for."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mot_plugins.association.dissolves import Dissolves
from mot_plugins.core.detections import Tracks
from mot_plugins.core.frames import crop
from mot_plugins.identity.tracklet import Doubt
from mot_plugins.reid.quality import EXPOSED, exposure

MAX_GAP = 60  # frames that a track's state waits for it to come back
_WAITS = (5, 15, 45, 90)  # frames between a track's samples, in turn
_JUMP = 0.05  # a change of glance, beyond a few times the usual, that may be another object
_DRIFT = 0.15  # a change since the last sample that may be a dissolve, or a new pose
_TURNS = 3  # samples in a frame that no new or broken track calls for


class Due(NamedTuple):
    """As in `Sample`."""

    since: int
    doubt: Doubt


@dataclass(slots=True)
class _Watch:
    seen: int
    glance: np.ndarray
    sampled: int = 0  # the frame
    sampled_glance: np.ndarray | None = None
    stage: int = 0  # of `_WAITS`
    usual: float = _JUMP  # change of glance from one frame to the next
    peak: tuple[float, int] = (0, 0)  # the greatest change since the last sample, and its frame
    hidden: bool = False
    doubt: Doubt = Doubt.NONE
    fading: int = 0  # the frame until which it counts as in a dissolve


class Sampler:
    """Watches a few blurred pixels of each track. It knows nothing of who anyone is."""

    def __init__(self) -> None:
        self._watches: dict[int, _Watch] = {}  # by the linker's id
        self._dissolves = Dissolves()

    def choose(self, tracks: Tracks, image: np.ndarray, frame: int) -> dict[int, Due]:
        """The rows of `tracks` to describe now."""
        hidden = (exposure(tracks.boxes, tracks.classes, image.shape) <= EXPOSED).tolist()
        fading, urgent, waiting = self._dissolves.update(image, tracks.boxes), [], []
        for row, key in enumerate(tracks.ids.tolist()):
            glance = _glance(image, tracks.boxes[row])
            watch = self._watches.setdefault(key, _Watch(frame, glance))
            broke = _broke(watch, glance, frame, hidden[row])
            if fading[row]:
                watch.fading, watch.stage = frame + _WAITS[0], 0
            waited = frame - watch.sampled
            if watch.sampled_glance is None or broke or frame == watch.fading:
                urgent.append((row, watch))
            elif waited >= _WAITS[watch.stage] or (
                waited >= _WAITS[min(watch.stage, 1)]
                and _change(watch.sampled_glance, glance) > _DRIFT + watch.usual
            ):
                waiting.append((row, watch))
        waiting.sort(key=lambda each: each[1].sampled)
        due = {}
        for row, watch in urgent + waiting[:_TURNS]:
            if watch.sampled < watch.fading:
                watch.doubt = Doubt.FADING if frame < watch.fading else Doubt.FADED
            due[row] = Due(watch.peak[1] or frame, watch.doubt)
            # After a break it may be someone new, who needs samples of their own soon.
            first = watch.sampled_glance is None or watch.doubt
            watch.stage = 0 if first else min(watch.stage + 1, len(_WAITS) - 1)
            watch.sampled, watch.sampled_glance = frame, watch.glance
            watch.peak, watch.doubt = (0, 0), Doubt.NONE
        if frame % MAX_GAP == 0:
            self._watches = {k: w for k, w in self._watches.items() if frame - w.seen <= MAX_GAP}
        return due

    def rest(self, key: int) -> None:
        """This track has shown a clear face, to which an early second look would add little."""
        watch = self._watches[key]
        if watch.sampled >= watch.fading:
            watch.stage = max(watch.stage, 2)


def _broke(watch: _Watch, glance: np.ndarray, frame: int, hidden: bool) -> bool:
    """Take this frame's glance. True if the box jumped, came back, or came out from behind."""
    change, lost = _change(watch.glance, glance), frame - watch.seen > _WAITS[0]
    bar = _JUMP + 3 * watch.usual
    emerged = watch.hidden and not hidden and frame - watch.sampled >= _WAITS[0]
    watch.usual += (min(change, bar) - watch.usual) / _WAITS[0]
    watch.peak = max(watch.peak, (change + lost, frame))
    watch.seen, watch.glance, watch.hidden = frame, glance, hidden
    if broke := lost or change > bar or emerged:
        watch.doubt = Doubt.BROKE
    return broke


def _glance(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    # Sampling first keeps the cost the same for any box.
    return cv2.resize(cv2.resize(crop(image, box), (32, 32)), (4, 4), interpolation=cv2.INTER_AREA)


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """Between two glances, as a share of their brightness."""
    return cv2.norm(before, after, cv2.NORM_L1) / (sum(cv2.sumElems(before)) + 20 * before.size)
