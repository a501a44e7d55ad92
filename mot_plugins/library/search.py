"""Where in a library a person appears."""

import os
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from mot_plugins.core.errors import InputError
from mot_plugins.identity import search
from mot_plugins.identity.score import rows_of
from mot_plugins.identity.tracklet import looks_of
from mot_plugins.reid.photos import Photo, describe_photo
from mot_plugins.report.appearances import Video
from mot_plugins.store import file
from mot_plugins.store.shelf import Shelf


@dataclass(frozen=True)
class Appearance:
    video: str  # its name in the library
    path: Path
    start: float  # seconds
    end: float
    id: int
    name: str | None
    given: tuple[int, ...]  # the ids of this video that were merged into `id`, for `split`
    class_name: str | None = None  # if it is known


def find(photo: Photo, memory: str | os.PathLike[str]) -> list[Appearance]:
    """A person's appearances, by video and time. `photo` is a path, a BGR array or their name."""
    path = Path(memory).expanduser().resolve()
    contents = file.read(path) if path.is_file() else file.Contents()
    if not contents.linked or not contents.backends:
        raise InputError(f"{memory} holds no library: add videos to it with `mot-plugins index`")
    shelf, gallery = Shelf(path, contents), contents.gallery
    if lost := shelf.lost():
        raise InputError(
            f"{shelf.folder} has no result for {lost[0]}: put that folder back, or run index again"
        )
    named = gallery.names()
    if isinstance(photo, str) and photo in named and not Path(photo).is_file():
        shown = [named[photo]]
    else:
        describer = contents.photo_describer()
        contents.bind(describer, memory)
        shown = search.people_in(gallery, rows_of([looks_of(describe_photo(describer, photo))]))
    ids = set(shown).union(*(search.doubles(gallery, id) for id in shown))
    found = []
    for video in starmap(Video.of, shelf.videos(ids)):
        assert video.file
        linked = contents.linked[contents.files[str(video.file)].key].values()
        for own, spans in video.appearances().items():
            if (id := gallery.resolve(own)) in ids:
                given = tuple(sorted(gallery.identities[id].joined.keys() & linked))
                who = id, shelf.name(id), given, video.classes.get(own)
                for start, end in spans:
                    found.append(Appearance(video.name, video.file, start, end, *who))
    return sorted(found, key=lambda each: (each.video, each.start))
