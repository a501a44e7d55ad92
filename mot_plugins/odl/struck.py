"""Struck's structured-output SVM (Hare, Saffari and Torr, 2011), with a linear kernel."""

from dataclasses import dataclass

import numpy as np

from mot_plugins.odl.region import Region

BUDGET = 100
C = 100.0
_RINGS = np.outer(np.arange(1, 6) / 5, np.exp(2j * np.pi * np.arange(16) / 16)).ravel()
_POLAR = np.stack([np.r_[0, _RINGS.imag], np.r_[0, _RINGS.real]], axis=1)


@dataclass
class _Pattern:
    """One frame's boxes, the target first, with their losses and their dual coefficients."""

    features: np.ndarray
    losses: np.ndarray
    betas: np.ndarray


class Struck:
    """Asks the target to outscore each other box by 1 - overlap. Solved online, by LaRank.

    Its steps are small and follow one from another, so they run on the CPU on any device.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._patterns: list[_Pattern] = []

    def learn(self, region: Region, target: np.ndarray, scores: np.ndarray | None) -> None:
        places = np.rint(target + region.margin * (1 + _POLAR)).astype(int)
        chosen = np.ravel_multi_index(tuple(places.T), region.shifts.shape[1:], mode="clip")
        features = region.features(chosen)
        losses = 1 - region.overlaps(target)[chosen]
        new = _Pattern(features.cpu().numpy(), losses - losses[0], np.zeros(len(chosen)))
        if not self._patterns:
            self._w = np.zeros_like(new.features[0])
        self._patterns.append(new)
        self._step(new, among=np.arange(len(chosen)))
        for _ in range(10):
            self._step(self._any(), among=np.arange(len(chosen)))
            for _ in range(10):
                pattern = self._any()
                self._step(pattern, among=pattern.betas.nonzero()[0])
        self._keep_budget()
        self.weights = features.new_tensor(self._w)
        self.bias = 1 - features[0] @ self.weights

    def _any(self) -> _Pattern:
        return self._patterns[self._random.integers(len(self._patterns))]

    def _step(self, pattern: _Pattern, among: np.ndarray) -> None:
        """Sequential minimal optimisation, of the pair of boxes whose gradients differ most."""
        if len(among) == 0:
            return
        gradients = -pattern.losses[among] - pattern.features[among] @ self._w
        room = C * (among == 0) - pattern.betas[among]
        up, down = np.where(room > 0, gradients, -np.inf).argmax(), gradients.argmin()
        direction = pattern.features[among[up]] - pattern.features[among[down]]
        length = float(direction @ direction)
        if length > 1e-9:
            amount = min((gradients[up] - gradients[down]) / length, room[up])
            self._move(pattern, among[up], among[down], float(amount))

    def _move(self, pattern: _Pattern, up: int, down: int, amount: float) -> None:
        pattern.betas[up] += amount
        pattern.betas[down] -= amount
        self._w += amount * (pattern.features[up] - pattern.features[down])

    def _keep_budget(self) -> None:
        """Drop the negative support vectors whose loss changes the weights least."""
        costs = [
            (-p.betas[box] * np.linalg.norm(p.features[box] - p.features[0]), p, box)
            for p in self._patterns
            for box in (np.flatnonzero(p.betas[1:]) + 1).tolist()
        ]
        count = sum(int(np.count_nonzero(pattern.betas)) for pattern in self._patterns)
        for _, pattern, box in sorted(costs, key=lambda cost: cost[0]):
            if count <= BUDGET:
                break
            self._move(pattern, box, 0, float(-pattern.betas[box]))
            count -= 1 if pattern.betas[1:].any() else 2
        self._patterns = [pattern for pattern in self._patterns if pattern.betas[1:].any()]
