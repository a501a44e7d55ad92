"""Max pooling over a spatial pyramid, for one box or for every position of a box in a region."""

from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor


@dataclass(frozen=True)
class Pyramid:
    """Grids of `level` x `level` cells over a box of `box` (rows, columns) patches.

    A feature lists the levels in turn, each level's cells by rows, and each cell's atoms. Cells
    overlap where a level does not divide the box. No level may exceed a side of the box.
    """

    box: tuple[int, int]
    levels: tuple[int, ...] = (1, 2, 3)

    @property
    def cells(self) -> int:
        return sum(level**2 for level in self.levels)

    def pool(self, codes: Tensor) -> Tensor:
        """Features (..., cells * atoms) of codes (..., rows, columns, atoms) that fill the box."""
        views = map(self._view, self.maxima(codes), self.levels)
        return torch.cat([view.flatten(-5) for view in views], dim=-1)

    def maxima(self, codes: Tensor) -> list[Tensor]:
        """For each level, the maximum over a cell placed at every position of a region's codes.

        Boxes in one region share these, so `features` and `scores` pool nothing again.
        """
        found: dict[int, Tensor] = {}
        reach = [1, 1]
        for level in sorted(self.levels, reverse=True):
            cell = [side // level + side % level for side in self.box]
            source = codes
            if found and reach[0] <= cell[0] and reach[1] <= cell[1]:
                source = found[min(found)]
            else:
                reach = [1, 1]
            source = _widen(source, -3, reach[0], cell[0])
            found[level] = _widen(source, -2, reach[1], cell[1])
            reach = cell
        return [found[level] for level in self.levels]

    def features(self, maxima: list[Tensor], rows: Tensor, columns: Tensor) -> Tensor:
        """Features (..., n, cells * atoms) of the n boxes with these top-left patches."""
        views = map(self._view, maxima, self.levels)
        return torch.cat([view[..., rows, columns, :, :, :].flatten(-3) for view in views], dim=-1)

    def scores(self, maxima: list[Tensor], weights: Tensor) -> Tensor:
        """`feature @ weights` for the box at every position: (..., rows, columns).

        `weights` is (cells * atoms), or (..., cells * atoms) for a classifier per region.
        """
        by_cell = weights.unflatten(-1, (self.cells, -1))
        by_level = by_cell.split_with_sizes([level**2 for level in self.levels], dim=-2)
        parts = []
        for pooled, part, level in zip(maxima, by_level, self.levels, strict=True):
            # Each cell's weights answer everywhere; a box adds the answers at its own cells.
            answers = part @ pooled.flatten(-3, -2).mT
            rows, columns = pooled.shape[-3:-1]
            *outer, cell, across = answers.stride()
            tall, wide, down = self.box[0] // level, self.box[1] // level, columns * across
            places = (rows - (level - 1) * tall, columns - (level - 1) * wide)
            own = answers.as_strided(
                (*answers.shape[:-2], level, level, *places),
                (*outer, level * cell + tall * down, cell + wide * across, down, across),
            )
            parts.append(own.sum((-4, -3)))
        return reduce(torch.add, parts)

    def _view(self, pooled: Tensor, level: int) -> Tensor:
        """(..., rows, columns, level, level, atoms): every box's cells, with nothing copied."""
        *batch, rows, columns, atoms = pooled.shape
        *outer, down, across, inner = pooled.stride()
        tall, wide = self.box[0] // level, self.box[1] // level
        places = (rows - (level - 1) * tall, columns - (level - 1) * wide)
        return pooled.as_strided(
            (*batch, *places, level, level, atoms),
            (*outer, down, across, down * tall, across * wide, inner),
        )


def _widen(maxima: Tensor, dim: int, reach: int, wanted: int) -> Tensor:
    """Turn running maxima over `reach` places into ones over `wanted`, by doubling."""
    while reach < wanted:
        shift = min(reach, wanted - reach)
        length = maxima.shape[dim] - shift
        maxima = torch.maximum(maxima.narrow(dim, 0, length), maxima.narrow(dim, shift, length))
        reach += shift
    return maxima
