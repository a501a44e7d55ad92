"""Changes of size, read from how the codes have moved against those remembered."""

import math

import numpy as np
import torch
from torch import Tensor

from mot_plugins.odl.region import Region
from mot_plugins.odl.template import taper

CONTEXT = 3
"""Patches around the box that count too, for a target's outline says most about its size."""
RATE = 0.06
FIRST_SHARE = 0.2
MAX_STEP = 0.05
GAIN = 1.0


class Scale:
    """Fits a stretch to the flow of the codes along each axis, and believes what both agree on.

    A head that turns or is half covered narrows along one axis only. Searching for the best
    scoring size takes that for shrinking, and the box then collapses.
    """

    def __init__(self, region: Region) -> None:
        self._first = self._mean = _around(region, np.zeros(2))
        self._lessons = 1

    def growth(self, region: Region, target: np.ndarray) -> float:
        """The factor by which the box at the shift `target` should grow. Remembers that box."""
        if (np.abs(target) >= region.margin - CONTEXT).any():
            return 1.0
        seen, known = _around(region, target), torch.lerp(self._mean, self._first, FIRST_SHARE)
        change, both = seen - known, seen + known
        stretches = [_stretch(change, both), _stretch(change.transpose(0, 1), both.transpose(0, 1))]
        self._lessons += 1
        self._mean = torch.lerp(self._mean, seen, max(RATE, 1 / self._lessons))
        agreed = GAIN * sorted([0, *stretches])[1]
        return math.exp(min(max(agreed, -MAX_STEP), MAX_STEP))


def _around(region: Region, target: np.ndarray) -> Tensor:
    """The codes of a box and its context, interpolated between patches, less their mean."""
    codes = region.codes
    for dim, start in enumerate((region.margin - CONTEXT + target).tolist()):
        length, whole = region.pyramid.box[dim] + 2 * CONTEXT, int(start)
        near, far = codes.narrow(dim, whole, length), codes.narrow(dim, whole + 1, length)
        codes = torch.lerp(near, far, start - whole)
    return codes - codes.mean((0, 1))


def _stretch(change: Tensor, both: Tensor) -> float:
    """The slope, along the columns, of the Lucas-Kanade flow along the columns."""
    slope = both[:, 1:] - both[:, :-1]
    products = torch.stack([change[:, 1:] + change[:, :-1], slope]).mul_(slope).sum(-1)
    moved, texture = (products.cpu().numpy() * taper(*slope.shape[:2])).sum(1)
    places = np.arange(len(texture))
    places = places - places @ texture / (texture.sum() + 1e-9)
    return float(-(places @ moved) / (places**2 @ texture + 1e-9))
