"""Puts identity on top of a linker: short-term tracks in, lasting ids out."""

import time
import weakref
from dataclasses import replace

import numpy as np

from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.settings import RennSettings
from mot_plugins.identity.live import Labeller
from mot_plugins.identity.sampling import Sampler
from mot_plugins.identity.timeline import Timeline
from mot_plugins.identity.tracklet import Sample, looks_of
from mot_plugins.reid.describer import Describer
from mot_plugins.store.file import Contents
from mot_plugins.store.store import Store


class Recogniser:
    """Serves one camera. Several may share a store, from any threads."""

    def __init__(self, settings: RennSettings, describer: Describer, store: Store) -> None:
        self._settings, self._describer, self._store = settings, describer, store
        self.timeline = Timeline()
        self._sampler = Sampler()
        self._frame = 0
        self._next_expiry = 0.0
        self._contents: Contents | None = None
        self._open()

    def update(self, tracks: Tracks, detections: Detections | None, frame: np.ndarray) -> Tracks:
        """`tracks` with lasting ids. Without `detections`, nothing is described."""
        if not self._closer.alive:
            self._open()
        self._frame += 1
        # Describing is the slow part, so other cameras may use the memory meanwhile.
        samples = self._sample(tracks, detections, frame) if detections else {}
        with self._store.changing() as contents:
            self._bind(contents)
            self._expire(contents, self._labeller.showing)
            issued = contents.gallery.next_id
            ids = self._labeller.update(self._frame, tracks, samples)
            if samples or issued != contents.gallery.next_id:
                self._store.changed()
        return replace(tracks, ids=np.array(ids, np.int64))

    def end_shot(self) -> None:
        if not self._closer.alive:
            self._open()
        with self._store.changing():
            self._labeller.end_shot()
            self._store.changed()

    def wait(self) -> None:
        """Pass a frame that has no picture. Tracks stand still, but `forget_after` does not."""
        self._frame += 1
        if self._closer.alive:
            with self._store.changing() as contents:
                self._expire(contents, set())

    def close(self) -> None:
        """Finish, and save."""
        if self._closer.alive:
            try:
                with self._store.changing():
                    if self.timeline.tracklets:
                        self._labeller.finish()
                        self._store.changed()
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

    def _bind(self, contents: Contents) -> None:
        """Take up these contents if they are new, as they are once the file has been read again."""
        gallery, settings = contents.gallery, self._settings
        if contents is not self._contents:
            contents.bind(self._describer, self._store.path or "the memory")
            # A file is never cut down to a smaller setting: that would lose people unasked.
            held, wanted = max(map(len, gallery.memories())), settings.capacity
            gallery.capacity = wanted if held <= wanted else max(wanted, gallery.capacity or held)
            self._contents, self.timeline.tracklets = contents, []
            limits = settings.min_score, settings.min_separation
            self._labeller = Labeller(gallery, self.timeline, self._describer.names, *limits)
        if contents.library:
            gallery.capacity = None

    def _sample(self, tracks: Tracks, found: Detections, frame: np.ndarray) -> dict[int, Sample]:
        """By row of `tracks`: a sample of those that are due, where a backend has one."""
        rows = np.flatnonzero(tracks.indices >= 0)
        detected = tracks if len(rows) == len(tracks) else tracks[rows]
        if not (due := self._sampler.choose(detected, frame, self._frame)):
            return {}
        described = self._describer(frame, found[detected.indices], list(due))
        samples = {n: Sample(looks_of(x), *due[n]) for n, x in described.items() if x}
        cues = self._store.contents.gallery.cues
        for n, sample in samples.items():
            if any(cues[cue].is_face and look.is_clear for cue, look in sample.looks.items()):
                self._sampler.rest(int(detected.ids[n]))
        return {int(rows[n]): sample for n, sample in samples.items()}

    def _expire(self, contents: Contents, present: set[int]) -> None:
        span, now = self._settings.forget_after, time.time()
        if span is not None and now >= self._next_expiry and not contents.library:
            self._next_expiry = now + min(span / 10, 1)
            contents.gallery.expire(now - span, keep=present)
            self._store.changed()
