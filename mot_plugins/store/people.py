"""The identities of a tracker or of a memory file, as users see and edit them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from mot_plugins.core.errors import InputError, suggest
from mot_plugins.identity.gallery import ANY_CLASS, Gallery
from mot_plugins.identity.voting import look_up
from mot_plugins.reid.describer import Describer
from mot_plugins.reid.photos import Photo, describe_photo
from mot_plugins.renn.memory import PINNED
from mot_plugins.store import after_library_edit
from mot_plugins.store.shelf import Shelf
from mot_plugins.store.store import Store, store_for

_MAX_NAME = 200
_FORCE = "pass --force (force=True in Python)"
_ENROLL_SEPARATION = 4.5  # stricter than tracking: a name on the wrong person is hard to notice


@dataclass(frozen=True)
class Person:
    id: int
    name: str | None
    descriptors: int
    last_seen: datetime
    merged: tuple[int, ...]  # younger ids that proved to be this person


class People:
    """Iterates over each known `Person`. An edit is in the memory file when its call returns, and
    in a library's list of appearances and report.

    Where a method takes `who`, that is an id or a name.
    """

    def __init__(self, memory: str | os.PathLike[str] | None = None) -> None:
        self.store: Store = store_for(memory)
        self.store.refresh()

    def __iter__(self) -> Iterator[Person]:
        with self.store.lock:
            self.store.refresh()
            gallery = self._gallery
            return iter(
                [
                    Person(
                        id,
                        each.name,
                        gallery.memory.counts[id],
                        datetime.fromtimestamp(each.seen, UTC),
                        tuple(sorted(each.joined)),
                    )
                    for id, each in sorted(gallery.identities.items())
                    if gallery.is_known(id)
                ]
            )

    @property
    def merges(self) -> dict[int, int]:
        """From each id that proved to be someone known before, to that person's id."""
        with self.store.lock:
            return {id: self._gallery.resolve(id) for id in self._gallery.merges}

    def resolve(self, id: int) -> int:
        """The id that goes on after merges."""
        return self._gallery.resolve(int(id))

    def name(self, id: int) -> str | None:
        self.store.refresh()
        identity = self._gallery.identities.get(self.resolve(id))
        return identity.name if identity else None

    def id_of(self, who: int | str) -> int:
        with self.store.lock:
            self.store.refresh()
            if isinstance(who, str):
                names = self._gallery.names()
                if who not in names:
                    hint = suggest(who, list(names)[:20]) if names else "nobody has a name yet"
                    raise InputError(f"nobody is named {who!r}: {hint}")
                return names[who]
            if self.resolve(who) not in self._gallery.identities:
                raise InputError(f"the memory knows nobody with the id {who}")
            return self.resolve(who)

    def rename(self, who: int | str, name: str | None) -> None:
        """Name a person, who is then never evicted. None takes the name away."""
        name = None if name is None else _checked(name)
        with self._editing() as gallery:
            id = self.id_of(who)
            if name and (other := gallery.names().get(name, id)) != id:
                raise InputError(f"{other} is named {name!r}: merge the two, or use another name")
            gallery.identities[id].name = name

    def enroll(
        self, name: str, photos: Sequence[Photo], reid: str | None = None, force: bool = False
    ) -> int:
        """Teach the memory a person from photographs (paths or BGR arrays), and return their id.

        They join whoever has that name, or else an unnamed person whom they clearly show.
        `reid` is needed only for a new memory that is not of faces. `force` accepts a photograph
        that seems to be of someone else.
        """
        name = _checked(name)
        if isinstance(photos, str | os.PathLike | np.ndarray):
            photos = [photos]
        if not photos:
            raise InputError("enroll needs at least one photograph")
        self.store.refresh()
        known = self.store.contents
        spec = (known.reid or "sface") if reid in (None, "auto") else reid
        describer = Describer(str(spec), None, known.gallery.memory.vectors.device)
        # On a copy, so that a photograph that fails leaves the memory as it was.
        describer.bind(replace(known, gallery=Gallery()), self.store.path)
        vectors = np.stack([describe_photo(describer, photo) for photo in photos])
        with self._editing() as gallery:
            describer.bind(self.store.contents, self.store.path)
            id = gallery.names().get(name)
            if not force:
                _check_photos(gallery, vectors, id, name)
            id = id or _shown(gallery, vectors)
            if not id or gallery.identities[id].name not in (None, name):
                id = gallery.issue(ANY_CLASS)
            gallery.identities[id].name = name
            gallery.memory.add(vectors, id, source=PINNED)
            return id

    def merge(self, first: int | str, second: int | str, force: bool = False) -> int:
        """Make two people one, under the older id, which is returned."""
        with self._editing() as gallery:
            one, other = self.id_of(first), self.id_of(second)
            if one == other:
                raise InputError(f"{first} and {second} are one person already")
            if not force and not gallery.can_merge(one, other):
                apart = other in gallery.identities[one].apart
                why = "were seen together or split" if apart else "have different names"
                raise InputError(f"{first} and {second} {why}: if they are one person, {_FORCE}")
            return gallery.merge(one, other)

    def split(self, id: int) -> None:
        """Undo the merge of the younger `id`."""
        with self._editing() as gallery:
            joined = gallery.identities[self.id_of(id)].joined
            if id not in joined:
                others = f"; these were merged into it: {sorted(joined)}" if joined else ""
                raise InputError(f"{id} was not merged into anyone{others}")
            gallery.split(id)

    def forget(self, who: int | str) -> None:
        """Remove a person's descriptors and name, and their boxes and pictures from a library."""
        with self._editing() as gallery:
            id = self.id_of(who)
            # The memory comes last, so that if this is cut short, it can be done again.
            if shelf := self._shelf():
                shelf.erase(id)
            gallery.forget(id)

    @property
    def _gallery(self) -> Gallery:
        return self.store.contents.gallery

    @contextmanager
    def _editing(self) -> Iterator[Gallery]:
        with self.store.editing() as contents:
            with self.store.changing():
                yield contents.gallery
                self.store.changed()  # the edit stands even if the summaries cannot be written
            if shelf := self._shelf():
                for listener in after_library_edit:
                    listener(shelf)

    def _shelf(self) -> Shelf | None:
        if not self.store.path or not self.store.contents.library:
            return None
        return Shelf(self.store.path, self.store.contents)


