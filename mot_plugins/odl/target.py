"""One target's state from frame to frame. Pairs are in the order (y, x)."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from mot_plugins.odl.features import Features
from mot_plugins.odl.presets import Preset
from mot_plugins.odl.region import Region
from mot_plugins.odl.scale import Scale
from mot_plugins.odl.template import Template

MIN_SIDE = 4
STILL = np.zeros(2)


class Sighting(NamedTuple):
    """The best candidate of a region."""

    region: Region
    scores: np.ndarray
    """The classifier's answers to all the candidates."""
    shift: np.ndarray
    centre: np.ndarray
    score: float


class Target:
    """The paper's Algorithm 1: take the best box near the last one, and learn from it."""

    def __init__(
        self,
        preset: Preset,
        frame: np.ndarray,
        centre: np.ndarray,
        size: np.ndarray,
        images: Sequence[np.ndarray],
        seed: int,
        device: torch.device,
    ) -> None:
        self.centre, self.size = centre, size
        self._adapts = preset.update_dictionary
        self._layout = preset.layout(size)
        self._step = self._layout.step
        self._features = Features(preset, self._layout, torch.Generator().manual_seed(seed), device)
        self._features.start(frame, centre, self._step, images)
        self._classifier = preset.classifier(np.random.default_rng(seed))
        self._start(frame, self._features.region(frame, centre, self._step, self._layout.train))

    def follow(self, frame: np.ndarray) -> tuple[bool, float]:
        """Move to the next frame. Returns whether the target was found, and its score."""
        seen = self._search(frame, self.centre, self._layout.search)
        if np.ptp(seen.scores) < 1e-5:  # a blank frame
            return False, 0.0
        self.centre = seen.centre
        region = self._features.region(frame, self.centre, self._step, self._layout.train)
        self._learn(region, STILL, self._scores(region).cpu().numpy())
        return True, seen.score

    def _start(self, frame: np.ndarray, region: Region) -> None:
        self._learn(region, STILL, None)

    def _scores(self, region: Region) -> torch.Tensor:
        return region.scores(self._classifier.weights).add_(self._classifier.bias)

    def _search(self, frame: np.ndarray, centre: np.ndarray, margin: np.ndarray) -> Sighting:
        region = self._features.region(frame, centre, self._step, margin)
        scores = self._scores(region).cpu().numpy()
        shift, best = region.peak(scores)
        return Sighting(
            region, scores, shift, self._place(frame, centre, shift), float(scores[best])
        )

    def _place(self, frame: np.ndarray, centre: np.ndarray, shift: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(centre + shift * self._step, 0), frame.shape[:2])

    def _learn(self, region: Region, shift: np.ndarray, scores: np.ndarray | None) -> None:
        self._classifier.learn(region, shift, scores)
        if self._adapts:
            self._features.adapt(region, shift)


class ExtendedTarget(Target):
    """Adds a template, a motion prior and scale, and knows when the target is gone."""

    # Shares of the target's usual score.
    LOST = 0.3
    DOUBTFUL = 0.45  # below it, nothing is learned
    REGAINED, REGAINED_FAR = 0.5, 0.8
    USUAL_RATE = 0.02
    SUDDEN = 0.45  # of the last score: a fall below it in one frame is a cut, or a cover

    TEMPLATE_SHARE = 0.6
    REACH, FAR_ODDS = 4.0, 0.7  # a candidate far beyond REACH patches keeps this much of its score
    SWEEP = np.array([24, 24])  # the margin of the one further region that a lost frame searches

    def _start(self, frame: np.ndarray, region: Region) -> None:
        super()._start(frame, region)
        self._template, self._scale = Template(region), Scale(region)
        near = np.exp(-0.5 * np.square(region.shifts / self.REACH).sum(0))
        self._prior = self.FAR_ODDS + (1 - self.FAR_ODDS) * near
        self._frames, self._usual, self._last = 0, 0.7, 0.0
        self._sweep: deque[np.ndarray] = deque()  # where to look next; empty unless lost
        # Views from between the patches keep a still target from creeping.
        for shift in np.array([(0.5, 0.5), (-0.5, 0), (0, -0.5)]):
            seen = self._look(frame, self.centre - shift * self._step)
            self._learn(seen.region, shift, seen.scores)
            self._template.learn(shift)

    def follow(self, frame: np.ndarray) -> tuple[bool, float]:
        seen = self._look(frame, self.centre)
        needed = self.REGAINED if self._sweep else self.LOST
        if seen.score < max(needed * self._usual, self.SUDDEN * self._last):
            self._sweep = self._sweep or deque(self._tiles(frame))
            hint = self._search(frame, self._sweep[0], self.SWEEP)
            self._sweep.rotate(-1)
            far = self._look(frame, hint.centre)
            if far.score < self.REGAINED_FAR * self._usual:
                return False, seen.score
            seen = far
        self.centre, self._last = seen.centre, seen.score
        self._sweep.clear()
        if seen.score >= self.DOUBTFUL * self._usual:
            self._usual += self.USUAL_RATE * (seen.score - self._usual)
            self._take_in(seen, frame)
        return True, seen.score

    def _look(self, frame: np.ndarray, centre: np.ndarray) -> Sighting:
        region = self._features.region(frame, centre, self._step, self._layout.search)
        answers = torch.stack([self._scores(region), self._template.scores(region)])
        pooled, fine = answers.cpu().numpy()
        scores = pooled + self.TEMPLATE_SHARE * (fine - pooled)
        shift, best = region.peak(scores * self._prior)
        return Sighting(
            region, pooled, shift, self._place(frame, centre, shift), float(scores[best])
        )

    def _take_in(self, seen: Sighting, frame: np.ndarray) -> None:
        """Learning and measuring the size take turns, which halves the cost of each."""
        self._frames += 1
        if self._frames % 2 or self._frames < 5:
            self._learn(seen.region, seen.shift, seen.scores)
            self._template.learn(seen.shift)
        else:
            growth = self._scale.growth(seen.region, seen.shift)
            size = self.size * growth
            if size.min() >= MIN_SIDE and (size <= frame.shape[:2]).any():
                self.size, self._step = size, self._step * growth

    def _tiles(self, frame: np.ndarray) -> np.ndarray:
        """Centres of regions that cover the frame, those nearest to the last sighting first."""
        counts = np.ceil(frame.shape[:2] / (2 * self.SWEEP * self._step)).astype(int)
        centres = (np.indices(tuple(counts)).reshape(2, -1).T + 0.5) * frame.shape[:2] / counts
        return centres[np.argsort(np.hypot(*(centres - self.centre).T))]
