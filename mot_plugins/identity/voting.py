"""Turns the matches of single descriptors into evidence for whole identities."""

import math
from collections.abc import Sequence

import numpy as np

from mot_plugins.identity.calibration import Calibration, by_chance
from mot_plugins.identity.gallery import ANY_CLASS, Gallery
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
    `bar`. Its evidence is that of its nearest descriptor or of their mean, whichever is stronger.
    The query's own source has no vote: it would only confirm what it was taken for.
    """
    memory, calibration = gallery.memory, gallery.calibration
    matches = memory.match(queries, MAX_RATIO, calibration.limit(bar - _REACH) / MAX_RATIO)
    voters = matches[memory.rows["source"][matches.rows] != np.asarray(sources)[matches.queries]]
    voters = voters[np.argsort(voters.distances)]
    shortlists: list[dict[int, float]] = [{} for _ in kinds]  # each id's nearest distance
    columns = voters.queries, memory.rows["owner"][voters.rows], voters.distances
    for query, id, distance in zip(*(column.tolist() for column in columns), strict=True):
        if id not in shortlists[query] and len(shortlists[query]) < _SHORTLIST:
            kind = gallery.identities[id].kind
            if kind == kinds[query] or ANY_CLASS in (kind, kinds[query]):
                shortlists[query][id] = distance
    ballots: list[Ballot] = [{} for _ in kinds]
    if pairs := [(query, id) for query, listed in enumerate(shortlists) for id in listed]:
        means, counts = memory.means([id for _, id in pairs], [sources[q] for q, _ in pairs])
        for (query, id), mean, count in zip(pairs, means, counts.tolist(), strict=True):
            # The nearest of many descriptors is near by chance more often than a single one.
            alone = calibration.separation(shortlists[query][id]) - by_chance(count)
            ballots[query][id] = max(alone, _together(calibration, mean, queries[query]))
    return matches, ballots


def look_up(gallery: Gallery, descriptor: np.ndarray, separation: float) -> list[int]:
    """The ids that a unit descriptor shows, surest first: several if a person was given several."""
    _, [ballot] = vote(gallery, descriptor[None], [ANY_CLASS], [0], separation)
    bar = gallery.calibration.needed(separation, len(gallery.memory.counts))
    found: list[int] = []
    for id in sorted(ballot, key=ballot.__getitem__, reverse=True):
        if ballot[id] > bar and all(gallery.can_merge(id, other) for other in found):
            found.append(id)
    return found


def _together(calibration: Calibration, mean: np.ndarray, query: np.ndarray) -> float:
    """The evidence of the mean of an identity's descriptors."""
    # Averaging also strengthens what all descriptors have in common, so measure without that.
    common = 1 - calibration.limit(0) ** 2 / 2
    agreement = max((float(mean @ mean) - common) / (1 - common), _MIN_AGREEMENT)
    similarity = common + (float(mean @ query) - common) / math.sqrt(agreement)
    return calibration.separation(math.sqrt(max(2 - 2 * similarity, 0)))
