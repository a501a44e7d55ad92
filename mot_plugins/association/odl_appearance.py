"""What the `odl` tracker's targets look like. Pixels are kept, and encoded only when needed."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from mot_plugins.core.boxes import sizes
from mot_plugins.odl.classifiers import lssvm
from mot_plugins.odl.pyramid import Pyramid
from mot_plugins.reid.odl import OdlBackend, pool, windows

# Shapes are rows and columns of patches.
_VIEW, _BESIDE = (24, 6), (0, 2)  # a box that is compared, and its surroundings
_PYRAMID, _REACH = Pyramid(box=(12, 8), levels=(4,)), (4, 5)  # a box that is searched for
_SHIFTS = np.mgrid[-_REACH[0] : _REACH[0] + 1, -_REACH[1] : _REACH[1] + 1].reshape(2, -1).T
_VIEWS = 8  # kept of each target
_USUAL = 0.7  # the similarity of two views of one object, until a target has shown its own


@dataclass
class Look:
    """One target's appearance."""

    views: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=_VIEWS))
    descriptors: np.ndarray | None = None  # of the views before those
    scene: np.ndarray | None = None  # the target in its surroundings, not yet learned
    classifier: Tensor | None = None  # weights, and then the bias


class Appearance:
    """Compares and finds targets on one shared dictionary.

    Each method takes an array of `Look`s, and sends them to the device and back as one batch.
    """

    def __init__(self, device: torch.device) -> None:
        self._encode = OdlBackend(device).encode
        # A classifier learns to answer 1 on its target, and about 0 on eight boxes around it.
        steps = torch.tensor([-3, 0, 3], device=device)
        shifts = torch.cartesian_prod(steps, steps)
        self._places = (shifts + shifts.new_tensor(_REACH)).unbind(1)
        self._labels = (-shifts.square().sum(1) / 4.5).exp()

    def keep_scenes(self, looks: np.ndarray, frame: np.ndarray, boxes: np.ndarray) -> None:
        """Keep what `find` will look for."""
        for look, scene in zip(looks, windows(frame, boxes, _PYRAMID.box, _REACH), strict=True):
            look.scene = scene.copy()

    def keep_views(self, looks: np.ndarray, frame: np.ndarray, boxes: np.ndarray) -> None:
        """Keep what `compare` will compare with."""
        for look, view in zip(looks, windows(frame, boxes, _VIEW, _BESIDE), strict=True):
            look.views.append(view.copy())

    @torch.inference_mode()
    def compare(self, looks: np.ndarray, frame: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """How much less each box resembles each target than the target's own views do each other.

        The scale thus suits steady and changeable objects alike.
        """
        views = [*windows(frame, boxes, _VIEW, _BESIDE), *(v for look in looks for v in look.views)]
        described = pool(self._encode(np.stack(views)), _BESIDE[1]).cpu().numpy()
        counts = [len(boxes), *(len(look.views) for look in looks)]
        candidates, *fresh = np.split(described, np.cumsum(counts)[:-1])
        for look, new in zip(looks, fresh, strict=True):
            known = [new] if look.descriptors is None else [look.descriptors, new]
            look.descriptors = np.concatenate(known)[-_VIEWS:]
            look.views.clear()
        sums = np.stack([look.descriptors.sum(0) for look in looks])
        n = np.array([len(look.descriptors) for look in looks])[:, None]
        # A sum of unit vectors has the squared length n, plus the similarity of every pair.
        own = (np.square(sums).sum(1, keepdims=True) - n + 2 * _USUAL) / (n * (n - 1) + 2)
        return own - sums @ candidates.T / n

    @torch.inference_mode()
    def find(
        self, looks: np.ndarray, frame: np.ndarray, boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Search around the expected boxes. Gives the best boxes, and their scores, about 0..1."""
        self._train([look for look in looks if look.scene is not None])
        classifiers = torch.stack([look.classifier for look in looks])
        maxima = _PYRAMID.maxima(self._encode(windows(frame, boxes, _PYRAMID.box, _REACH)))
        answers = _PYRAMID.scores(maxima, classifiers[:, :-1]).flatten(1) + classifiers[:, -1:]
        scores = answers.cpu().numpy()
        # Of two lookalikes, the one nearer the expected place wins.
        distances = np.square(_SHIFTS / _REACH).sum(1)
        likely = scores - distances * scores.max(1, keepdims=True).clip(0) / 2
        best = likely.argmax(1)
        # A weighted mean with its neighbours places the peak between patches.
        near = np.abs(_SHIFTS - _SHIFTS[best, None]).max(-1) <= 1
        weights = near * np.exp(10 * (likely - likely.max(1, keepdims=True)))
        shifts = weights @ _SHIFTS / weights.sum(1, keepdims=True)
        moves = (shifts / _PYRAMID.box)[:, ::-1] * sizes(boxes)
        return boxes + np.hstack([moves, moves]), scores[np.arange(len(best)), best]

    def _train(self, looks: list[Look]) -> None:
        if not looks:
            return
        scenes = np.stack([look.scene for look in looks if look.scene is not None])
        features = _PYRAMID.features(_PYRAMID.maxima(self._encode(scenes)), *self._places)
        weights, bias = lssvm(features, self._labels.expand(len(looks), -1), gamma=1.0)
        new = torch.cat([weights, bias[:, None]], dim=1)
        old = [
            row if look.classifier is None else look.classifier
            for look, row in zip(looks, new, strict=True)
        ]
        # Some of the last classifier stays, so that one bad box does not replace the target.
        for look, classifier in zip(looks, new.lerp(torch.stack(old), 0.3), strict=True):
            look.scene, look.classifier = None, classifier
