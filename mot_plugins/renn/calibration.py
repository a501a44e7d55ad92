"""Learns a backend's scale online, so that no threshold belongs to one backend."""

import math
from collections import deque

import numpy as np

_KEPT = 500  # samples of each kind
_SPREAD = 0.06  # of log distance, assumed of a backend that states its strangers' distance
_BLIND_SPREAD = 0.12  # and of one that does not
_CENTRE_PRIOR, _SPREAD_PRIOR = 3, 8  # how many pairs of strangers each assumption counts as
_TINY = 1e-3  # a distance below this is rounding error


class Calibration:
    """Models the distance between strangers as log-normal.

    Attributes:
        prior: a typical stranger's distance, if the backend states one.
        strangers: for two tracks seen together, their two ids and their distance.
        repeats: distances between a view and the earlier views of its track.
        others: distances between tracks that were not seen together, so may be one person.
    """

    def __init__(self) -> None:
        self.prior: float | None = None
        self.strangers: dict[tuple[int, int], tuple[int, int, float]] = {}
        self.repeats: deque[float] = deque(maxlen=_KEPT)
        self.others: deque[float] = deque(maxlen=_KEPT)
        self._fit: tuple[float, float] | None = None

    def add_strangers(self, tracks: tuple[int, int], ids: tuple[int, int], distance: float) -> None:
        """Two tracks count once, however long they stay on screen."""
        self.strangers[min(tracks), max(tracks)] = (min(ids), max(ids), distance)
        if len(self.strangers) > _KEPT:
            del self.strangers[next(iter(self.strangers))]
        self._fit = None

    def add_other(self, distance: float) -> None:
        self.others.append(distance)
        self._fit = None

    def limit(self, separation: float) -> float:
        """The distance that lies `separation` deviations below a typical stranger's."""
        centre, spread = self._fit = self._fit or self._estimate()
        return math.exp(centre - spread * separation)

    def separation(self, distance: float) -> float:
        """The inverse of `limit`."""
        centre, spread = self._fit = self._fit or self._estimate()
        return (centre - math.log(max(distance, _TINY))) / spread

    def is_unusual(self, distance: float, separation: float, slack: float) -> bool:
        """Whether a view is too far from its track's others, for this backend, to be of one object."""
        if distance <= self.limit(separation) or not (self.prior or self.strangers):
            return False
        return len(self.repeats) < 5 or distance > slack * np.quantile(self.repeats, 0.95)

    def _estimate(self) -> tuple[float, float]:
        distances = [distance for _, _, distance in self.strangers.values()]
        # Some of the others are one person, which only makes a guess from them more cautious.
        guess = self.prior or np.median(distances or list(self.others) or [0])
        centre, spread = math.log(max(guess, _TINY)), _SPREAD if self.prior else _BLIND_SPREAD
        if not distances:
            return centre, spread
        logs = np.log(np.maximum(distances, _TINY))
        middle = np.median(logs)
        # Clipped, as a mirror puts one person among the strangers.
        errors = np.abs(logs - middle)
        measured = np.sqrt(np.mean(np.minimum(errors, 4.5 * np.median(errors)) ** 2))
        # The same two people met again say less than two new ones.
        pairs = len({sample[:2] for sample in self.strangers.values()})
        samples = math.sqrt(pairs * len(logs)) - 1
        centre += (middle - centre) * pairs / (pairs + _CENTRE_PRIOR)
        return centre, spread + (measured - spread) * samples / (samples + _SPREAD_PRIOR)
