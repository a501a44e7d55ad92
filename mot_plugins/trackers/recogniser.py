"""ReNN over tracks: says who each short-term track is."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from mot_plugins.detections import Detections, Tracks
from mot_plugins.renn.gallery import MAX_RATIO, Vote
from mot_plugins.trackers import views

P = dict(
    forget=0.8,
    good=0.5,
    jump=0.12,
    drift=0.1,
    sure=0.15,
    merge=0.05,
    alpha=0.2,
    first=3,
    grow=3,
    brk=1.0,
    brk2=2.0,
    poor=0.15,
    slow=100,
    keep=0.0,
    pool=1,
    mingap=6,
    idmerge=0.1,
    retract=1,
    expo=0.75,
    brkslow=0.5,
)


@dataclass(eq=False)
class Trace:
    source: int
    id: int = 0
    origin: int = 0
    classes: Counter[int] = field(default_factory=Counter)
    company: set[int] = field(default_factory=set)
    total: np.ndarray | None = None
    pooled: np.ndarray | None = None
    views: int = 0
    quality: float = 0
    best: float = 0
    margin: float = 0
    age: int = 0
    seen: int = 0
    tried: int = 0
    tries: int = 0
    glance: np.ndarray | None = None
    described: np.ndarray | None = None
    suspect: bool = False
    last: np.ndarray | None = None

    @property
    def kind(self) -> int:
        return max(self.classes, key=self.classes.__getitem__)


class Recogniser:
    def close(self):
        pass

    def __init__(self, settings, describer, store) -> None:
        describer.bind(store.contents, store.path)
        self._backend, self._gallery, self._separation = (
            describer,
            store.contents.gallery,
            settings.min_separation,
        )
        self._traces: dict[int, Trace] = {}
        self._frame = 0
        self._cast: set[int] = set()

    def end_shot(self) -> None:
        self._traces.clear()

    def update(self, tracks: Tracks, detections: Detections | None, frame: np.ndarray) -> Tracks:
        self._frame += 1
        g = self._gallery
        keys = tracks.ids.tolist()
        traces = [self._traces.get(key) or self._begin(key) for key in keys]
        exposure = views.exposure(tracks.boxes, *frame.shape[:2])
        wanted, quality = [], []
        for row, trace in enumerate(traces):
            trace.id = g.resolve(trace.id)
            trace.classes[int(tracks.classes[row])] += 1
            trace.age += 1
            if tracks.indices[row] < 0:
                continue
            patch = views.patch(frame, tracks.boxes[row])
            glance = views.glance(patch)
            if (trace.glance is not None and views.change(trace.glance, glance) > P["jump"]) or (
                trace.seen and self._frame - trace.seen > 4
            ):
                trace.suspect = True
            trace.glance, trace.seen = glance, self._frame
            seen = float(np.clip((exposure[row] - P["expo"]) / (1 - P["expo"]) + 0.5, 0, 1))
            if exposure[row] < 0.5:
                trace.suspect = True
            if self._wants(trace, seen):
                wanted.append(row)
                quality.append(seen * views.clarity(patch, tracks.boxes[row]))
        fresh = []
        if wanted:
            vectors = self._backend(frame, detections[tracks.indices[wanted]])
            for row, vector, q in zip(wanted, vectors, quality):
                trace = traces[row]
                trace.tried, trace.tries, trace.described = trace.age, trace.tries + 1, trace.glance
                if vector is None:
                    continue
                if trace.pooled is not None:
                    d = float(np.linalg.norm(vector - trace.pooled))
                    if (
                        min(q, trace.best) >= P["good"]
                        and d > g.calibration.limit(P["brk2"] if trace.suspect else P["brkslow"])
                        and (trace.suspect or P["brkslow"])
                    ):
                        old, trace = trace, self._begin(keys[row])
                        (
                            trace.classes,
                            trace.glance,
                            trace.described,
                            trace.seen,
                            trace.age,
                            trace.tried,
                            trace.tries,
                        ) = old.classes, old.glance, old.glance, old.seen, 1, 1, 1
                        traces[row] = trace
                    else:
                        g.calibration.add_repeat(d)
                trace.suspect = False
                w = max(q, 0.05)
                trace.total = w * vector + (0 if trace.total is None else P["forget"] * trace.total)
                trace.pooled = trace.total / np.linalg.norm(trace.total)
                trace.views += 1
                trace.quality, trace.best, trace.last = q, max(trace.best, q), vector
                fresh.append(trace)
        if fresh:
            self._decide(traces, fresh)
        for trace in traces:
            if not trace.id:
                trace.id = trace.origin = g.issue(trace.kind)
        ids = [t.id for t in traces]
        for key, trace in list(self._traces.items()):
            if trace not in traces and (trace.id in ids or self._frame - trace.seen > 100):
                del self._traces[key]
        cast = {t.id for t in traces if t.age >= 5}
        if cast != self._cast:
            self._cast = cast
            g.note_together(cast)
            for t in traces:
                if t.age >= 5:
                    t.company |= cast - {t.id}
        for t in fresh:
            if t.quality >= P["good"] and (t.origin or t.margin > P["keep"]):
                g.store((t.pooled if P["pool"] else t.last)[None], t.id, t.origin or t.id, t.source)
            if t.best >= P["good"]:
                for o in traces:
                    if o is not t and o.best >= P["good"] and o.kind == t.kind:
                        g.calibration.add_strangers(
                            t.id, o.id, float(np.linalg.norm(t.pooled - o.pooled))
                        )
        return replace(tracks, ids=np.array(ids, np.int64))

    def _begin(self, key: int) -> Trace:
        self._traces[key] = Trace(self._gallery.next_source)
        self._gallery.next_source += 1
        return self._traces[key]

    def _wants(self, trace: Trace, seen: float) -> bool:
        if not trace.tries:
            return True
        since = trace.age - trace.tried
        if seen < P["good"]:
            return False
        if trace.suspect and (trace.views == trace.tries or since >= 3):
            return True
        if since >= P["slow"]:
            return True
        if trace.margin < P["sure"] and since >= P["first"] * P["grow"] ** (trace.tries - 1):
            return True
        return since >= P["mingap"] and views.change(trace.described, trace.glance) > P["drift"]

    def _decide(self, traces: list[Trace], fresh: list[Trace]) -> None:
        g = self._gallery
        known = [t for t in traces if t.pooled is not None]
        matches = g.match(np.stack([t.pooled for t in known]), self._separation)
        rows = g.memory.rows[matches.rows]
        own = rows["source"] == np.array([t.source for t in known])[matches.queries]
        ballots = g.vote(matches[~own], [t.kind for t in known])
        order = sorted(
            range(len(known)),
            key=lambda i: -max((v.margin for v in ballots[i].values()), default=0),
        )
        for i in order:
            t, ballot = known[i], ballots[i]
            floor = P["poor"] * (1 - t.best)
            taken = {o.id for o in traces if o is not t} | {g.resolve(c) for c in t.company}
            mine = ballot.get(t.id, Vote())
            rivals = {
                id: v
                for id, v in ballot.items()
                if id not in taken and id != t.id and v.margin > floor and g.resolve(id) == id
            }
            best = max(rivals, key=lambda id: rivals[id].weight, default=0)
            vote = rivals.get(best, Vote())
            if not t.id:
                t.id, t.margin = best, vote.margin
                continue
            if t not in fresh and (mine.margin or t.origin or t.margin > P["sure"]):
                continue
            t.margin = max(t.margin, mine.margin)
            if t.origin == t.id:
                if best and vote.margin > floor + P["merge"] and g.can_merge(t.id, best):
                    t.id, t.margin = g.merge(t.id, best), vote.margin
            elif (
                best
                and min(vote.margin, mine.margin) > floor + P["idmerge"]
                and t.views > 1
                and g.can_merge(t.id, best)
            ):
                t.id = g.merge(t.id, best)
            elif not t.origin and best and vote.weight > mine.weight and vote.margin > t.margin:
                t.id, t.margin = best, vote.margin
                r = g.memory.where("source", t.source)
                g.memory.relabel(r, best)
                g.memory.rows["origin"][r] = best
            elif P["retract"] and not t.origin and not mine.margin and t.margin < P["merge"]:
                t.id = t.origin = g.issue(t.kind)
                t.margin = 0
                r = g.memory.where("source", t.source)
                g.memory.relabel(r, t.id)
                g.memory.rows["origin"][r] = t.id
        is_fresh = np.array([t in fresh for t in known])[matches.queries]
        agree = (
            g.memory.rows["owner"][matches.rows] == np.array([t.id for t in known])[matches.queries]
        )
        g.memory.reinforce(matches[is_fresh & agree], MAX_RATIO, P["alpha"])
