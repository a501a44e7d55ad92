"""Learns a backend's scale online, so that no threshold belongs to one backend."""

import math
from collections import deque

import numpy as np

_KEPT = 500  # samples of each kind
_PRIOR_PAIRS = 3  # the prior counts as this many pairs of strangers
_PRIOR_SPREAD = 0.06  # of log distance, for a backend that states its strangers' distance
_BLIND_SPREAD = 0.2  # and for one that does not
_TINY = 1e-3  # distances below this are rounding error


class Calibration:
    """Models the distance between strangers as log-normal.

    Args:
        prior: a typical stranger's distance, if the backend states one.
    """

    def __init__(self, prior: float | None = None) -> None:
        self.prior = prior
        self.strangers: dict[tuple[int, int], float] = {}  # by pair of ids seen together
        self.repeats: deque[float] = deque(maxlen=_KEPT)  # between views within a track
        self.others: deque[float] = deque(maxlen=_KEPT)  # between tracks that may be one person
        self._fit: tuple[float, float] | None = None

    def add_strangers(self, first: int, second: int, distance: float) -> None:
        """Each pair counts once, however long it stays on screen."""
        self.strangers[min(first, second), max(first, second)] = distance
        if len(self.strangers) > _KEPT:
            del self.strangers[next(iter(self.strangers))]
        self._fit = None

    def add_repeat(self, distance: float) -> None:
        self.repeats.append(distance)

    def add_other(self, distance: float) -> None:
        self.others.append(distance)
        self._fit = None

    def limit(self, separation: float, people: int = 1) -> float:
        """The distance that lies `separation` deviations below strangers; 0 if nothing is known.

        The more `people` there are to be mistaken for, the nearer a match must be.
        """
        self._fit = self._fit or self._estimate()
        centre, spread = self._fit
        return math.exp(centre - spread * math.sqrt(separation**2 + 2 * math.log(max(people, 1))))

    def _estimate(self) -> tuple[float, float]:
        if self.prior:
            centre, spread = math.log(self.prior), _PRIOR_SPREAD
        else:
            # Some of these pairs are one person, which only makes the guess more cautious.
            known = [*self.others, *self.strangers.values()]
            centre, spread = math.log(max(np.median(known or [0]), _TINY)), _BLIND_SPREAD
        if not self.strangers:
            return centre, spread
        # Quantiles, as a mirror or a doubled detection puts one person among the strangers.
        low, middle = np.log(
            np.maximum(np.quantile(list(self.strangers.values()), [0.16, 0.5]), _TINY)
        )
        trust = len(self.strangers) / (len(self.strangers) + _PRIOR_PAIRS)
        return centre + trust * (middle - centre), spread + trust * (middle - low - spread)
