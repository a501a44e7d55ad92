"""An encoded part of a frame, and the candidate boxes in it. Pairs are in the order (y, x)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mot_plugins.odl.pyramid import Pyramid


@dataclass
class Region:
    """Codes (rows, columns, atoms) that reach `margin` patches past a box on every side."""

    codes: Tensor
    pyramid: Pyramid
    margin: np.ndarray

    @cached_property
    def _maxima(self) -> list[Tensor]:
        return self.pyramid.maxima(self.codes)

    @cached_property
    def shifts(self) -> np.ndarray:
        """(2, rows, columns): how many patches each candidate lies from the middle."""
        return np.indices(tuple(2 * self.margin + 1)) - self.margin[:, None, None]

    def scores(self, weights: Tensor) -> Tensor:
        """A linear classifier's answer (rows, columns) to every candidate."""
        return self.pyramid.scores(self._maxima, weights)

    def features(self, chosen: np.ndarray) -> Tensor:
        """Features (n, length) of some candidates, numbered row by row."""
        places = torch.from_numpy(np.stack(np.divmod(chosen, 2 * self.margin[1] + 1)))
        return self.pyramid.features(self._maxima, *places.to(self.codes.device))

    def offsets(self, target: np.ndarray) -> np.ndarray:
        """(2, n): how many box sides each candidate lies from the box at the shift `target`."""
        return (self.shifts.reshape(2, -1) - target[:, None]) / np.array(self.pyramid.box)[:, None]

    def overlaps(self, target: np.ndarray) -> np.ndarray:
        """(n): each candidate's intersection over union with the box at the shift `target`."""
        shared = np.maximum(1 - np.abs(self.offsets(target)), 0).prod(0)
        return shared / (2 - shared)

    def peak(self, scores: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
        """The best shift, between patches by a parabola, and the candidate nearest to it."""
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        place = [_vertex(scores[:, column].tolist(), row), _vertex(scores[row].tolist(), column)]
        return place - self.margin, (row, column)


def _vertex(line: list[float], top: int) -> float:
    if not 0 < top < len(line) - 1:
        return top
    before, middle, after = line[top - 1 : top + 2]
    return top + (after - before) / (2 * max(2 * middle - before - after, 1e-9))
