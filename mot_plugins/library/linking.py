"""Joins one video's people to a library's, by the tracker's own vote."""

from collections.abc import Iterator, Sequence

import numpy as np

from mot_plugins.renn.gallery import ANY_CLASS, Gallery
from mot_plugins.renn.voting import MAX_RATIO, needed, vote

_ALPHA = 0.5  # of eligibility; above the tracker's, as a person is matched only once in a video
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
        faces = {given[id]: each for id, each in portraits(video).items() if id in given}
        for batch in _batches(list(faces)):
            _match(gallery, {id: faces[id] for id in batch}, separation, needed(separation, known))
    _carry_over(gallery, video, given)
    return given


def portraits(video: Gallery) -> dict[int, np.ndarray]:
    """One unit descriptor for each identity that has any. Each of its tracks weighs the same."""
    memory = video.memory
    if not len(memory):
        return {}
    ids, owners = np.unique(memory.rows["owner"], return_inverse=True)
    _, tracks, lengths = np.unique(memory.rows["source"], return_inverse=True, return_counts=True)
    sums = np.zeros((len(ids), memory.vectors.shape[1]), np.float32)
    np.add.at(sums, owners, memory.vectors.cpu().numpy() / lengths[tracks, None])
    return dict(zip(ids.tolist(), sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True))


def look_up(gallery: Gallery, descriptor: np.ndarray, separation: float) -> list[int]:
    """The ids that a descriptor shows, surest first: several if one person was given several."""
    _, [ballot] = vote(gallery, descriptor[None], [ANY_CLASS], [0], separation)
    bar = needed(separation, max(len(gallery.memory.counts), 1))
    found: list[int] = []
    for id in sorted(ballot, key=ballot.__getitem__, reverse=True):
        if ballot[id] > bar and all(gallery.can_merge(id, other) for other in found):
            found.append(id)
    return found


def _match(gallery: Gallery, faces: dict[int, np.ndarray], separation: float, bar: float) -> None:
    """Merge new ids into the known ones that they match."""
    # A descriptor votes only for its nearest query, so where a video gave one person two ids,
    # the second gets its votes once the first has left.
    while waiting := [id for id in faces if id in gallery.identities]:
        kinds = [gallery.identities[id].kind for id in waiting]
        queries = np.stack([faces[id] for id in waiting])
        matches, ballots = vote(gallery, queries, kinds, [0] * len(waiting), separation)
        votes = [(z, row, id) for row, ballot in enumerate(ballots) for id, z in ballot.items()]
        chosen = np.zeros(len(waiting), np.int64)
        for z, row, id in sorted(votes, reverse=True):
            if z > bar and not chosen[row] and gallery.can_merge(waiting[row], id):
                chosen[row] = gallery.merge(waiting[row], id)
        if not chosen.any():
            return
        renewed = matches[gallery.memory.rows["owner"][matches.rows] == chosen[matches.queries]]
        gallery.memory.reinforce(renewed, MAX_RATIO, _ALPHA)


def _carry_over(gallery: Gallery, video: Gallery, given: dict[int, int]) -> None:
    """Copy a video's descriptors and its calibration samples."""
    offset = gallery.next_source - 1
    gallery.next_source += video.next_source - 1
    now = {id: gallery.resolve(new) for id, new in given.items()}
    kept = np.isin(video.memory.rows["owner"], list(given))
    rows = video.memory.rows[kept]
    if len(rows):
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


def _batches(ids: list[int]) -> Iterator[list[int]]:
    return (ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE))
