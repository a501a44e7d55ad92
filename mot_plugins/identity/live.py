"""Ids for the tracklets on screen, from what is known so far. Each new sample may revise them."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mot_plugins.association.dissolves import LAG
from mot_plugins.association.linker import assign
from mot_plugins.core.boxes import intersection
from mot_plugins.core.classes import Names
from mot_plugins.core.detections import Tracks
from mot_plugins.identity import search
from mot_plugins.identity.finishing import finish
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.sampling import MAX_GAP
from mot_plugins.identity.score import SEPARATION, SLOPE, rows_of
from mot_plugins.identity.splitting import find_break
from mot_plugins.identity.timeline import Timeline
from mot_plugins.identity.tracklet import Doubt, Looks, Sample, Tracklet

_HOLD = 0.3  # the lead that a tracklet's present id has over any other


@dataclass(slots=True)
class _Track:
    tracklet: Tracklet
    seen: int = 0
    company: set[Tracklet] = field(default_factory=set)  # those that were on screen with it


class Labeller:
    """Serves one camera. Several may share a gallery, one at a time."""

    def __init__(
        self,
        gallery: Gallery,
        timeline: Timeline,
        names: Names,
        min_score: float,
        separation: float,
    ) -> None:
        self._gallery, self._timeline, self._names = gallery, timeline, names
        self._min_score, self._caution = min_score, SLOPE * (separation - SEPARATION)
        self._tracks: dict[int, _Track] = {}  # by the linker's id
        self._present: list[Tracklet] = []
        self._first_id = gallery.next_id  # older ids are of earlier runs, and stay as they are
        self._first_source = gallery.next_source  # that is not yet finished

    @property
    def showing(self) -> set[int]:
        return {each.id for each in self._present}

    def update(self, frame: int, tracks: Tracks, samples: Mapping[int, Sample]) -> list[int]:
        """The id of each of `tracks`, given a new sample for some of its rows."""
        gallery, keys = self._gallery, tracks.ids.tolist()
        self._timeline.frame = frame
        own = [self._tracks.get(key) or self._begin(key) for key in keys]
        self._follow_edits(own)
        for row, sample in samples.items():
            self._absorb(own[row], sample)
        present = [track.tracklet for track in own]
        for track, kind in zip(own, tracks.classes.tolist(), strict=True):
            track.tracklet.classes[kind] += 1
            track.seen = frame
        if present != self._present:
            _meet(own, tracks.boxes)
        fresh, changed, self._present = {present[r] for r in samples}, self._present, present
        for kind in sorted({each.kind for each in fresh}):
            self._identify([x for x in own if x.tracklet.looks and x.tracklet.kind == kind], fresh)
        now = time.time()
        for tracklet, score in zip(present, tracks.scores.tolist(), strict=True):
            if not tracklet.id:
                self._found(tracklet)
            self._timeline.runs += tracklet.note(frame, max(score - self._min_score, 0))
            gallery.identities[tracklet.id].seen = now
        if fresh or changed != present:
            gallery.note_together({each.id for each in present if each.sure and each.looks})
            gallery.trim(self.showing)
        self._end([key for key, track in self._tracks.items() if frame - track.seen > MAX_GAP])
        ids = [tracklet.id for tracklet in present]
        if self._timeline.is_full():
            self.finish(ended=False)
        return ids

    def end_shot(self) -> None:
        self._present = []
        self._end(list(self._tracks))

    def finish(self, ended: bool = True) -> None:
        """Regroup the tracklets so far. Those that are still followed go on under their new ids."""
        going = [track.tracklet for track in self._tracks.values()]
        finish(self._gallery, self._timeline, going, ended, self._names, self._caution)
        for track in self._tracks.values():
            track.company.intersection_update(going)
            track.tracklet.touched.intersection_update(self._tracks)
        self._gallery.trim(self.showing)
        self._first_source = self._gallery.next_source

    def _begin(self, key: int) -> _Track:
        tracklet = Tracklet(self._gallery.new_source(), track=key)
        self._tracks[key] = _Track(tracklet)
        self._timeline.tracklets.append(tracklet)
        return self._tracks[key]

    def _restart(self, track: _Track, tracklet: Tracklet) -> None:
        track.tracklet, track.company = tracklet, set()
        self._timeline.tracklets.append(tracklet)

    def _follow_edits(self, tracks: list[_Track]) -> None:
        """Keep up with users and other cameras, and with whoever took the id of a lost track."""
        gallery, used = self._gallery, set()
        for track in sorted(tracks, key=lambda each: -each.seen):
            if not (tracklet := track.tracklet).id:
                continue
            tracklet.id = gallery.resolve(tracklet.origin or tracklet.id)
            if tracklet.id in used or tracklet.id not in gallery.identities:
                self._restart(track, Tracklet(gallery.new_source(), track=tracklet.track))
            used.add(tracklet.id)

    def _absorb(self, track: _Track, sample: Sample) -> None:
        gallery, tracklet, samples = self._gallery, track.tracklet, track.tracklet.samples
        sudden = sample.doubt == Doubt.BROKE
        # A dissolve is noticed late, so a tracklet this young may have begun within it.
        young = sample.doubt >= Doubt.FADED and tracklet.frames < LAG
        if not samples or ((tracklet.mixed or young) and not sudden):
            tracklet.keep([sample])
            tracklet.mixed = sample.doubt == Doubt.FADING
            return
        if not sample.doubt:
            for cue, distance in _distances(gallery, sample.looks, samples[-1].looks):
                gallery.cues[cue].calibration.repeats.append(distance)
        if not (count := find_break(gallery, samples, sample)):
            tracklet.keep(samples + [sample] * (sample.doubt != Doubt.FADING))
            return
        later = tracklet.split([*samples, sample][count].since, gallery.new_source())
        # Next to a gradual change, a sample may show both.
        tracklet.keep(samples[: count if sudden else max(count - 1, 1)])
        self._learn(tracklet)
        later.keep([sample])
        later.mixed = sample.doubt in (Doubt.NONE, Doubt.FADING)
        self._restart(track, later)

    def _identify(self, tracks: list[_Track], fresh: set[Tracklet]) -> None:
        """Share out the known ids among the tracklets of one class, for the highest total score."""
        gallery, tracklets = self._gallery, [track.tracklet for track in tracks]
        queries, sources = rows_of([x.looks for x in tracklets]), [x.source for x in tracklets]
        holding, kind = [x.id for x in tracklets], tracklets[0].kind
        found = search.search(gallery, queries, len(tracks), kind, holding, search.Skip(sources))
        scores = search.rank(gallery, queries, found, live=True) - self._caution
        gains = scores - gallery.parameters.show + _HOLD * np.equal.outer(holding, found.ids)
        for row, track in enumerate(tracks):
            # Those that are being decided now compete for their ids, unless they founded them.
            barred = {
                gallery.resolve(other.id)
                for other in track.company - {track.tracklet}
                if other.id == other.origin or other.source not in sources
            }
            gains[row, [id in barred for id in found.ids]] = 0
        won = dict(zip(*(part.tolist() for part in assign(gains)), strict=True))
        ids = [found.ids[won[row]] if row in won else 0 for row in range(len(tracks))]
        sure = [r in won and scores[r, won[r]] > gallery.parameters.learn for r in range(len(ids))]
        renewed = [id * (ok and x in fresh) for x, id, ok in zip(tracklets, ids, sure, strict=True)]
        search.reinforce(gallery, found, renewed, search.DECAY, self._first_source)
        for tracklet, id, ok in zip(tracklets, ids, sure, strict=True):
            before = tracklet.id, tracklet.sure
            self._take(tracklet, id, ok)
            if tracklet in fresh or before != (tracklet.id, tracklet.sure):
                self._learn(tracklet)
        self._calibrate(tracklets, fresh)

    def _take(self, tracklet: Tracklet, id: int, sure: bool) -> None:
        """Go on under a known id; or if that is 0, under one of its own."""
        gallery, founder = self._gallery, tracklet.id and tracklet.id == tracklet.origin
        if founder and (id in (0, tracklet.id) or gallery.identities[tracklet.id].edited):
            if tracklet.id in self._timeline.issued:  # its class may have changed
                identity = gallery.identities[tracklet.id]
                identity.kind, identity.label = tracklet.kind, self._names.get(tracklet.kind)
        elif not id:
            self._found(tracklet)
        elif founder:
            gallery.unlearn(tracklet.source)
            if id < tracklet.id and not gallery.is_known(tracklet.id) and not tracklet.settled:
                gallery.clear_company(tracklet.id)
                gallery.merge(id, tracklet.id)
            else:
                tracklet.origin = 0
            tracklet.id, tracklet.sure = id, sure
        else:
            tracklet.origin *= id == tracklet.id
            tracklet.id, tracklet.sure = id, sure

    def _found(self, tracklet: Tracklet) -> None:
        id = self._gallery.issue(tracklet.kind, self._names.get(tracklet.kind))
        tracklet.id, tracklet.origin, tracklet.sure = id, id, True
        self._timeline.issued.add(id)

    def _learn(self, tracklet: Tracklet) -> None:
        self._gallery.unlearn(tracklet.source)
        if tracklet.sure and not tracklet.mixed:
            self._gallery.learn(tracklet.looks, tracklet.id, tracklet.source, tracklet.origin)

    def _calibrate(self, tracklets: list[Tracklet], fresh: set[Tracklet]) -> None:
        gallery = self._gallery
        for place, tracklet in enumerate(tracklets):
            if tracklet not in fresh:
                continue
            looks = tracklet.samples[-1].looks
            # A few neighbours, so that a crowd costs no more.
            for other in tracklets[max(place - 4, 0) : place] + tracklets[place + 1 : place + 5]:
                for cue, distance in _distances(gallery, looks, other.samples[-1].looks):
                    gallery.cues[cue].calibration.add_impostors(tracklet.id, other.id, distance)
            # Until two are seen together, earlier tracklets are all that shows a backend's scale.
            for cue, rows in rows_of([looks] * (len(tracklet.samples) == 1)).items():
                own = gallery.cues[cue]
                if not (own.role or own.calibration.prior or own.calibration.impostors):
                    earlier = own.memory.vectors[own.memory.rows["source"] != tracklet.source]
                    if len(earlier):
                        far = np.linalg.norm(earlier.cpu().numpy() - rows.vectors, axis=1).max()
                        own.calibration.others.append(float(far))

    def _end(self, keys: list[int]) -> None:
        """Let tracks go, and see if what they taught shows two known ids to be one person."""
        gallery = self._gallery
        for tracklet in [self._tracks.pop(key).tracklet for key in keys]:
            id, least = gallery.resolve(tracklet.id), gallery.parameters.merge + self._caution
            if not (tracklet.sure and tracklet.looks and id in gallery.identities):
                continue
            own, kind = search.stored(gallery, [id]), gallery.identities[id].kind
            for other in search.look_up(gallery, own, least, kind, strangers=[id]):
                if self._may_join(id, other):
                    gallery.merge(id, other)
                    break

    def _may_join(self, one: int, other: int) -> bool:
        gallery, (older, younger) = self._gallery, sorted((one, other))
        if younger < self._first_id or {one, other} <= set(map(gallery.resolve, self.showing)):
            return False
        # A well-known id does not give way to one that was hardly seen. Finishing joins those.
        return 2 * gallery.count(older) >= gallery.count(younger) and gallery.can_merge(one, other)


def _meet(tracks: list[_Track], boxes: np.ndarray) -> None:
    for track, shared in zip(tracks, intersection(boxes[:, None], boxes), strict=True):
        track.company.update(other.tracklet for other in tracks)
        track.tracklet.touched.update(tracks[n].tracklet.track for n in shared.nonzero()[0])


def _distances(gallery: Gallery, one: Looks, other: Looks) -> Iterable[tuple[str, float]]:
    """Between two samples, in each cue that calibrates online and in which both are clear."""
    for cue in one.keys() & other.keys():
        if not gallery.cues[cue].role and one[cue].is_clear and other[cue].is_clear:
            first, second = (each[cue].total / each[cue].mass for each in (one, other))
            yield cue, float(np.linalg.norm(first - second))
