"""The folder beside a library's memory file: a result for each video, and the two summaries."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mot_plugins.core.errors import InputError
from mot_plugins.core.files import replace_file
from mot_plugins.identity import search
from mot_plugins.identity.linking import lasting_cues
from mot_plugins.store import result
from mot_plugins.store.file import Contents
from mot_plugins.store.recording import Recording
from mot_plugins.store.result import DamagedResult, Result


class Shelf:
    """Hold the memory file's lock to change anything here.

    A result is written before the memory file lists it as linked, and is never changed but to
    forget someone. So the memory file alone says who is who, and a run may stop anywhere.
    """

    def __init__(self, memory: Path, contents: Contents) -> None:
        self.folder = memory.with_name(f"{memory.name}.library")
        self.appearances = self.folder / "appearances.csv"
        self.report = self.folder / "report.html"
        self._results = self.folder / "videos"
        self.title, self._contents = memory.stem, contents

    def check(self, keys: set[str]) -> dict[str, str | None]:
        """The damage, if any, of each video that has a sound result. The rest are to be redone."""
        self.prepare()
        finished = {}
        for key in keys:
            with suppress(FileNotFoundError, DamagedResult):
                stored = self.read(key)
                if self._contents.fits(stored.contents.backends):
                    finished[key] = stored.damage
            if key not in finished:
                self._contents.linked.pop(key, None)
        return finished

    def count(self) -> tuple[int, int]:
        """How many videos and people the summaries list."""
        gallery, linked = self._contents.gallery, self.linked()
        given = (id for *_, key in linked for id in self._contents.linked[key].values())
        return len(linked), len(gallery.identities.keys() & map(gallery.resolve, given))

    def path(self, key: str) -> Path:
        return self._results / f"{key}.npz"

    def read(self, key: str) -> Result:
        return result.read(self.path(key))

    def write(self, key: str, encoded: bytes) -> None:
        replace_file(self.path(key), encoded)

    def names(self) -> dict[str, str]:
        """By path, in order: each file's place in the folder that holds the whole library."""
        files = self._contents.files
        try:
            root = os.path.commonpath({each.folder for each in files.values()})
        except ValueError:  # there are none, or they are on several of Windows' drives
            return {path: path for path in sorted(files)}
        return {path: Path(path).relative_to(root).as_posix() for path in sorted(files)}

    def lost(self) -> list[str]:
        """The names of the linked videos whose results are gone."""
        return [name for _, name, key in self.linked() if not self.path(key).exists()]

    def videos(
        self, showing: set[int] | None = None, unreadable: set[str] | None = None
    ) -> Iterator[tuple[Recording, str, Path]]:
        """The recording, name and path of each linked video, or of those `showing` some ids.

        A result that is gone or damaged is an error, unless there is a set to take its name.
        """
        gallery = self._contents.gallery
        for path, name, key in self.linked():
            ids = self._contents.linked[key]
            if showing is not None and showing.isdisjoint(map(gallery.resolve, ids.values())):
                continue
            try:
                recording = self.read(key).recording
            except (FileNotFoundError, DamagedResult):
                if unreadable is None:
                    raise
                unreadable.add(name)
                continue
            # A result restored from a backup may hold someone who was forgotten since.
            known = {i: to for i, to in ids.items() if gallery.resolve(to) in gallery.identities}
            table = recording.table[np.isin(recording.table.ids, list(known))]
            pictures = {to: recording.thumbnails.get(i, []) for i, to in known.items()}
            recording = replace(recording, table=table.relabel(ids.__getitem__))
            recording = replace(recording, thumbnails=pictures).merged(gallery.resolve)
            yield recording, name, Path(path)

    def name(self, id: int) -> str | None:
        gallery = self._contents.gallery
        return gallery.identities[gallery.resolve(id)].name

    def erase(self, ids: set[int]) -> None:
        """Remove a person from every result, and drop the summaries. The gallery must know them."""
        if self._contents.linked and not self.folder.exists():
            raise InputError(
                f"{self.folder} is missing, and holds this person's pictures: put it back, or "
                "if it is deleted for good, make an empty folder of that name"
            )
        self.prepare()
        self.withdraw()
        for path in sorted(self._results.glob("*.npz")):
            try:
                self._erase_from(path.stem, ids)
            except DamagedResult:
                path.unlink()  # it cannot be edited, and their pictures may be whole in it

    def _erase_from(self, key: str, ids: set[int]) -> None:
        if key in self._contents.linked:
            linked, gallery = self._contents.linked[key], self._contents.gallery
            theirs = {own for own, given in linked.items() if gallery.resolve(given) in ids}
        else:
            theirs = self._unlinked_ids(key, ids)
        if theirs:
            stored = self.read(key)
            stored.remove(theirs)
            self.write(key, stored.encode())

    def prepare(self) -> None:
        for folder in (self.folder, self._results):
            folder.mkdir(mode=0o700, exist_ok=True)
            for draft in folder.glob(".*.draft"):  # of a killed run; `forget` would miss them
                draft.unlink()

    def withdraw(self) -> None:
        self.appearances.unlink(missing_ok=True)
        self.report.unlink(missing_ok=True)

    def _unlinked_ids(self, key: str, ids: set[int]) -> set[int]:
        """A person's ids in a result that an interrupted run left waiting."""
        stored, gallery = self.read(key), self._contents.gallery
        video, theirs = stored.contents.gallery, set()
        cues = gallery.cues.keys() & lasting_cues(video)
        for name in cues:  # a memory of format 1 does not hold its backend's scale
            ours, its = gallery.cues[name].calibration, video.cues[name].calibration
            ours.prior, ours.prior_spread = its.prior, its.prior_spread
        for own in video.identities:
            query = search.stored(video, [own], search.ANY_DAY, cues)
            if (
                ids
                & search.look_up(
                    gallery, query, gallery.parameters.show, skip=search.ANY_DAY
                ).keys()
            ):
                theirs.add(own)
        return {own for own in stored.ids if video.resolve(own) in theirs}

    def linked(self) -> list[tuple[str, str, str]]:
        """The path, name and key of each file whose video is linked."""
        found = (
            (path, name, self._contents.files[path].key) for path, name in self.names().items()
        )
        return [each for each in found if each[2] in self._contents.linked]
