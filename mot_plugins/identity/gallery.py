"""The identities behind the memory: their ids, names and merges."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from mot_plugins.identity.calibration import Calibration
from mot_plugins.renn.memory import Memory

ANY_CLASS = -1


@dataclass
class Identity:
    kind: int  # its class number
    name: str | None = None
    seen: float = field(default_factory=time.time)
    apart: set[int] = field(default_factory=set)  # ids seen with it, so certainly someone else
    joined: dict[int, str | None] = field(default_factory=dict)  # ids merged in; a name they gave
    indexed: bool = False  # a library lists its appearances, so it stays even with no descriptors


class Gallery:
    """Everything that is known about who is who. It is not thread-safe."""

    def __init__(self, capacity: int | None = None) -> None:
        self.memory = Memory(capacity)
        self.calibration = Calibration()
        self.identities: dict[int, Identity] = {}
        self.merges: dict[int, int] = {}  # from an id to the older one that it proved to be
        self.next_id = 1
        self.next_source = 1

    def issue(self, kind: int) -> int:
        self.identities[self.next_id] = Identity(kind)
        self.next_id += 1
        return self.next_id - 1

    def new_source(self) -> int:
        self.next_source += 1
        return self.next_source - 1

    def resolve(self, id: int) -> int:
        while id in self.merges:
            id = self.merges[id]
        return id

    def names(self) -> dict[str, int]:
        return {each.name: id for id, each in self.identities.items() if each.name}

    def trim(self, present: Collection[int] = ()) -> None:
        """Get back within the capacity. Named people are never evicted; the `present` keep ids."""
        named = (id for id, identity in self.identities.items() if identity.name)
        for evicted in self.memory.trim(named):
            if evicted not in present:
                self.forget(evicted)

    def reassign(self, source: int, id: int) -> None:
        """Give the descriptors that one track stored to the identity that it proved to be."""
        rows = self.memory.where("source", source)
        self.memory.relabel(rows, id)
        self.memory.rows["origin"][rows] = id

    def note_together(self, ids: set[int]) -> None:
        for id in ids:
            apart = self.identities[id].apart
            apart |= ids
            apart.remove(id)

    def can_merge(self, first: int, second: int) -> bool:
        """False for two who were seen together, or who have different names."""
        one, other = self.identities[first], self.identities[second]
        return second not in one.apart and not (one.name and other.name and one.name != other.name)

    def merge(self, first: int, second: int) -> int:
        """Go on with the older id, which is returned."""
        older, younger = sorted((first, second))
        kept, joined = self.identities[older], self._drop(younger)
        for other in joined.apart - {older}:
            self.note_together({older, other})
        kept.joined |= joined.joined | {younger: None if kept.name else joined.name}
        kept.name, kept.seen = kept.name or joined.name, max(kept.seen, joined.seen)
        kept.indexed |= joined.indexed
        self.merges[younger] = older
        if younger in self.memory.counts:
            self.memory.relabel(self.memory.where("owner", younger), older)
        return older

    def split(self, younger: int) -> None:
        """Undo a merge. The two are then known to be different people."""
        older = self.resolve(younger)
        kept = self.identities[older]
        del self.merges[younger]
        moved = {id: kept.joined.pop(id) for id in list(kept.joined) if self.resolve(id) == younger}
        name = moved.pop(younger)
        if name and name == kept.name:
            kept.name = None
        self.identities[younger] = Identity(kept.kind, name, kept.seen, set(), moved, kept.indexed)
        # Which of the two was seen with whom is no longer known, so both keep it all.
        for other in {older, *kept.apart}:
            self.note_together({younger, other})
        rows = np.flatnonzero(np.isin(self.memory.rows["origin"], [younger, *moved]))
        later = self._later_views(older, rows)
        self.memory.rows["origin"][later] = younger
        self.memory.relabel(np.concatenate([rows, later]), younger)

    def forget(self, id: int) -> None:
        """Drop an identity and its descriptors. Its id is never given again."""
        self._drop(id)
        if id in self.memory.counts:
            self.memory.remove(self.memory.where("owner", id))

    def is_known(self, id: int) -> bool:
        """Whether anything is kept by which to know this identity again."""
        identity = self.identities[id]
        return id in self.memory.counts or bool(identity.name) or identity.indexed

    def expire(self, before: float, keep: set[int]) -> None:
        """Forget the unnamed identities that were last seen before a time."""
        for id, identity in list(self.identities.items()):
            if identity.seen < before and not identity.name and id not in keep:
                self.forget(id)

    def _later_views(self, older: int, leaving: np.ndarray) -> np.ndarray:
        """Rows stored while two ids were one, that look more like the `leaving` rows."""
        records, vectors = self.memory.rows, self.memory.vectors
        staying = np.setdiff1d(self.memory.where("owner", older), leaving)
        if not len(leaving) or not len(staying):
            return staying[:0]
        sources = records["source"][staying]
        early = sources <= max(records["source"][leaving].min(), sources.min())
        later = staying[~early & (records["origin"][staying] == older)]
        theirs, ours = (
            (vectors[later] @ vectors[rows].T).amax(1) for rows in (leaving, staying[early])
        )
        return later[(theirs > ours).cpu().numpy()]

    def _drop(self, id: int) -> Identity:
        identity = self.identities.pop(id)
        for other in identity.apart:
            self.identities[other].apart.discard(id)
        return identity
