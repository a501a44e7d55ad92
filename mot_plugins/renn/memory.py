"""The descriptor memory: eligibility, ages and a fixed capacity."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import ArrayLike

from mot_plugins.renn.matching import Matches, reverse_nearest

MIN_ELIGIBILITY = 0.5
LAST = 3  # an identity's last descriptors, which neither decay nor a richer neighbour takes
PINNED = -1  # the source of enrolled photographs, which are never dropped

ROW = np.dtype(
    [
        ("owner", np.int64),  # the identity that holds the descriptor now
        ("origin", np.int64),  # the id that it was stored under, for undoing a merge
        ("source", np.int64),  # the track that it came from
        ("used", np.int64),  # the clock at its last match; its age is the time since
        ("eligibility", np.float32),
        ("weight", np.float32),  # how many clear samples it is worth
        ("length", np.float32),  # of their mean, which is shorter the more they differ
        ("time", np.float64),  # when it was stored, in Unix time
    ]
)


class Memory:
    """Unit descriptors on a device, with a record of type `ROW` for each.

    Args:
        capacity: the most descriptors kept; None for no limit.
    """

    def __init__(self, capacity: int | None) -> None:
        self.capacity = capacity
        self.clock = 0
        self.counts: Counter[int] = Counter()  # descriptors of each identity that has any
        self._size = 0
        self._vectors = torch.zeros((0, 0))
        self._rows = np.zeros(0, ROW)

    def __len__(self) -> int:
        return self._size

    @property
    def vectors(self) -> torch.Tensor:
        return self._vectors[: self._size]

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: self._size]

    @property
    def ages(self) -> np.ndarray:
        return self.clock - self.rows["used"]

    def match(
        self, queries: np.ndarray, max_ratio: float, stranger: float, most: int = 0
    ) -> Matches:
        """Match one frame's unit descriptors (Q, D). The result holds until rows are removed."""
        self.clock += 1
        stored = self.vectors if self._size else self._tensor(queries[:0])
        return reverse_nearest(stored, self._tensor(queries), max_ratio, stranger, most)

    def reinforce(
        self, matches: Matches, max_ratio: float, alpha: float, provisional: float = math.inf
    ) -> None:
        """Renew matched descriptors, and drop those that their matches prove redundant.

        Sources from `provisional` on may yet go to other owners, so replace no owner's last rows.
        """
        rows = self.rows
        rows["used"][matches.rows] = self.clock
        rows["eligibility"][matches.rows] *= (matches.ratios / max_ratio) ** alpha
        spent = matches.rows[rows["eligibility"][matches.rows] < MIN_ELIGIBILITY]
        spent = spent[rows["source"][spent] != PINNED]
        if len(spent):
            groups = 2 * rows["owner"] + (rows["source"] >= provisional)
            ours = groups[spent]
            sizes = Counter(groups[np.isin(groups, ours)].tolist())
            spare = np.array([sizes[group] - LAST for group in ours.tolist()])
            self.remove(spent[_ranks(ours, rows["eligibility"][spent]) < spare])

    def add(
        self, vectors: np.ndarray, owner: ArrayLike, origin: ArrayLike = 0, **columns: ArrayLike
    ) -> None:
        """Store unit descriptors (N, D), with one record or one each. Call `trim` afterwards."""
        rows = np.zeros(len(vectors), ROW)
        rows["owner"], rows["origin"] = owner, np.where(origin, origin, owner)
        rows["used"], rows["eligibility"], rows["weight"], rows["length"] = self.clock, 1, 1, 1
        for name, values in columns.items():
            rows[name] = values
        self.extend(vectors, rows)

    def trim(self, protected: Iterable[int] = ()) -> list[int]:
        """Get back within the capacity, and return the identities that have nothing left.

        The least recently used go first, but everyone's spare descriptors before anyone's last.
        The `protected` identities keep their last, even past the capacity.
        """
        if self.capacity is None or self._size <= self.capacity:
            return []
        rows = self.rows
        last = _ranks(rows["owner"], self.ages) < LAST
        barred = (rows["source"] == PINNED) | (last & np.isin(rows["owner"], list(protected)))
        order = np.lexsort((rows["used"], last))
        # Choosing costs a sort, so free a hundredth more than is needed.
        evicted = order[~barred[order]][: self._size - self.capacity + self.capacity // 100]
        owners = set(rows["owner"][evicted].tolist())
        self.remove(evicted)
        return sorted(owners - self.counts.keys())

    def extend(self, vectors: np.ndarray, rows: np.ndarray) -> None:
        if not len(rows):
            return
        end = self._size + len(rows)
        if end > len(self._rows):
            # Ultralytics calls us in inference mode, whose tensors cannot be edited outside it.
            with torch.inference_mode(False):
                grown = self._vectors.new_zeros((2 * end, vectors.shape[1]))
            if self._size:
                grown[: self._size] = self.vectors
            self._vectors, self._rows = grown, np.resize(self._rows, 2 * end)
        self._vectors[self._size : end] = self._tensor(vectors)
        self._rows[self._size : end] = rows
        self._size = end
        self.counts.update(rows["owner"].tolist())

    def relabel(self, rows: np.ndarray, owners: np.ndarray | int) -> None:
        self._uncount(rows)
        self.rows["owner"][rows] = owners
        self.counts.update(self.rows["owner"][rows].tolist())

    def remove(self, rows: np.ndarray) -> None:
        """Drop rows, filling the holes from the end."""
        self._uncount(rows)
        end = self._size - len(rows)
        if len(holes := rows[rows < end]):
            fillers = np.delete(np.arange(end, self._size), rows[rows >= end] - end)
            self._vectors[holes] = self._tensor(self.take(fillers))
            self._rows[holes] = self._rows[fillers]
        self._size = end

    def take(self, rows: np.ndarray) -> np.ndarray:
        if self._vectors.is_cpu:  # where NumPy's indexing is several times quicker
            return self._vectors.numpy()[rows]
        return self._vectors[rows].cpu().numpy()

    def where(self, column: str, value: int) -> np.ndarray:
        return np.flatnonzero(self.rows[column] == value)

    def move_to(self, device: torch.device) -> None:
        with torch.inference_mode(False):
            self._vectors = self._vectors.to(device)

    def _uncount(self, rows: np.ndarray) -> None:
        for owner in self.rows["owner"][rows].tolist():
            self.counts[owner] -= 1
            if not self.counts[owner]:
                del self.counts[owner]

    def _tensor(self, vectors: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(vectors, dtype=torch.float32, device=self._vectors.device)


def _ranks(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each element's place within its group, from 0 at the lowest key."""
    order = np.lexsort((keys, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
