"""A least-squares classifier on the unpooled codes, which sees what max pooling forgets."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, fft

from mot_plugins.odl.region import Region

RATE = 0.1
FIRST_SHARE = 0.15
SPREAD = 1.25
"""Of the label around the target, in patches."""
STIFFNESS = 1.0
"""Raising it makes each step change the weights less."""
KEEP = 0.99
"""The share of the weights that survives a step: the ridge penalty."""


@cache
def taper(rows: int, columns: int) -> np.ndarray:
    """Weights that fall smoothly towards the edges."""
    return np.sqrt(np.outer(np.hanning(rows + 2)[1:-1], np.hanning(columns + 2)[1:-1]))


class Template:
    """One weight for each patch of the box and each atom, trained on every shift at once.

    Ridge regression over all shifts is cheap in the Fourier domain. ADMM keeps the weights inside
    the box (Kiani Galoogahi et al.'s background-aware filter), by one warm step a lesson.
    """

    def __init__(self, region: Region) -> None:
        codes, (top, left) = region.codes, region.margin.tolist()
        rows, columns = self._shape = codes.shape[:2]
        self._taper = torch.from_numpy(taper(rows, columns)).to(codes)
        self._inside = torch.zeros_like(self._taper)
        self._inside[top:-top, left:-left] = KEEP
        self._down = 2 * np.pi * fft.fftfreq(rows, device=codes.device)[:, None]
        self._across = 2 * np.pi * fft.rfftfreq(columns, device=codes.device)
        bell = torch.exp(-0.5 * SPREAD**2 * (self._down**2 + self._across**2))
        # The answer to the unshifted box lands at `margin`, where the candidates' scores have it.
        self._to_margin = self._shift(-region.margin)
        self._label = 2 * np.pi * SPREAD**2 * bell
        self._first = self._mean = self._seen = self._spectrum(region)
        self._weights = self._excess = torch.zeros_like(self._mean)
        self._lessons = 1
        for _ in range(10):
            self._step()

    def scores(self, region: Region) -> Tensor:
        """The answer (rows, columns) to every candidate. `learn` then refers to this region."""
        self._seen = self._spectrum(region)
        answer = fft.irfft2((self._conjugate * self._seen).sum(0) * self._to_margin, self._shape)
        rows, columns = (2 * region.margin + 1).tolist()
        return answer[:rows, :columns]

    def learn(self, target: np.ndarray) -> None:
        self._lessons += 1
        rate = max(RATE, 1 / self._lessons)
        self._mean = torch.addcmul(self._mean * (1 - rate), self._seen, self._shift(target) * rate)
        self._step()

    def _step(self) -> None:
        x = torch.add(self._first * FIRST_SHARE, self._mean, alpha=1 - FIRST_SHARE)
        conjugate = x.conj_physical()
        power = (x * conjugate).sum(0).real
        start = self._weights - self._excess
        miss = self._label - (conjugate * start).sum(0)
        free = torch.addcmul(self._weights, x, miss / (power + STIFFNESS * power.mean() + 1e-9))
        self._weights = fft.rfft2(fft.irfft2(free, self._shape).mul_(self._inside))
        self._excess = free - self._weights
        self._conjugate = self._weights.conj_physical()

    def _spectrum(self, region: Region) -> Tensor:
        maps = region.codes.permute(2, 0, 1).contiguous()
        return fft.rfft2((maps - maps.mean((1, 2), keepdim=True)).mul_(self._taper))

    def _shift(self, shift: np.ndarray) -> Tensor:
        """The factor on a spectrum that brings what lies at `shift` to the middle."""
        return torch.exp(self._down * complex(0, shift[0])) * torch.exp(
            self._across * complex(0, shift[1])
        )
