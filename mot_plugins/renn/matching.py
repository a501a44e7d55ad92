"""Reverse nearest neighbour matching: each stored descriptor searches the frame."""

from dataclasses import dataclass

import numpy as np
import torch


@dataclass(frozen=True)
class Matches:
    """One entry for each stored descriptor that matched."""

    rows: np.ndarray  # its row in the memory
    queries: np.ndarray  # its nearest query
    distances: np.ndarray  # to that query
    ratios: np.ndarray  # that distance over the distance to the second nearest

    def __getitem__(self, chosen: np.ndarray) -> "Matches":
        return Matches(*(column[chosen] for column in vars(self).values()))


def reverse_nearest(
    stored: torch.Tensor, queries: torch.Tensor, max_ratio: float, stranger: float, most: int = 0
) -> Matches:
    """Find the rows of `stored` (N, D) with d1 / d2 < `max_ratio` among `queries` (Q, D).

    Both hold unit vectors. d2 is capped at `stranger`, a typical stranger's distance, which
    also stands in for it when there is only one query. Given `most`, only so many of the nearest
    rows are considered.
    """
    similarities = queries @ stored.T
    # The cap bounds d1, so only the few rows under that bound need their two nearest sorted out.
    bound = 1 - (max_ratio * stranger) ** 2 / 2
    best = similarities.amax(dim=0)
    rows = (best > bound).nonzero()[:, 0]
    if 0 < most < len(rows):
        rows = rows[best[rows].topk(most, sorted=False).indices]
    near = similarities.index_select(1, rows).cpu().numpy().T
    capped = np.column_stack([near, np.full(len(near), 1 - stranger**2 / 2, near.dtype)])
    second, first = np.sqrt(np.maximum(2 - 2 * np.sort(capped)[:, -2:], 1e-6)).T
    found = Matches(rows.cpu().numpy(), capped.argmax(axis=1), first, first / second)
    return found[found.ratios < max_ratio]
