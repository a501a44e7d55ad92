"""Puts the ReNN memory on top of a linker: short-term tracks in, lasting ids out."""

import time
import weakref
from dataclasses import replace

import numpy as np

from mot_plugins.detections import Detections, Tracks
from mot_plugins.reid.describer import Describer
from mot_plugins.renn.gallery import Gallery
from mot_plugins.renn.recognition import recognise
from mot_plugins.renn.store import Store
from mot_plugins.renn.subject import GOOD, Subject
from mot_plugins.settings import RennSettings
from mot_plugins.trackers import views
from mot_plugins.trackers.watch import Doubt, Watch

_MAX_GAP = 60  # frames that a track's subject waits for it to come back
_SETTLED = 5  # frames after which a track's company is taken as certain strangers
# Deviations below strangers within which a view is still of the track's subject.
_STILL_SAME = {
    Doubt.NONE: (0.5, 1.3),
    Doubt.HIDDEN: (1, 1.2),
    Doubt.JUMPED: (2, 1.2),
    Doubt.LOST: (2, 1.2),
}
_GRAY = (4, 1.2)


class Recogniser:
    """Serves one camera. Several may share a store, from any threads."""

    def __init__(self, settings: RennSettings, describer: Describer, store: Store) -> None:
        self._settings, self._describer, self._store = settings, describer, store
        self._watches: dict[int, Watch] = {}  # by the linker's id
        self._company: set[int] = set()
        self._frame = 0
        self._next_expiry = 0.0
        self._gallery: Gallery | None = None
        self._open()

    def update(self, tracks: Tracks, detections: Detections | None, frame: np.ndarray) -> Tracks:
        """`tracks` with lasting ids. Without `detections`, nothing is described."""
        if not self._closer.alive:
            self._open()
        self._frame += 1
        with self._store.lock:
            gallery = self._store.contents.gallery
            self._expire(gallery)
            watches = [self._watch(gallery, key) for key in tracks.ids.tolist()]
        # Describing is the slow part, so other cameras may use the memory meanwhile.
        seen = self._describe(watches, tracks, detections, frame) if detections else []
        with self._store.lock:
            self._follow_edits(gallery, watches)
            viewed = [self._absorb(gallery, *view) for view in seen]
            present = [watch.subject for watch in watches]
            for subject, kind in zip(present, tracks.classes.tolist(), strict=True):
                subject.classes[kind] += 1
            if viewed or not all(subject.id for subject in present):
                recognise(gallery, present, viewed, self._settings.min_separation)
                # A capacity smaller than the crowd evicts even those on screen.
                if self._follow_edits(gallery, watches):
                    present = [watch.subject for watch in watches]
                    for subject, kind in zip(present, tracks.classes.tolist(), strict=True):
                        subject.classes[kind] += 1
                    recognise(gallery, present, [], self._settings.min_separation)
                self._store.changed()
            self._note_present(gallery, watches)
            return replace(tracks, ids=np.array([subject.id for subject in present], np.int64))

    def end_shot(self) -> None:
        with self._store.lock:
            for key in list(self._watches):
                self._end(self._watches.pop(key).subject)

    def doubt_all(self) -> None:
        """Frames were lost, so any track may go on with someone else."""
        self._frame += _MAX_GAP // 2

    def close(self) -> None:
        self._closer()

    def _open(self) -> None:
        store = self._store
        with store.lock:
            store.open()
            # Ultralytics tells nobody when a loop over its results is left early.
            self._closer = weakref.finalize(self, store.close)
            try:
                self._describer.bind(store.contents, store.path or "the memory")
            except BaseException:
                self.close()
                raise
            gallery = store.contents.gallery
            # A file is never cut down to a smaller setting: that would lose people unasked.
            capacity = max(self._settings.capacity, len(gallery.memory))
            gallery.memory.capacity = None if store.contents.library else capacity
            if gallery is not self._gallery:  # another process wrote the file in the meantime
                self._gallery, self._watches = gallery, {}

    def _watch(self, gallery: Gallery, key: int) -> Watch:
        if key not in self._watches:
            self._watches[key] = Watch(Subject(gallery.new_source()), self._frame)
        return self._watches[key]

    def _describe(
        self, watches: list[Watch], tracks: Tracks, detections: Detections, frame: np.ndarray
    ) -> list[tuple[Watch, np.ndarray, float]]:
        """New views: whose, the descriptor, and its quality."""
        exposures = views.exposure(tracks.boxes, *frame.shape[:2])
        qualities = {}
        for row, index in enumerate(tracks.indices.tolist()):
            if index >= 0:
                box = tracks.boxes[row]
                patch = views.patch(frame, box)
                if watches[row].look(views.glance(patch), self._frame, exposures[row]):
                    watches[row].tried()
                    qualities[row] = views.visibility(exposures[row]) * views.clarity(patch, box)
        if not qualities:
            return []
        found = self._describer(frame, detections[tracks.indices[list(qualities)]])
        return [
            (watches[row], view.vector, min(quality, view.confidence))
            for (row, quality), view in zip(qualities.items(), found, strict=True)
            if view
        ]

    def _absorb(
        self, gallery: Gallery, watch: Watch, vector: np.ndarray, quality: float
    ) -> Subject:
        """Add a view to its track's subject, or start another if it shows someone else."""
        subject, calibration = watch.subject, gallery.calibration
        if subject.views and (watch.doubt == Doubt.LOST or (subject.clear and quality >= GOOD)):
            distance = subject.distance(vector)
            if calibration.is_unusual(distance, *_STILL_SAME[watch.doubt]):
                self._end(subject)
                watch.restart(Subject(gallery.new_source()))
            elif (
                watch.doubt >= Doubt.JUMPED
                and subject.clear
                and calibration.is_unusual(distance, *_GRAY)
            ):
                watch.restart(Subject(gallery.new_source(), subject.id, hold=-np.inf))
            else:
                calibration.repeats.append(distance)
            watch.doubt = Doubt.NONE
        elif not subject.clear:
            watch.doubt = Doubt.NONE
        watch.subject.absorb(vector, quality)
        return watch.subject

    def _follow_edits(self, gallery: Gallery, watches: list[Watch]) -> bool:
        """Keep up with merges and removals made elsewhere. True if a subject had to start again."""
        used, restarted = set(), False
        for watch in watches:
            subject = watch.subject
            subject.id = gallery.resolve(subject.id)
            if subject.id and (subject.id in used or subject.id not in gallery.identities):
                watch.restart(Subject(gallery.new_source()))
                restarted = True
            elif subject.origin and gallery.resolve(subject.origin) != subject.id:  # a split
                subject.origin = 0
            used.add(subject.id)
        return restarted

    def _note_present(self, gallery: Gallery, watches: list[Watch]) -> None:
        now, ids = time.time(), {watch.subject.id for watch in watches}
        for id in ids:
            gallery.identities[id].seen = now
        company = {watch.subject.id for watch in watches if watch.age >= _SETTLED and watch.exposed}
        if not company <= self._company:
            gallery.note_together(company)
        self._company = company
        if len(self._watches) > len(watches):
            for key in self._watches.keys() - {
                key for key, w in self._watches.items() if w in watches
            }:
                watch = self._watches[key]
                # Its subject may have come back under another track.
                if gallery.resolve(watch.subject.id) in ids or self._frame - watch.seen > _MAX_GAP:
                    self._end(self._watches.pop(key).subject)

    def _end(self, subject: Subject) -> None:
        gallery = self._store.contents.gallery
        if subject.id in gallery.identities and not gallery.is_known(subject.id):
            gallery.forget(subject.id)

    def _expire(self, gallery: Gallery) -> None:
        span, now = self._settings.forget_after, time.time()
        if span is not None and now >= self._next_expiry and not self._store.contents.library:
            self._next_expiry = now + min(span / 10, 1)
            gallery.expire(
                now - span,
                keep={
                    watch.subject.id
                    for watch in self._watches.values()
                    if watch.seen >= self._frame - 1
                },
            )
            self._store.changed()
