"""What is kept of one tracked video, and its file. docs/libraries.md describes the format."""

import io
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mot_plugins.core.errors import InputError
from mot_plugins.core.table import Table
from mot_plugins.identity.gallery import ANY_CLASS, Identity
from mot_plugins.store import file
from mot_plugins.store.file import Contents
from mot_plugins.store.recording import Recording, Thumbnail

FORMAT, VERSION = "mot-plugins video", 2
_COLUMNS = ("frames", "ids", "boxes", "scores", "classes")


class DamagedResult(InputError):
    """Tracking its video again mends it."""


@dataclass
class Result:
    """Its ids are the video's own, so it depends on no other video."""

    recording: Recording
    contents: Contents  # the memory of this video alone
    damage: str | None = None  # what was missing from the video

    @property
    def ids(self) -> list[int]:
        return np.unique(self.recording.table.ids).tolist()

    def complete(self) -> None:
        """Add what a tracker lets go: ids with no descriptor, and company that was brief."""
        gallery, table = self.contents.gallery, self.recording.table
        for id in map(gallery.resolve, self.ids):
            gallery.identities.setdefault(id, Identity(ANY_CLASS)).indexed = True
        for id in gallery.merges:
            if person := gallery.identities.get(gallery.resolve(id)):
                person.joined.setdefault(id)
        frames = np.split(table.ids, np.flatnonzero(np.diff(table.frames)) + 1)
        for company in {frozenset(ids.tolist()) for ids in frames}:
            gallery.note_together(set(map(gallery.resolve, company)))

    def remove(self, ids: Collection[int]) -> None:
        """Drop the boxes, pictures and descriptors of some ids."""
        table = self.recording.table
        self.recording = replace(
            self.recording,
            table=table[~np.isin(table.ids, list(ids))],
            thumbnails={i: own for i, own in self.recording.thumbnails.items() if i not in ids},
        )
        for memory in self.contents.gallery.memories():
            theirs = np.isin(memory.rows[["owner", "origin"]].tolist(), list(ids))
            memory.remove(np.flatnonzero(theirs.reshape(-1, 2).any(axis=1)))

    def encode(self) -> bytes:
        recording, gallery = self.recording, self.contents.gallery
        pictures = [(id, each) for id, own in recording.thumbnails.items() for each in own]
        header = {
            "format": FORMAT,
            "version": VERSION,
            "damage": self.damage,
            "cuts": recording.cuts,
            "names": [(int(number), name) for number, name in recording.names.items()],
            "thumbnails": [(id, each.quality, len(each.jpeg)) for id, each in pictures],
        }
        arrays = {
            "times": recording.times,
            "jpegs": np.frombuffer(b"".join(each.jpeg for _, each in pictures), np.uint8),
            "memory": np.frombuffer(file.encode(self.contents, gallery.next_id), np.uint8),
        }
        columns = {c: rows for c in _COLUMNS if (rows := getattr(recording.table, c)) is not None}
        return file.pack(header, arrays | columns)


def read(path: Path) -> Result:
    with path.open("rb") as source:
        try:
            header, arrays = file.unpack(source, path, FORMAT, VERSION)
            contents = file.decode(io.BytesIO(arrays["memory"].tobytes()), path)
            if header["version"] == 1:  # whose memory did not hold its backend's scale
                for cue in contents.gallery.cues.values():
                    cue.calibration.prior, cue.calibration.prior_spread = header["prior"]
            jpegs = io.BytesIO(arrays["jpegs"].tobytes())
            thumbnails: dict[int, list[Thumbnail]] = {}
            for id, quality, size in header["thumbnails"]:
                thumbnails.setdefault(id, []).append(Thumbnail(quality, jpegs.read(size)))
            frames, ids, boxes, scores = (arrays[column] for column in _COLUMNS[:-1])
            # Version 1 has no classes, and no names for them.
            table = Table(frames, ids, boxes, scores, arrays.get("classes"))
            names = dict(header.get("names", ()))
            recording = Recording(table, arrays["times"], header["cuts"], thumbnails, names)
            return Result(recording, contents, header["damage"])
        except InputError:
            raise
        except Exception as error:  # as for the memory file
            raise DamagedResult(
                f"{path} is damaged ({error}): run index again, or delete that file"
            ) from error
