"""What the `odl` tracker's targets look like. Pixels are kept, and encoded only when asked for."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from mot_plugins.boxes import sizes
from mot_plugins.odl.classifiers import lssvm
from mot_plugins.odl.pyramid import Pyramid
from mot_plugins.reid.odl import OdlBackend, pool, windows

BOX, MARGIN = (24, 6), (0, 2)
VIEWS = 8
PYRAMID = Pyramid(box=(12, 8), levels=(4,))
REACH = (5, 5)
GAMMA = 1.0
SIG = 1.5
PRIOR = 0.3
STEPS = (-5, -2, 0, 2, 5)
TOP = 3
MIX = 0.0


@dataclass
class Look:
    """One target's appearance."""

    views: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=VIEWS))
    """The latest clear views that are not yet described."""
    descriptors: np.ndarray | None = None
    scene: np.ndarray | None = None
    """The target and its surroundings when last detected, until the classifier has learned it."""
    classifier: Tensor | None = None


class Appearance:
    """Compares and finds targets, all of a frame's in one batch, on one shared dictionary."""

    def __init__(self, device: torch.device) -> None:
        self._features = OdlBackend(device)
        steps = torch.tensor(STEPS, device=device)
        offsets = torch.cartesian_prod(steps, steps)
        self._rows, self._columns = (offsets + offsets.new_tensor(REACH)).T
        self._labels = (-offsets.square().sum(1) / (2 * SIG**2)).exp()
        grid = np.mgrid[-REACH[0] : REACH[0] + 1, -REACH[1] : REACH[1] + 1]
        self._offsets = grid.reshape(2, -1).T

    def watch(self, looks: Sequence[Look], frame: np.ndarray, boxes: np.ndarray) -> None:
        """Keep what `find` needs of each detected target."""
        for look, scene in zip(looks, windows(frame, boxes, PYRAMID.box, REACH), strict=True):
            look.scene = scene

    def remember(self, looks: Sequence[Look], frame: np.ndarray, boxes: np.ndarray) -> None:
        """Keep a view of each target for `compare`."""
        for look, view in zip(looks, windows(frame, boxes, BOX, MARGIN), strict=True):
            look.views.append(view.copy())

    def compare(self, looks: Sequence[Look], frame: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """The similarity, from 0 to 1, of each target to each box."""
        views = [*windows(frame, boxes, BOX, MARGIN), *(v for look in looks for v in look.views)]
        described = pool(self._features.encode(np.stack(views)), MARGIN[1]).cpu().numpy()
        counts = [len(boxes), *(len(look.views) for look in looks)]
        candidates, *fresh = np.split(described, np.cumsum(counts)[:-1])
        similarity = np.zeros((len(looks), len(boxes)))
        for row, look, new in zip(similarity, looks, fresh, strict=True):
            known = new if look.descriptors is None else np.concatenate([look.descriptors, new])
            look.descriptors = known[-VIEWS:]
            look.views.clear()
            row[:] = np.sort(look.descriptors @ candidates.T, axis=0)[-TOP:].mean(0)
        return similarity

    def find(
        self, looks: Sequence[Look], frame: np.ndarray, boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Search around each target's expected box: the best boxes, and their scores, about 0..1."""
        self._train([look for look in looks if look.scene is not None])
        classifiers = torch.stack([look.classifier for look in looks])
        maxima = PYRAMID.maxima(self._features.encode(windows(frame, boxes, PYRAMID.box, REACH)))
        scores = PYRAMID.scores(maxima, classifiers[:, :-1]).flatten(1) + classifiers[:, -1:]
        scores = scores.cpu().numpy()
        likely = scores - PRIOR * np.square(self._offsets / REACH).sum(1) * scores.max(
            1, keepdims=True
        ).clip(0)
        best = likely.argmax(1)
        near = np.abs(self._offsets - self._offsets[best, None]).max(-1) <= 1
        weights = near * np.exp(10 * (likely - likely.max(1, keepdims=True)))
        offsets = weights @ self._offsets / weights.sum(1, keepdims=True)
        moves = (offsets / PYRAMID.box)[:, ::-1] * sizes(boxes)
        return boxes + np.hstack([moves, moves]), scores[np.arange(len(best)), best]

    def _train(self, looks: Sequence[Look]) -> None:
        if not looks:
            return
        maxima = PYRAMID.maxima(self._features.encode(np.stack([look.scene for look in looks])))
        features = PYRAMID.features(maxima, self._rows, self._columns)
        weights, bias = lssvm(features, self._labels.expand(len(looks), -1), GAMMA)
        for look, classifier in zip(looks, torch.cat([weights, bias[:, None]], 1), strict=True):
            if MIX and look.classifier is not None:
                classifier = torch.lerp(classifier, look.classifier, MIX)
            look.scene, look.classifier = None, classifier
