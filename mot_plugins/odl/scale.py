"""Changes of size, read from how the codes have moved against those remembered."""

import math

import numpy as np
import torch
from torch import Tensor

from mot_plugins.odl.region import Region
from mot_plugins.odl.template import taper

CONTEXT = 4
"""Patches around the box that count too, for a target's outline says most about its size."""
RATE = 0.06
FIRST_SHARE = 0.2
MAX_STEP = 0.1
RIGID = (0.8, 0.9)
"""Over this range of likeness to its past, a target is trusted more and its context less."""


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
        pair = torch.stack([seen, known])
        new, old = pair[:, CONTEXT:-CONTEXT, CONTEXT:-CONTEXT].flatten(1)
        trust = float(np.interp(float(torch.cosine_similarity(new, old, dim=0)), RIGID, (0, 1)))
        stretches = [_stretch(pair, trust), _stretch(pair.transpose(1, 2), trust)]
        self._lessons += 1
        self._mean = torch.lerp(self._mean, seen, max(RATE, 1 / self._lessons))
        agreed = sorted([0, *stretches])[1] * (1 + trust) / 2
        return math.exp(min(max(agreed, -MAX_STEP), MAX_STEP))


def _around(region: Region, target: np.ndarray) -> Tensor:
    """The codes of a box and its context, interpolated between patches, less their mean."""
    codes = region.codes
    for dim, start in enumerate((region.margin - CONTEXT + target).tolist()):
        length, whole = region.pyramid.box[dim] + 2 * CONTEXT, int(start)
        near, far = codes.narrow(dim, whole, length), codes.narrow(dim, whole + 1, length)
        codes = torch.lerp(near, far, start - whole)
    return codes - codes.mean((0, 1))


def _stretch(pair: Tensor, trust: float) -> float:
    """The slope of the flow from the second map to the first, both along the columns.

    The flow is how much better the maps match a patch one way than the other. Being symmetric,
    it has no bias when one map is blurrier, and fades to nothing when they are unrelated.
    """
    left, right = pair[:, :, :-1], pair[:, :, 1:]
    sums = torch.cat([right * left.flip(0), (right - left).square_()]).sum(-1).cpu().numpy()
    rows, columns = sums.shape[1:]
    weights = (1 - trust) * taper(rows, columns)
    cut = CONTEXT - 1
    weights[cut:-cut, cut:-cut] += trust * taper(rows - 2 * cut, columns - 2 * cut)
    ahead, behind, *edges = (sums * weights).sum(1)
    moved, texture = ahead - behind, np.mean(edges, axis=0)
    places = np.arange(len(texture))
    places = places - places @ texture / (texture.sum() + 1e-9)
    return float(places @ moved / (places**2 @ texture + 1e-9))
