"""Puts the ReNN memory on top of a linker: short-term tracks in, lasting ids out."""

import time
import weakref
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.settings import RennSettings
from mot_plugins.identity import views
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.recognition import recognise
from mot_plugins.identity.watch import Watch, choose
from mot_plugins.reid.describer import Describer
from mot_plugins.store.file import Contents
from mot_plugins.store.store import Store

_MAX_GAP = 60  # frames that a track's subject waits for it to come back


class Recogniser:
    """Serves one camera. Several may share a store, from any threads."""

    def __init__(self, settings: RennSettings, describer: Describer, store: Store) -> None:
        self._settings, self._describer, self._store = settings, describer, store
        self._watches: dict[int, Watch] = {}  # by the linker's id
        self._company: set[int] = set()
        self._frame = 0
        self._next_expiry = 0.0
        self._contents: Contents | None = None
        self._open()

    def update(self, tracks: Tracks, detections: Detections | None, frame: np.ndarray) -> Tracks:
        """`tracks` with lasting ids. Without `detections`, nothing is described."""
        if not self._closer.alive:
            self._open()
        self._frame += 1
        keys = tracks.ids.tolist()
        with self._store.changing() as contents:
            gallery = self._bind(contents)
            self._expire(contents, self._watches.values())
            for key in keys:
                if key not in self._watches:
                    self._watches[key] = Watch(gallery, self._frame)
        watches = [self._watches[key] for key in keys]
        # Describing is the slow part, so other cameras may use the memory meanwhile.
        seen = self._describe(watches, tracks, detections, frame) if detections else []
        with self._store.changing():
            _follow_edits(gallery, watches)
            viewed = [watch.absorb(vector, quality) for watch, vector, quality in seen]
            present = [watch.subject for watch in watches]
            for subject, kind in zip(present, tracks.classes.tolist(), strict=True):
                subject.classes[kind] += 1
            if viewed or not all(subject.id for subject in present):
                recognise(gallery, present, viewed, self._settings.min_separation)
                self._store.changed()
            ids = [subject.id for subject in present]
            self._note_present(gallery, watches)
            for key in self._watches.keys() - keys:
                watch = self._watches[key]
                # Its subject may have come back under another track.
                if gallery.resolve(watch.subject.id) in ids or self._frame - watch.seen > _MAX_GAP:
                    self._watches.pop(key).end()
        return replace(tracks, ids=np.array(ids, np.int64))

    def end_shot(self) -> None:
        with self._store.changing():
            while self._watches:
                self._watches.popitem()[1].end()

    def wait(self) -> None:
        """Pass a frame that has no picture. Tracks stand still, but `forget_after` does not."""
        if self._closer.alive:
            with self._store.changing() as contents:
                self._expire(contents, [])

    def doubt_all(self) -> None:
        """Frames were lost, so any track may go on with someone else."""
        self._frame += _MAX_GAP // 2

    def close(self) -> None:
        if self._closer.alive:
            try:
                self._store.flush()
            finally:
                self._closer()

    def _open(self) -> None:
        with self._store.lock:
            self._store.open()
            # Ultralytics tells nobody when a loop over its results is left early.
            self._closer = weakref.finalize(self, self._store.close)
            try:
                self._bind(self._store.contents)
            except BaseException:
                self._closer()
                raise

    def _bind(self, contents: Contents) -> Gallery:
        """Take up these contents if they are new, as they are once the file has been read again."""
        gallery = contents.gallery
        if contents is not self._contents:
            self._describer.bind(contents, self._store.path or "the memory")
            # A file is never cut down to a smaller setting: that would lose people unasked.
            memory, wanted = gallery.memory, self._settings.capacity
            fits = len(memory) <= wanted
            memory.capacity = wanted if fits else max(wanted, memory.capacity or len(memory))
            self._contents, self._watches = contents, {}
        if contents.library:
            gallery.memory.capacity = None
        return gallery

    def _describe(
        self, watches: list[Watch], tracks: Tracks, detections: Detections, frame: np.ndarray
    ) -> list[tuple[Watch, np.ndarray, float]]:
        """New views: whose, the descriptor, and its quality."""
        exposures = views.exposure(tracks.boxes, *frame.shape[:2])
        patches, needs = {}, {}
        for row in np.flatnonzero(tracks.indices >= 0).tolist():
            patches[row] = views.patch(frame, tracks.boxes[row])
            needs[row] = watches[row].look(views.glance(patches[row]), self._frame, exposures[row])
        qualities = {}
        for row in choose(needs):
            watches[row].note_try()
            clarity = views.clarity(patches[row], tracks.boxes[row], self._describer.needs_detail)
            qualities[row] = views.visibility(exposures[row]) * clarity
        if not qualities:
            return []
        found = self._describer(frame, detections[tracks.indices[list(qualities)]])
        return [
            (watches[row], view.vector, min(quality, view.confidence))
            for (row, quality), view in zip(qualities.items(), found, strict=True)
            if view
        ]

    def _note_present(self, gallery: Gallery, watches: list[Watch]) -> None:
        now = time.time()
        for watch in watches:
            gallery.identities[watch.subject.id].seen = now
        company = {w.subject.id for w in watches if w.seen == self._frame and w.is_witness}
        if not company <= self._company:
            gallery.note_together(company)
        self._company = company

    def _expire(self, contents: Contents, watches: Iterable[Watch]) -> None:
        span, now = self._settings.forget_after, time.time()
        if span is not None and now >= self._next_expiry and not contents.library:
            self._next_expiry = now + min(span / 10, 1)
            present = {w.subject.id for w in watches if w.seen >= self._frame - 1}
            contents.gallery.expire(now - span, keep=present)
            self._store.changed()


def _follow_edits(gallery: Gallery, watches: list[Watch]) -> None:
    """Keep up with the merges, splits and removals of users and of other cameras."""
    used = set()
    for watch in watches:
        subject = watch.subject
        subject.id = gallery.resolve(subject.origin or subject.id)
        if subject.id and (subject.id in used or subject.id not in gallery.identities):
            watch.restart()
        used.add(subject.id)
