"""The identities of a tracker or of a memory file, as users see and edit them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import overload

import numpy as np

from mot_plugins.core.errors import InputError, suggest
from mot_plugins.identity import search
from mot_plugins.identity.gallery import ANY_CLASS, Gallery
from mot_plugins.identity.score import join, regrouped, rows_of
from mot_plugins.identity.timeline import Timeline
from mot_plugins.identity.tracklet import Looks, looks_of, pool
from mot_plugins.reid.photos import Photo, describe_photo
from mot_plugins.renn.memory import PINNED
from mot_plugins.store import after_library_edit
from mot_plugins.store.file import Contents
from mot_plugins.store.shelf import Shelf
from mot_plugins.store.store import Store, store_for

_MAX_NAME = 200
_FORCE = "pass --force (force=True in Python)"


@dataclass(frozen=True)
class Person:
    id: int
    name: str | None
    descriptors: int
    last_seen: datetime
    merged: tuple[int, ...]  # younger ids that proved to be this person
    class_name: str | None = None  # if it is known


class People:
    """Iterates over each known `Person`. An edit is in the memory file when its call returns, and
    in a library's list of appearances and report.

    Where a method takes `who`, that is an id or a name.
    """

    def __init__(self, memory: str | os.PathLike[str] | None = None) -> None:
        self.store: Store = store_for(memory)
        self.store.refresh()
        self.timeline = Timeline()  # of the tracker that these belong to

    def __iter__(self) -> Iterator[Person]:
        with self.store.lock:
            self.store.refresh()
            gallery = self._gallery
            return iter(
                [
                    Person(
                        id,
                        each.name,
                        gallery.count(id),
                        datetime.fromtimestamp(each.seen, UTC),
                        tuple(sorted(each.joined)),
                        each.label,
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

    @overload
    def resolve(self, id: int) -> int: ...

    @overload
    def resolve(self, id: int, frame: int) -> int | None: ...

    def resolve(self, id: int, frame: int | None = None) -> int | None:
        """Who bore a live id on a frame, by all that is known now. Frames count from 1.

        It is None for a box that finishing dropped as a false detection. Without a frame, it is
        the id that goes on after merges.
        """
        with self.store.lock:
            bearer = int(id) if frame is None else self.timeline.bearer(int(id), int(frame))
            return bearer and self._gallery.resolve(bearer)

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
            gallery.vouch(id)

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
        known, path = self.store.contents, self.store.path
        describer = known.photo_describer(reid)
        # On a copy, so that a photograph that fails leaves the memory as it was.
        Contents(backends=dict(known.backends), learned=dict(known.learned)).bind(describer, path)
        looks = [looks_of(describe_photo(describer, photo)) for photo in photos]
        with self._editing() as gallery:
            self.store.contents.bind(describer, path)
            id = gallery.names().get(name)
            if not force:
                _check_photos(gallery, looks, id, name)
            id = id or _shown(gallery, pool(looks))
            if not id or gallery.identities[id].name not in (None, name):
                id = gallery.issue(ANY_CLASS)
            gallery.identities[id].name = name
            gallery.vouch(id)
            for each in looks:
                gallery.learn(each, id, PINNED)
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
            gallery.vouch(one)
            return gallery.merge(one, other)

    def split(self, id: int) -> None:
        """Undo the merge of the younger `id`."""
        with self._editing() as gallery:
            joined = gallery.identities[self.id_of(id)].joined
            if id not in joined:
                others = f"; these were merged into it: {sorted(joined)}" if joined else ""
                raise InputError(f"{id} was not merged into anyone{others}")
            gallery.vouch(gallery.resolve(id))
            gallery.split(id)
            gallery.vouch(id)

    def forget(self, who: int | str) -> list[int]:
        """Remove a person's embeddings and name, and their boxes and pictures from a library.

        Unnamed ids that have their face beyond doubt go too, and are returned.
        """
        with self._editing() as gallery:
            id = self.id_of(who)
            others = search.doubles(gallery, id)
            # The memory comes last, so that if this is cut short, it can be done again.
            if shelf := self._shelf():
                shelf.erase({id, *others})
            for each in (*others, id):
                gallery.forget(each)
            for tracklet in self.timeline.tracklets:
                if gallery.resolve(tracklet.id) not in gallery.identities:
                    tracklet.keep([])
            return others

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


def _shown(gallery: Gallery, looks: Looks) -> int | None:
    """Who a photograph clearly shows, if anyone known."""
    return next(iter(search.people_in(gallery, rows_of([looks]))), None)


def _check_photos(gallery: Gallery, photos: list[Looks], id: int | None, name: str) -> None:
    """A wrong photograph would give its subject this name for good."""
    groups = join(rows_of(photos), search.stored(gallery, [id or 0]), len(photos))
    # Only a face model's scale is known well enough to call a photograph a stranger's.
    faces = {cue: rows for cue, rows in groups.items() if gallery.cues[cue].is_face}
    for number, looks in enumerate(photos, 1):
        shown = _shown(gallery, looks)
        other = gallery.identities[shown].name if shown and shown != id else None
        against_rest = regrouped(faces, (np.arange(len(photos) + 1) != number - 1).astype(int))
        least = gallery.parameters.split + gallery.parameters.unaided
        if other or search.alone(gallery, against_rest, 2)[0] < least:
            seems = f"shows {other}" if other else f"is unlike the other views of {name}"
            raise InputError(f"photograph {number} {seems}: if it is of {name}, {_FORCE}")


def _checked(name: str) -> str:
    if name.strip().isdecimal():
        raise InputError(f"the name {name!r} would be taken for an id: add a letter to it")
    if not 0 < len(name.strip()) <= _MAX_NAME or len(name.splitlines()) > 1:
        raise InputError(f"a name is one line of 1 to {_MAX_NAME} characters, not {name[:50]!r}")
    return name.strip()
