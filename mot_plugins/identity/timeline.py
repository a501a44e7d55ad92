"""Who bore each live id on each frame."""

from bisect import bisect_right
from dataclasses import dataclass, field

from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.tracklet import BRIEF, Tracklet

_WINDOW = 1000  # runs that are finished at once, so that cost grows only with a video's length


@dataclass
class Timeline:
    """One camera's tracklets since it last finished, and what became of those before."""

    tracklets: list[Tracklet] = field(default_factory=list)
    issued: set[int] = field(default_factory=set)  # the new ids that they were given
    runs: int = 0  # that they have begun
    frame: int = 0  # the last one so far
    until: int = 0  # the last finished frame
    # By live id: from each of these frames on, it stood for this id, or for nobody.
    changes: dict[int, list[tuple[int, int | None]]] = field(default_factory=dict)

    def is_full(self) -> bool:
        return self.runs >= _WINDOW

    def bearer(self, id: int, frame: int) -> int | None:
        if frame > self.until:
            for tracklet in reversed(self.tracklets):
                if any(run.id == id and run.first <= frame <= run.last for run in tracklet.runs):
                    return tracklet.id
            return id
        changes = self.changes.get(id, [])
        place = bisect_right(changes, frame, key=lambda change: change[0])
        return changes[place - 1][1] if place else id

    def settle(self, gallery: Gallery, dropped: set[Tracklet], going: list[Tracklet]) -> None:
        """Keep only where a live id differs from who its tracklet is now, and those `going` on."""
        runs = [(run, each) for each in self.tracklets for run in each.runs]
        shown: dict[int, int] = {}  # each person's last frame so far
        for run, tracklet in sorted(runs, key=lambda each: each[0].first):
            now = None if tracklet in dropped else tracklet.id
            twice = min(shown.get(now or 0, 0), run.last) - run.first + 1
            if 0 < twice <= BRIEF:  # a second box on them
                self._note(gallery, run.id, run.first, None)
            if (first := run.first + twice * (0 < twice <= BRIEF)) <= run.last:
                self._note(gallery, run.id, first, now)
            if now:
                shown[now] = max(shown.get(now, 0), run.last)
        for tracklet in going:
            tracklet.runs, tracklet.settled = [], True
        self.tracklets, self.issued, self.until = going, set(), self.frame
        self.runs = -len(going)  # each is about to begin one

    def _note(self, gallery: Gallery, id: int, frame: int, bearer: int | None) -> None:
        before = self.changes.get(id, [(0, id)])[-1][1]
        if bearer != (before and gallery.resolve(before)):
            self.changes.setdefault(id, []).append((frame, bearer))
