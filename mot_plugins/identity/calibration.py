"""Learns a backend's scale online, so that no threshold belongs to one backend."""

import math
from collections import deque

import numpy as np

_KEPT = 500  # samples of each kind
_SPREAD = 0.12  # of log distance, assumed of a backend that states none
_CAUTION = 0.3  # added to that until many pairs are seen: a few say little about lookalikes
_NARROW = 0.06  # the most spread that counts when a track is checked against itself
_WIDE = 0.15  # a wider spread means few dimensions, in which strangers often come very near
_STRAY = 4  # times the distance within a track, which a match may not exceed
_ALWAYS_NEAR = 0.85  # log ratio to a stranger that matches however still the objects are
_CENTRE_PRIOR, _SPREAD_PRIOR = 3, 8  # how many pairs of strangers each assumption counts as
# A face model puts lookalikes nearer than its spread foretells. As a cast grows between these
# sizes it comes to hold some, and a match needs up to so many deviations more.
_CAST, _LOOKALIKE = (8, 100), 0.75
_TINY = 1e-3  # a distance below this is rounding error


def by_chance(tries: float) -> float:
    """The separation that the best of so many tries gains for nothing."""
    # Lookalikes make the tail heavier than a normal one, so it is taken as exponential.
    return math.log(max(tries, 1)) / 3


class Calibration:
    """Models the distance between strangers as log-normal.

    Attributes:
        prior: a typical stranger's distance, if the backend states one.
        prior_spread: the standard deviation of its logarithm, likewise.
        strangers: for two tracks seen together, their two ids and their distance.
        repeats: distances between a view and the earlier views of its track.
        others: distances between tracks that were not seen together, so may be one person.
    """

    def __init__(self) -> None:
        self.prior: float | None = None
        self.prior_spread: float | None = None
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

    @property
    def knows_repeats(self) -> bool:
        return len(self.repeats) >= 5

    def limit(self, separation: float) -> float:
        """The distance that lies `separation` deviations below a typical stranger's."""
        centre, spread = self._fitted()
        return math.exp(centre - spread * separation)

    def separation(self, distance: float) -> float:
        """The inverse of `limit`."""
        centre, spread = self._fitted()
        return (centre - math.log(max(distance, _TINY))) / spread

    def needed(self, separation: float, candidates: int) -> float:
        """The separation that keeps the risk of a false match the same for any number of people."""
        more = np.interp(math.log(max(candidates, 1)), np.log(_CAST), (0, _LOOKALIKE))
        return separation + by_chance(candidates) + (float(more) if self.prior_spread else 0)

    def is_unusual(self, distance: float, separation: float, slack: float) -> bool:
        """Whether a view is too far from its track's earlier ones to be of the same object.

        It must come within `separation` of a stranger, and be `slack` times as far as this
        backend's views within a track usually get.
        """
        if not (self.prior or self.strangers):
            return len(self.repeats) > 1 and distance > 3 * max(*self.repeats, _TINY)
        if self.limit(1) < self.limit(0) * math.exp(-2 * _WIDE):
            slack *= 2  # a weak backend's word counts for little against a link
        # With a wide spread, most of one object's own views would come within it.
        near = max(self.limit(separation), self.limit(0) * math.exp(-_NARROW * separation))
        return distance > near and (
            not self.knows_repeats or distance > slack * float(np.quantile(self.repeats, 0.95))
        )

    def _fitted(self) -> tuple[float, float]:
        self._fit = self._fit or self._estimate()
        return self._fit

    def _estimate(self) -> tuple[float, float]:
        """The mean and the standard deviation of a stranger's log distance."""
        spread = self.prior_spread or _SPREAD
        # The same two people met again say less than two new ones.
        pairs = len({sample[:2] for sample in self.strangers.values()})
        samples = math.sqrt(pairs * len(self.strangers))
        if not pairs:
            # Some of the others are one person, which only makes this guess more cautious.
            centre = math.log(max(self.prior or np.median(self.others or [0]), _TINY))
            return centre, spread + self._caution(centre, 0)
        logs = np.log([max(sample[2], _TINY) for sample in self.strangers.values()])
        centre = float(np.median(logs))
        # Clipped, as a mirror puts one person among the strangers.
        errors = np.abs(logs - centre)
        measured = np.sqrt(np.mean(np.minimum(errors, 4.5 * np.median(errors)) ** 2))
        caution = self._caution(centre, samples) + 4 * max(measured - _WIDE, 0)
        spread += (measured - spread) * (samples - 1) / (samples - 1 + _SPREAD_PRIOR)
        if self.prior and self.prior_spread:
            centre += (math.log(self.prior) - centre) * _CENTRE_PRIOR / (pairs + _CENTRE_PRIOR)
        return centre, float(max(spread + caution, self._least_spread(centre)))

    def _least_spread(self, centre: float) -> float:
        """Keeps a match within a few times the distance that one object's views are seen to stray.

        Where objects hardly change, a far larger difference is a lookalike's, however far off
        the strangers seen so far have been.
        """
        if self.prior_spread or not self.repeats:
            return 0
        reach = _STRAY * float(np.quantile(self.repeats, 0.95))
        return min(centre - math.log(max(reach, _TINY)), _ALWAYS_NEAR) / 3

    def _caution(self, centre: float, samples: float) -> float:
        """More for a backend that puts everyone close together, as untrained networks do."""
        return 0 if self.prior_spread else _CAUTION * min(math.exp(-2 * centre), 5) / (1 + samples)