def _shown(gallery: Gallery, vectors: np.ndarray) -> int | None:
    """Who the photographs of one person clearly show, if anyone known."""
    total = vectors.sum(axis=0)
    return next(iter(look_up(gallery, total / np.linalg.norm(total), _ENROLL_SEPARATION)), None)


def _check_photos(gallery: Gallery, vectors: np.ndarray, id: int | None, name: str) -> None:
    """A wrong photograph would give its subject this name for good."""
    known = gallery.memory.vectors[gallery.memory.where("owner", id or 0)].cpu().numpy()
    for number, vector in enumerate(vectors, 1):
        shown = _shown(gallery, vector[None])
        other = gallery.identities[shown].name if shown and shown != id else None
        rest = [*known, *np.delete(vectors, number - 1, axis=0)]
        nearest = min((float(np.linalg.norm(vector - each)) for each in rest), default=0)
        # Only a face model's scale is known well enough to call a photograph a stranger's.
        unlike = gallery.calibration.prior_spread and nearest > gallery.calibration.limit(1.5)
        if other or unlike:
            seems = f"shows {other}" if other else f"is unlike the other views of {name}"
            raise InputError(f"photograph {number} {seems}: if it is of {name}, {_FORCE}")


def _checked(name: str) -> str:
    if name.strip().isdecimal():
        raise InputError(f"the name {name!r} would be taken for an id: add a letter to it")
    if not 0 < len(name.strip()) <= _MAX_NAME or len(name.splitlines()) > 1:
        raise InputError(f"a name is one line of 1 to {_MAX_NAME} characters, not {name[:50]!r}")
    return name.strip()
