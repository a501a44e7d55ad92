"""Turns the matches of single descriptors into evidence for whole identities."""

import math
from collections.abc import Sequence

import numpy as np

from mot_plugins.renn.gallery import ANY_CLASS, Gallery
from mot_plugins.renn.matching import Matches

MAX_RATIO = 0.98  # of the nearest query's distance to the second nearest's
_REACH = 1.5  # deviations short of the threshold at which a descriptor still casts a vote
_MIN_AGREEMENT = 0.3  # bounds how much averaging may strengthen a match
_SHORTLIST = 4

Ballot = dict[int, float]  # by id: deviations by which a query is nearer to it than a stranger


def vote(
    gallery: Gallery, queries: np.ndarray, kinds: Sequence[int], sources: Sequence[int], bar: float
) -> tuple[Matches, list[Ballot]]:
    """Match the unit descriptors (Q, D) of objects seen together, and give each a ballot.

    An identity of the query's class is on it if one of its descriptors comes near the evidence
    `bar`. The query's own source has no vote: it would only confirm what it was taken for.
    """
    memory, calibration = gallery.memory, gallery.calibration
    matches = memory.match(queries, MAX_RATIO, calibration.limit(bar - _REACH) / MAX_RATIO)
    voters = matches[memory.rows["source"][matches.rows] != np.asarray(sources)[matches.queries]]
    voters = voters[np.argsort(voters.distances)]
    ballots: list[Ballot] = [{} for _ in kinds]
    cutoffs = [math.inf] * len(kinds)
    columns = voters.queries, memory.rows["owner"][voters.rows], voters.distances
    for query, id, nearest in zip(*(column.tolist() for column in columns), strict=True):
        ballot = ballots[query]
        if nearest > cutoffs[query] or id in ballot or len(ballot) == _SHORTLIST:
            continue
        kind = gallery.identities[id].kind
        if kind == kinds[query] or ANY_CLASS in (kind, kinds[query]):
            ballot[id] = _evidence(gallery, id, queries[query], sources[query], nearest)
            if ballot[id] > bar + 2 * _REACH:  # beside a clear winner, the slim need no counting
                cutoffs[query] = calibration.limit(bar + _REACH / 2)
    return matches, ballots


def identify(gallery: Gallery, views: np.ndarray, separation: float) -> int | None:
    """Who the unit descriptors (N, D) of one subject show, if anyone known."""
    total = views.sum(axis=0, keepdims=True)
    bar = needed(separation, max(len(gallery.memory.counts), 1))
    _, [ballot] = vote(gallery, total / np.linalg.norm(total), [ANY_CLASS], [0], bar)
    best = max(ballot, key=ballot.__getitem__, default=None)
    return best if best and ballot[best] > bar else None


def needed(separation: float, candidates: float) -> float:
    """The evidence that keeps the risk of a false match the same with any number of candidates."""
    # Lookalikes make the tail heavier than a normal one: take it as exponential from here on.
    return separation + math.log(candidates) / 3


def _evidence(gallery: Gallery, id: int, query: np.ndarray, source: int, nearest: float) -> float:
    """The stronger of an identity's nearest descriptor and the mean of them all."""
    memory, calibration = gallery.memory, gallery.calibration
    rows = memory.where("owner", id)
    rows = rows[memory.rows["source"][rows] != source]
    # Each earlier track has one vote, however long it was.
    _, track, counts = np.unique(
        memory.rows["source"][rows], return_inverse=True, return_counts=True
    )
    mean = memory.mean(rows, 1 / (counts[track] * len(counts)))
    # Averaging also strengthens what all descriptors have in common, so measure without that.
    common = 1 - calibration.limit(0) ** 2 / 2
    agreement = max((mean @ mean - common) / (1 - common), _MIN_AGREEMENT)
    similarity = common + (mean @ query - common) / math.sqrt(agreement)
    together = calibration.separation(math.sqrt(max(2 - 2 * similarity, 0)))
    # The nearest of many descriptors is near by chance more often than a single one.
    return max(together, calibration.separation(nearest) - needed(0, len(rows)))
