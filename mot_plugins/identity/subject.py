"""What the memory knows of one object while it is on screen."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

GOOD = 0.5  # a view of lower quality may search the memory, but never enters it
_FADE = 0.6  # the weight that earlier views keep at each new one


@dataclass(eq=False)
class Subject:
    source: int  # marks the descriptors that it stores
    id: int = 0
    origin: int = 0  # the new id that it was given, if it was not recognised
    margin: float = -math.inf  # deviations by which its best match so far beat the threshold
    hold: float = 0  # the evidence below which a match not yet sure is taken back
    classes: Counter[int] = field(default_factory=Counter)
    views: int = 0
    quality: float = 0  # of the latest view, from 0 to 1
    best: float = 0  # of any view
    pooled: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # a unit vector
    _weight: float = 0

    @property
    def kind(self) -> int:
        """The class that it was given most often."""
        return max(self.classes, key=self.classes.__getitem__)

    @property
    def clear(self) -> bool:
        return self.best >= GOOD

    def distance(self, vector: np.ndarray) -> float:
        return float(np.linalg.norm(self.pooled - vector))

    def absorb(self, vector: np.ndarray, quality: float) -> None:
        total = max(quality, 0.05) * vector
        if self.views:
            total += _FADE * self._weight * self.pooled
        self._weight = max(float(np.linalg.norm(total)), 1e-9)
        self.pooled = total / self._weight
        self.views += 1
        self.quality, self.best = quality, max(self.best, quality)
