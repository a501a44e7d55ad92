"""Joins one video's people to a library's, by the tracker's own score."""

from collections.abc import Sequence

import numpy as np

from mot_plugins.identity import search
from mot_plugins.identity.calibration import Calibration
from mot_plugins.identity.gallery import ANY_CLASS, CueMemory, Gallery
from mot_plugins.identity.score import SEPARATION, SLOPE
from mot_plugins.renn.memory import Memory

_DECAY = 10 * search.DECAY  # as a person is matched only once in a video
_AT_ONCE = 256  # people in one search, which bounds its matrix of similarities


def link(gallery: Gallery, video: Gallery, ids: Sequence[int], separation: float) -> dict[int, int]:
    """Add the people behind a video's `ids` to `gallery`, and return what each id became.

    Each gets a new id, which is then merged into whoever they prove to be, so `split` can undo
    any link. Two who were known before are never merged, so no id in use changes.
    """
    people, first = sorted({video.resolve(id) for id in ids}), gallery.next_id
    given = {id: gallery.issue(video.identities[id].kind) for id in people}
    for id, new in given.items():
        own, identity = video.identities[id], gallery.identities[new]
        identity.indexed, identity.seen, identity.label = True, own.seen, own.label
        identity.apart = {given[other] for other in own.apart if other in given}
    for id in sorted(set(ids) - given.keys()):
        given[id] = gallery.issue(ANY_CLASS)
        gallery.merge(given[video.resolve(id)], given[id])
    cues = lasting_cues(video)
    for name in cues:
        theirs = video.cues[name].calibration
        blank = Calibration(theirs.prior, theirs.prior_spread)
        gallery.cues.setdefault(name, CueMemory(video.cues[name].role, Memory(None), blank))
    least = gallery.parameters.link + SLOPE * (separation - SEPARATION)
    newcomers = range(first, gallery.next_id)
    for kind in sorted({video.identities[id].kind for id in people}):
        alike = [id for id in people if video.identities[id].kind == kind and video.count(id)]
        for start in range(0, len(alike), _AT_ONCE):
            waiting = alike[start : start + _AT_ONCE]
            # A row votes only for its nearest query. So where a video gave one person two ids,
            # the second gets its votes once the first has left.
            while waiting:
                queries, count = search.stored(video, waiting, search.ANY_DAY, cues), len(waiting)
                found = search.search(gallery, queries, count, kind, (), search.ANY_DAY, newcomers)
                margins = search.rank(gallery, queries, found) - least
                chosen = _merge(gallery, [given[id] for id in waiting], found.ids, margins)
                search.reinforce(gallery, found, chosen, _DECAY)
                left = [id for id, to in zip(waiting, chosen, strict=True) if not to]
                waiting = left if any(chosen) else []
    _carry_over(gallery, video, given, cues)
    return given


def lasting_cues(video: Gallery) -> list[str]:
    """Another video may be of another day, so clothes count only if there is nothing else."""
    return [name for name, cue in video.cues.items() if not cue.is_clothes] or list(video.cues)


def _merge(gallery: Gallery, ids: list[int], known: list[int], margins: np.ndarray) -> list[int]:
    """Merge new ids into the known ones that they match, the surest first. 0 is for no match."""
    chosen = [0] * len(ids)
    for row, column in sorted(np.argwhere(margins > 0).tolist(), key=lambda at: -margins[*at]):
        if not chosen[row] and gallery.can_merge(ids[row], known[column]):
            chosen[row] = gallery.merge(ids[row], known[column])
            gallery.touch(chosen[row])
    return chosen


def _carry_over(gallery: Gallery, video: Gallery, given: dict[int, int], cues: list[str]) -> None:
    """Copy a video's embeddings and its calibration."""
    offset = gallery.next_source - 1
    gallery.next_source += video.next_source - 1
    now = {id: gallery.resolve(new) for id, new in given.items()}
    for name in cues:
        ours, theirs = gallery.cues[name], video.cues[name]
        kept = np.isin(theirs.memory.rows["owner"], list(given))
        rows = theirs.memory.rows[kept]
        pairs = rows[["origin", "owner"]].tolist()
        rows["origin"] = [given.get(origin, given[owner]) for origin, owner in pairs]
        rows["owner"] = [now[owner] for _, owner in pairs]
        rows["source"] += offset
        rows["used"] = ours.memory.clock
        ours.memory.extend(theirs.memory.vectors.cpu().numpy()[kept], rows)
        for (one, other), distance in theirs.calibration.impostors.items():
            if one in now and other in now and now[one] != now[other]:
                ours.calibration.add_impostors(now[one], now[other], distance)
        ours.calibration.repeats.extend(theirs.calibration.repeats)
        ours.calibration.others.extend(theirs.calibration.others)
