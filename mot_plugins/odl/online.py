"""Least-squares SVMs that learn one target, frame by frame."""

from collections import deque
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from mot_plugins.odl.classifiers import lssvm, ridge
from mot_plugins.odl.region import Region


class Classifier(Protocol):
    """`feature @ weights + bias` is about 1 on the target, and about 0 away from it."""

    weights: Tensor
    bias: Tensor

    def learn(self, region: Region, target: np.ndarray, scores: np.ndarray | None) -> None:
        """Take in the box at the shift `target`. `scores` are our answers so far, if any."""


class ReservoirSVM:
    """The paper's: boxes of the first 10 and latest 20 frames, solved on every fourth frame."""

    FIRST, LATEST, EVERY = 10, 20, 4
    NEGATIVES, BORDERING = 10, 6
    MAX_OVERLAP, GAMMA = 0.5, 10.0

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._first: list[Tensor] = []
        self._latest: deque[Tensor] = deque(maxlen=self.LATEST)
        self._frames = 0

    def learn(self, region: Region, target: np.ndarray, scores: np.ndarray | None) -> None:
        overlaps = region.overlaps(target)
        ranked = np.argsort(-overlaps)
        # A box much larger than the radius overlaps all its candidates well.
        far = ranked[overlaps[ranked] <= max(self.MAX_OVERLAP, np.median(overlaps))]
        times = 5 if scores is None else 1
        chosen = [
            ranked[:1],
            _negatives(far, scores, times * self.NEGATIVES, self._random),
            self._random.choice(far[: len(far) // 8], times * self.BORDERING),
        ]
        store = self._first if self._frames < self.FIRST else self._latest
        store.append(region.features(np.concatenate(chosen)))
        self._frames += 1
        if self._frames <= 2 or self._frames % self.EVERY == 0:
            frames = [*self._first, *self._latest]
            features = torch.cat(frames)
            labels = features.new_tensor(
                [-1 if row else 1 for f in frames for row in range(len(f))]
            )
            weights, bias = lssvm(features, labels, self.GAMMA)
            self.weights, self.bias = weights / 2, (bias + 1) / 2


class RunningSVM:
    """Keeps the sums of Eq. 7 in place of the boxes, so that no frame's lesson is wholly lost.

    Old frames fade, but for the first few. Labels fall smoothly with distance from the target.
    """

    RATE = 0.02
    FIRST, FIRST_SHARE = 10, 0.3
    EVERY = 4
    NEAREST, NEAR, NEGATIVES = 4, 6, 40
    FAR, SPREAD, GAMMA = 0.3, 0.12, 0.01
    CONSTANT = 3.0
    """A feature that carries the bias, and is large so that gamma leaves the bias be."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._frames = 0

    def learn(self, region: Region, target: np.ndarray, scores: np.ndarray | None) -> None:
        distances = np.hypot(*region.offsets(target))
        close = distances < min(self.FAR, distances.mean())
        near, far = np.flatnonzero(close), np.flatnonzero(~close)
        negatives = self.NEGATIVES * (5 if scores is None else 1)
        chosen = np.concatenate(
            [
                near[np.argsort(distances[near])[: self.NEAREST]],
                near[self._random.integers(len(near), size=self.NEAR)],
                _negatives(far, scores, negatives, self._random),
            ]
        )
        importance = np.ones(len(chosen))
        importance[: self.NEAREST] = negatives / 10
        labels = np.exp(-0.5 * (distances[chosen] / self.SPREAD) ** 2)
        features = region.features(chosen)
        columns = [np.full_like(labels, self.CONSTANT), labels, importance / importance.sum()]
        extra = torch.from_numpy(np.stack(columns, axis=1)).to(features)
        # With the labels as a last column, one product gives both sides of the normal equations.
        rows = torch.cat([features, extra[:, :2]], dim=1).mul_(extra[:, 2:].sqrt())
        self._frames += 1
        if self._frames == 1:
            self._sums = rows.T @ rows
        else:
            rate = max(self.RATE, 1 / self._frames)
            self._sums.addmm_(rows.T, rows, beta=1 - rate, alpha=rate)
        if self._frames <= self.FIRST:
            self._first = self._sums.clone()
        if self._frames <= self.EVERY or self._frames % self.EVERY == 0:
            sums = torch.lerp(self._sums, self._first, self.FIRST_SHARE)
            solution = ridge(sums[:-1, :-1], sums[:-1, -1:], self.GAMMA)[:, 0]
            self.weights, self.bias = solution[:-1], solution[-1] * self.CONSTANT


def _negatives(
    far: np.ndarray, scores: np.ndarray | None, count: int, random: np.random.Generator
) -> np.ndarray:
    """`count` of the candidates `far`: up to half that score highest, and the rest at random."""
    # Neighbours are much alike, so every third of the hardest teaches more than all of them.
    hard = far[:0] if scores is None else far[np.argsort(-scores.ravel()[far])[::3][: count // 2]]
    return np.concatenate([hard, far[random.integers(len(far), size=count - len(hard))]])
