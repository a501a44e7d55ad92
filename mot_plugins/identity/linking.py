"""Joins one video's people to a library's, by the tracker's own vote."""

from collections.abc import Sequence

import numpy as np

from mot_plugins.identity.gallery import ANY_CLASS, Gallery
from mot_plugins.identity.voting import MAX_RATIO, vote

_ALPHA = 0.5  # of eligibility; above the tracker's, as a person is matched only once in a video
_CAUTION = 1  # deviations above the tracker's threshold: no later view takes a link back
_LEEWAY = 1.5  # deviations below the bar for which votes are gathered; more only costs time
_ALIKE = 3  # deviations from strangers at which two of a video's people may share their voters
_AT_ONCE = 256  # people in one vote, which bounds its matrix of similarities


def link(gallery: Gallery, video: Gallery, ids: Sequence[int], separation: float) -> dict[int, int]:
    """Add the people behind a video's `ids` to `gallery`, and return what each id became.

    Each gets a new id, which is then merged into whoever they prove to be, so `split` can undo
    any link. Two who were known before are never merged, so no id in use changes.
    """
    people = sorted({video.resolve(id) for id in ids})
    known = len(gallery.memory.counts)
    given = {id: gallery.issue(video.identities[id].kind) for id in people}
    for id, new in given.items():
        own, identity = video.identities[id], gallery.identities[new]
        identity.indexed, identity.seen = True, own.seen
        identity.apart = {given[other] for other in own.apart if other in given}
    for id in sorted(set(ids) - given.keys()):
        given[id] = gallery.issue(ANY_CLASS)
        gallery.merge(given[video.resolve(id)], given[id])
    if known:
        faces = [(given[id], face) for id, face in portraits(video).items() if id in given]
        bar = gallery.calibration.needed(separation + _CAUTION, known)
        for start in range(0, len(faces), _AT_ONCE):
            _match(gallery, dict(faces[start : start + _AT_ONCE]), bar)
    _carry_over(gallery, video, given)
    return given


def portraits(video: Gallery) -> dict[int, np.ndarray]:
    """One unit descriptor for each identity that has any."""
    if not (ids := sorted(video.memory.counts)):
        return {}
    means, _ = video.memory.means(ids)
    return dict(zip(ids, means / np.linalg.norm(means, axis=1, keepdims=True), strict=True))


def _match(gallery: Gallery, faces: dict[int, np.ndarray], bar: float) -> None:
    """Merge new ids into the known ones that they match."""
    ids, queries = np.array(list(faces)), np.stack(list(faces.values()))
    while len(ids):
        waiting = ids.tolist()
        kinds = [gallery.identities[id].kind for id in waiting]
        matches, ballots = vote(gallery, queries, kinds, [0] * len(ids), bar - _LEEWAY)
        votes = [(z, row, id) for row, ballot in enumerate(ballots) for id, z in ballot.items()]
        chosen = np.zeros(len(ids), np.int64)
        for z, row, id in sorted(votes, reverse=True):
            if z > bar and not chosen[row] and gallery.can_merge(waiting[row], id):
                chosen[row] = gallery.merge(waiting[row], id)
        renewed = matches[gallery.memory.rows["owner"][matches.rows] == chosen[matches.queries]]
        gallery.memory.reinforce(renewed, MAX_RATIO, _ALPHA)
        # A descriptor votes only for its nearest query. So where a video gave one person two
        # ids, the second gets its votes once the first has left.
        alike = queries @ queries[chosen > 0].T > 1 - gallery.calibration.limit(_ALIKE) ** 2 / 2
        again = alike.any(axis=1) & (chosen == 0)
        ids, queries = ids[again], queries[again]


def _carry_over(gallery: Gallery, video: Gallery, given: dict[int, int]) -> None:
    """Copy a video's descriptors and its calibration samples."""
    offset = gallery.next_source - 1
    gallery.next_source += video.next_source - 1
    now = {id: gallery.resolve(new) for id, new in given.items()}
    kept = np.isin(video.memory.rows["owner"], list(given))
    rows = video.memory.rows[kept]
    pairs = rows[["origin", "owner"]].tolist()
    rows["origin"] = [given.get(origin, given[owner]) for origin, owner in pairs]
    rows["owner"] = [now[owner] for _, owner in pairs]
    rows["source"] += offset
    rows["used"] = gallery.memory.clock
    gallery.memory.extend(video.memory.vectors.cpu().numpy()[kept], rows)
    calibration = gallery.calibration
    for (track, other), (one, two, distance) in video.calibration.strangers.items():
        if one in now and two in now and now[one] != now[two]:
            tracks = track + offset, other + offset
            calibration.add_strangers(tracks, (now[one], now[two]), distance)
    calibration.repeats.extend(video.calibration.repeats)
    for distance in video.calibration.others:
        calibration.add_other(distance)
