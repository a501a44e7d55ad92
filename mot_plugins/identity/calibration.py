"""Learns a backend's scale online, so that no threshold belongs to one backend."""

import math
from collections import deque

import numpy as np

_KEPT = 500  # distances of each kind
_SPREAD, _WIDE = 0.12, 0.15  # of log distance: assumed if a backend states none, and a wide one
_CAUTION = 0.3  # added to that until many pairs are seen: a few say little about lookalikes
_ASSUMED = 2  # pairs of impostors that an assumption counts as, so that no one pair outvotes it
_STRAY = 4  # times the distance within a tracklet, which a match may not exceed
_TINY = 1e-3  # a distance below this is rounding error


class Calibration:
    """Models the distance between impostors as log-normal.

    Attributes:
        prior: a typical impostor's distance, if the backend states one.
        prior_spread: the standard deviation of its logarithm, likewise.
        impostors: for two ids seen together, their distance.
        repeats: distances between a sample and the earlier ones of its tracklet.
        others: distances between tracklets that were not seen together, so may be one person.
    """

    def __init__(self, prior: float | None = None, prior_spread: float | None = None) -> None:
        self.prior, self.prior_spread = prior, prior_spread
        self.impostors: dict[tuple[int, int], float] = {}
        self.repeats: deque[float] = deque(maxlen=_KEPT)
        self.others: deque[float] = deque(maxlen=_KEPT)

    def add_impostors(self, one: int, other: int, distance: float) -> None:
        """Two people count once, however often they meet."""
        self.impostors[min(one, other), max(one, other)] = distance
        if len(self.impostors) > _KEPT:
            del self.impostors[next(iter(self.impostors))]

    def usual(self) -> float:
        """The distance within which one object's samples nearly always stay."""
        ordered = sorted(self.repeats) or [0]
        return max(ordered[len(ordered) * 19 // 20], _TINY)

    def scale(self) -> tuple[float, float]:
        """The mean and the standard deviation of an impostor's log distance."""
        logs = np.log(np.maximum(list(self.impostors.values()), _TINY))
        # Some of the others are one person, which only makes this guess more cautious.
        guess = self.prior or np.median(self.others or np.exp(logs).tolist() or [0])
        centre = float(np.median([*logs, *[math.log(max(guess, _TINY))] * _ASSUMED]))
        assumed = self.prior_spread or _SPREAD
        # A mirror puts one person among the impostors, far out in the tail.
        rest = np.sort(logs)[1:]
        errors = np.append(
            np.abs(rest - np.median(rest)) if len(rest) else [], [assumed] * _ASSUMED
        )
        spread = math.sqrt(np.mean(errors.clip(max=_STRAY * np.median(errors)) ** 2))
        if self.prior_spread:
            return centre, max(spread, self.prior_spread)
        # A wide spread means few dimensions, in which strangers often come very near.
        spread += _STRAY * max(spread - _WIDE, 0) + _CAUTION / (1 + len(logs))
        # Where objects hardly change, a far larger difference is a lookalike's.
        least = min(centre - math.log(_STRAY * self.usual()), 1) / 3 if self.repeats else 0
        return centre, max(min(spread, 1), least)
