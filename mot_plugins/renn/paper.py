"""The memory under the ReNN paper's own rules (its section 4.3), a frame at a time."""

from collections import Counter

import numpy as np

from mot_plugins.renn.matching import Matches
from mot_plugins.renn.memory import Memory

_ALPHA = 0.01
_PROBATION = 3  # frames within which a new identity must match again
_STALL = 25  # frames with faces but nobody recognised, after which novelty is admitted anyway


class PaperMemory:
    """Learns identities from each frame's descriptors alone.

    Args:
        stranger: stands in for d2 when a frame has one face. If None, the mean distance between
            faces seen together does, and until there are any, half that of a right angle.
    """

    def __init__(self, capacity: int, max_ratio: float, stranger: float | None) -> None:
        self.memory = Memory(capacity)
        self._max_ratio, self._stranger = max_ratio, stranger
        self._apart = [0.7, 1]  # summed distances between faces of one frame, and their count
        self._candidates = Memory(None)  # the last frame's unmatched faces
        self._deadlines: dict[int, int] = {}
        self._next_id = 1
        self._frame = self._stalled = 0

    def observe(self, faces: np.ndarray) -> np.ndarray:
        """Ids for one frame's unit descriptors (Q, D); 0 for a face that gets none."""
        self._frame += 1
        for id in [id for id, last in self._deadlines.items() if last < self._frame]:
            del self._deadlines[id]
            self.memory.remove(self.memory.where("owner", id))
        candidates, self._candidates = self._candidates, Memory(None)
        if not len(faces):
            return np.zeros(0, np.int64)
        cap = self._cap(faces)
        matches = self.memory.match(faces, self._max_ratio, cap)
        ids, unmatched = self._recognise(matches, len(faces))
        self._stalled = 0 if ids.any() else self._stalled + 1
        # Id novelty. Read literally, it admits nobody at the start or after a change of cast.
        if ids.any() or not len(self.memory) or self._stalled > _STALL:
            # Id temporal coherence: a new identity is one seen in two consecutive frames.
            again = candidates.match(faces, self._max_ratio, cap).queries
            for face in np.intersect1d(unmatched, again):
                ids[face] = self._next_id
                self._deadlines[self._next_id] = self._frame + _PROBATION
                self._next_id += 1
            self._candidates.add(faces[np.setdiff1d(unmatched, again)], 0)
        self.memory.add(faces[ids > 0], ids[ids > 0])
        self.memory.trim()
        return ids

    def _recognise(self, matches: Matches, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each face's known id or 0, and the faces that matched nothing."""
        ids = np.zeros(count, np.int64)
        owners = self.memory.rows["owner"][matches.rows]
        for face in np.unique(matches.queries):
            # Id ambiguity: the identity with the most matched descriptors wins.
            ids[face] = Counter(owners[matches.queries == face].tolist()).most_common(1)[0][0]
        unmatched = np.flatnonzero(ids == 0)
        # Id uniqueness: an id that two faces claim is not considered.
        ids[(ids[:, None] == ids).sum(axis=1) > 1] = 0
        accepted = matches[ids[matches.queries] > 0]
        self.memory.relabel(accepted.rows, ids[accepted.queries])
        self.memory.reinforce(accepted, self._max_ratio, _ALPHA)
        for id in ids.tolist():
            self._deadlines.pop(id, None)
        return ids, unmatched

    def _cap(self, faces: np.ndarray) -> float:
        if len(faces) == 1:
            return self._stranger or self._apart[0] / self._apart[1]
        self._apart[0] += float(np.linalg.norm(faces[0] - faces[1]))
        self._apart[1] += 1
        return 2.0  # as far as unit vectors get, so d2 is the frame's own
