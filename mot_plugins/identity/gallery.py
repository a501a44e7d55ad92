"""Who is known: ids, names and merges, and a ReNN memory of their embeddings for each cue."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from mot_plugins.identity.calibration import Calibration
from mot_plugins.identity.score import Parameters, fitted, rows_of
from mot_plugins.identity.tracklet import Looks
from mot_plugins.reid.describer import Cue, Role
from mot_plugins.renn.memory import Memory

ANY_CLASS = -1


@dataclass
class Identity:
    kind: int  # its class number
    label: str | None = None  # and that class's name
    name: str | None = None
    seen: float = field(default_factory=time.time)
    apart: set[int] = field(default_factory=set)  # ids seen with it, or split from it
    parted: set[int] = field(default_factory=set)  # the latter alone
    joined: dict[int, str | None] = field(default_factory=dict)  # ids merged in; a name they gave
    indexed: bool = False  # a library lists its appearances, so it stays even with no embeddings
    edited: int = 0  # the next source at a user's last edit: earlier tracklets stay with it


@dataclass
class CueMemory:
    role: Role | None
    memory: Memory
    calibration: Calibration

    @property
    def is_clothes(self) -> bool:
        return self.role in ("torso", "body")

    @property
    def is_face(self) -> bool:
        """Or at least, it has a scale that holds for any video."""
        return self.role == "face" or bool(self.calibration.prior_spread)


class Gallery:
    """Everything that is known about who is who. It is not thread-safe."""

    def __init__(self, capacity: int | None = None) -> None:
        self.parameters: Parameters = fitted()
        self.capacity = capacity  # of each cue
        self.cues: dict[str, CueMemory] = {}
        self.identities: dict[int, Identity] = {}  # those matched last come last
        self.merges: dict[int, int] = {}  # from an id to the older one that it proved to be
        self.next_id = 1
        self.next_source = 1

    def memories(self) -> Iterator[Memory]:
        return (cue.memory for cue in self.cues.values())

    def add_cue(self, cue: Cue) -> Memory:
        own = self.cues.setdefault(cue.name, CueMemory(cue.role, Memory(None), Calibration()))
        own.role = cue.role
        own.calibration.prior = cue.stranger_distance
        own.calibration.prior_spread = cue.stranger_spread
        return own.memory

    def issue(self, kind: int, label: str | None = None) -> int:
        self.identities[self.next_id] = Identity(kind, label)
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

    def count(self, id: int) -> int:
        """How many embeddings an identity has."""
        return sum(memory.counts[id] for memory in self.memories())

    def is_known(self, id: int) -> bool:
        """Whether anything is kept by which to know this identity again."""
        identity = self.identities[id]
        return bool(self.count(id) or identity.name or identity.indexed)

    def learn(self, looks: Looks, id: int, source: int, origin: int = 0) -> None:
        """Store a row for each cue. `origin` is an id merged into `id`, for undoing that."""
        origin = origin if self.resolve(origin) == id else id
        for cue, (vector, weight, length, _) in rows_of([looks]).items():
            memory, now = self.cues[cue].memory, time.time()
            memory.add(vector, id, origin, source=source, weight=weight, length=length, time=now)
        self.touch(id)

    def unlearn(self, source: int) -> None:
        for memory in self.memories():
            if len(rows := memory.where("source", source)):
                memory.remove(rows)

    def vouch(self, id: int) -> None:
        """A user has edited this person, so finishing leaves them their tracklets so far."""
        self.identities[id].edited = self.next_source

    def touch(self, id: int) -> None:
        self.identities[id] = self.identities.pop(id)

    def trim(self, present: Collection[int] = ()) -> None:
        """Get back within the capacity. Named people are never evicted; the `present` keep ids."""
        for memory in self.memories():
            memory.capacity = self.capacity
            for evicted in memory.trim(id for id, each in self.identities.items() if each.name):
                if evicted not in present and not self.is_known(evicted):
                    self.forget(evicted)

    def note_together(self, ids: set[int]) -> None:
        for id in ids:
            apart = self.identities[id].apart
            apart |= ids
            apart.remove(id)

    def clear_company(self, id: int) -> None:
        while apart := self.identities[id].apart:
            self.identities[apart.pop()].apart.discard(id)

    def can_merge(self, first: int, second: int) -> bool:
        """False for two who were seen together, or who have different names."""
        one, other = self.identities[first], self.identities[second]
        return second not in one.apart and not (one.name and other.name and one.name != other.name)

    def merge(self, first: int, second: int) -> int:
        """Go on with the older id, which is returned."""
        older, younger = sorted((first, second))
        for other in self.identities[younger].apart - {older}:
            self.note_together({older, other})
        self.clear_company(younger)
        kept, joined = self.identities[older], self.identities.pop(younger)
        kept.joined |= joined.joined | {younger: None if kept.name else joined.name}
        kept.name, kept.seen = kept.name or joined.name, max(kept.seen, joined.seen)
        kept.label, kept.edited = kept.label or joined.label, max(kept.edited, joined.edited)
        kept.parted |= joined.parted
        kept.indexed |= joined.indexed
        self.merges[younger] = older
        for memory in self.memories():
            if younger in memory.counts:
                memory.relabel(memory.where("owner", younger), older)
        return older

    def unmerge(self, younger: int) -> None:
        """Give an id its own identity again, with the embeddings that were stored under it."""
        kept = self.identities[self.resolve(younger)]
        del self.merges[younger]
        moved = {id: kept.joined.pop(id) for id in list(kept.joined) if self.resolve(id) == younger}
        name = moved.pop(younger)
        if name and name == kept.name:
            kept.name = None
        self.identities[younger] = Identity(
            kept.kind, kept.label, name, kept.seen, joined=moved, indexed=kept.indexed
        )
        for memory in self.memories():
            theirs = np.isin(memory.rows["origin"], [younger, *moved])
            memory.relabel(np.flatnonzero(theirs), younger)

    def split(self, younger: int) -> None:
        """Undo a merge. The two are then known to be different people."""
        older = self.resolve(younger)
        self.unmerge(younger)
        self.identities[younger].parted.add(older)
        self.identities[older].parted.add(younger)
        # Which of the two was seen with whom is no longer known, so both keep it all.
        for other in {older, *self.identities[older].apart}:
            self.note_together({younger, other})
        for memory in self.memories():
            later = _later_rows(memory, older, younger)
            memory.rows["origin"][later] = younger
            memory.relabel(later, younger)

    def forget(self, id: int) -> None:
        """Drop an identity and its embeddings. Its id is never given again."""
        self.clear_company(id)
        del self.identities[id]
        for memory in self.memories():
            if id in memory.counts:
                memory.remove(memory.where("owner", id))

    def expire(self, before: float, keep: set[int]) -> None:
        """Forget the unnamed identities that were last seen before a time."""
        for id, identity in list(self.identities.items()):
            if identity.seen < before and not identity.name and id not in keep:
                self.forget(id)


def _later_rows(memory: Memory, older: int, younger: int) -> np.ndarray:
    """Rows stored while two ids were one, that look more like the younger's."""
    records, vectors = memory.rows, memory.vectors
    staying, leaving = memory.where("owner", older), memory.where("owner", younger)
    if not len(leaving) or not len(staying):
        return staying[:0]
    sources = records["source"][staying]
    early = sources <= max(records["source"][leaving].min(), sources.min())
    later = staying[~early & (records["origin"][staying] == older)]
    theirs, ours = ((vectors[later] @ vectors[x].T).amax(1) for x in (leaving, staying[early]))
    return later[(theirs > ours).cpu().numpy()]
