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
    stored: torch.Tensor, queries: torch.Tensor, max_ratio: float, stranger: float
) -> Matches:
    """Find the rows of `stored` (N, D) with d1 / d2 < `max_ratio` among `queries` (Q, D).

    Both hold unit vectors. d2 is capped at `stranger`, a typical stranger's distance, which
    also stands in for it when there is only one query.
    """
    similarities = queries @ stored.T
    # The cap bounds d1, so only the few rows under that bound need their two nearest sorted out.
    bound = 1 - (max_ratio * stranger) ** 2 / 2
    rows = (similarities.amax(dim=0) > bound).nonzero()[:, 0]
    cap = similarities.new_full((len(rows), 1), 1 - stranger**2 / 2)
    best, nearest = torch.cat([similarities.T[rows], cap], dim=1).topk(2, dim=1)
    distances = (2 - 2 * best).clamp_min(1e-6).sqrt()
    ratios = distances[:, 0] / distances[:, 1]
    found = Matches(
        *(part.cpu().numpy() for part in (rows, nearest[:, 0], distances[:, 0], ratios))
    )
    return found[found.ratios < max_ratio]
