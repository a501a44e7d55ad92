"""The one score: the log odds that two groups of embeddings show one person.

    score = sum over cues of log p(similarity | same, quality) / p(similarity | impostor, quality)
            + familiar * log(times met) - crowding * log(max(people / 10, 1))

A group is a tracklet, a photograph, or everything that is known of a person. Live tracking,
finishing, linking, `find` and `enroll` differ only in the groups and in the threshold.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mot_plugins.identity.calibration import Calibration
from mot_plugins.identity.tracklet import HALF, Looks
from mot_plugins.reid.describer import Role

PARAMETERS = Path(__file__).with_name("parameters.json")
SEPARATION = 3  # the `min_separation` for which the thresholds were fitted
SLOPE = 2  # log odds for each standard deviation by which a match is nearer than an impostor
_CAST, _CROWDING = 10, 0.5  # beyond so many people a match needs more, by the log of their number
_SLACK = 1.3  # times the usual distance within a tracklet, beyond which a sample is unusual


@dataclass(frozen=True)
class Parameters:
    """Fitted by `python -m benchmarks.fit`."""

    weights: Mapping[str, list[float]]  # by role: one for each of `terms`
    impostor: Mapping[str, float]  # by role: a typical impostor's similarity
    uniform: float  # the same for clothes, in the scene where people dress most alike
    changed: float  # the log odds that one person has changed clothes
    alike: float  # and that two dress alike. They bound what clothes can say
    unaided: float  # added for a clear face where clothes are not described at all
    familiar: float  # while tracking
    familiar_finishing: float
    show: float  # the score at which a tracklet takes a known id
    learn: float  # at which the gallery learns from it
    merge: float  # at which two ids become one while tracking
    certain: float  # at which a face is one person's, even if it is in a frame twice
    regroup: float  # and when finishing, with everything seen
    split: float  # under which a track has passed to someone else
    switch: float  # by which samples must favour two people over one, when finishing
    split_broken: float  # the same, where it has just jumped or been lost

    @property
    def link(self) -> float:
        """For a name or a library's link. No later sample takes it back, so a face gets no help."""
        return self.merge + self.unaided


@cache
def fitted() -> Parameters:
    return Parameters(**json.loads(PARAMETERS.read_bytes()))


class Rows(NamedTuple):
    """One cue's pooled embeddings, in order of their group."""

    vectors: np.ndarray  # (N, D), of unit length
    weights: np.ndarray
    lengths: np.ndarray
    groups: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """Each row's say in its group: a long tracklet has little more than a short one."""
        return self.weights / (self.weights + HALF)

    def means(self, count: int) -> np.ndarray:
        """(count, D): a unit vector for each group, or zeros if it has no rows."""
        sums = _sums(self.vectors * self.shares[:, None], self.groups, count)
        return sums / _lengths(sums)[:, None]


Groups = dict[str, Rows]  # by cue


def rows_of(looks: Sequence[Looks]) -> Groups:
    """Each as a group of its own."""
    groups = {}
    for cue in dict.fromkeys(cue for each in looks for cue in each):
        own = {n: each[cue] for n, each in enumerate(looks) if cue in each}
        totals = np.array([look.total for look in own.values()])
        norms = _lengths(totals)
        weights, masses = np.array([(x.weight, x.mass) for x in own.values()], np.float32).T
        groups[cue] = Rows(totals / norms[:, None], weights, norms / masses, np.array(list(own)))
    return groups


def join(first: Groups, second: Groups, count: int) -> Groups:
    """The groups of `second` follow the `count` groups of `first`."""
    joined = dict(first)
    for cue, rows in second.items():
        rows = rows._replace(groups=rows.groups + count)
        both = zip(first[cue], rows, strict=True) if cue in first else None
        joined[cue] = Rows(*map(np.concatenate, both)) if both else rows
    return joined


def regrouped(groups: Groups, labels: np.ndarray) -> Groups:
    """With each group n now part of the group `labels[n]`, or left out if that is -1."""
    result = {}
    for cue, rows in groups.items():
        rows = rows._replace(groups=labels[rows.groups])
        order = np.argsort(rows.groups, kind="stable")
        if len(order := order[rows.groups[order] >= 0]):
            result[cue] = Rows(*(column[order] for column in rows))
    return result


class Comparison(NamedTuple):
    """Of the first A groups with all G, in one cue. Each array is (A, G)."""

    reliability: np.ndarray  # from 0, if either lacks the cue, to 1
    mean: np.ndarray  # the similarity of their means
    nearest: np.ndarray  # how far above an impostor's their nearest rows are, by reliability
    cohort: np.ndarray  # how like the others in the scene the two are, on average


class Evidence(NamedTuple):
    """All that the score depends on but the parameters, so that these can be fitted on it."""

    compared: dict[Role, Comparison]
    calibrated: np.ndarray  # the log likelihood ratio of the other cues
    pairs: np.ndarray | int  # of groups in the scene that are known to be different people
    people: np.ndarray | int  # that the first could be taken for
    familiarity: np.ndarray | float = 0  # the prior's lean to those who were seen often


def odds(evidence: Evidence, parameters: Parameters) -> np.ndarray:
    face, clothes, caution, seen_face, seen = np.zeros((5, *evidence.calibrated.shape))
    # Until some are known to differ, everyone here may be in uniform.
    unknown = 1 / (1 + evidence.pairs) ** 2
    for role, compared in evidence.compared.items():
        weights = parameters.weights[role]
        said = sum(map(np.multiply, weights, terms(compared, parameters.impostor[role])))
        seen = np.maximum(seen, compared.reliability)
        if role == "face":
            seen_face = compared.reliability
            face = said + parameters.unaided * seen_face * (len(evidence.compared) == 1)
        else:
            clothes += said
            below = np.maximum(parameters.uniform - compared.cohort, 0)
            caution += weights[-1] * compared.reliability * below * unknown
    clothes = np.clip(clothes + caution, np.minimum(clothes, 0), clothes)
    changed, alike = parameters.changed, parameters.alike
    same = np.logaddexp(clothes, changed) - np.logaddexp(0, changed)
    clothes = same - np.logaddexp(0, clothes + alike) + np.logaddexp(0, alike)
    clothes -= seen_face * np.minimum(clothes, 0)  # unlike clothes never outweigh a clear face
    prior = evidence.familiarity * seen * (1 - unknown)
    prior -= _CROWDING * np.log(np.maximum(evidence.people / _CAST, 1))
    return face + clothes + evidence.calibrated + prior


def terms(compared: Comparison, impostor: float) -> list[np.ndarray]:
    """A built-in cue's log likelihood ratio is linear in these. All fall to 0 with quality."""
    sure, mean, nearest, cohort = compared
    return [sure, sure * (mean - impostor), nearest, sure * (cohort - impostor)]


def compare(rows: Rows, asked: int, cohort: np.ndarray, impostor: float) -> Comparison:
    """`cohort` (G,) marks the groups that stand for the other people in the scene."""
    count = len(cohort)
    means, weights = rows.means(count), np.bincount(rows.groups, rows.weights, count)
    sure, similar = np.sqrt(weights / (weights + HALF)), means @ means.T

    # Each one's mean similarity to everyone but the two, starting from a typical impostor's.
    votes = sure * cohort * ~np.eye(count, dtype=bool)
    cast = votes * similar
    others = (cast.sum(1)[:, None] - cast + impostor) / (votes.sum(1)[:, None] - votes + 1)

    first, roots = np.searchsorted(rows.groups, asked), np.sqrt(rows.shares)
    above = (rows.vectors[:first] @ rows.vectors.T - impostor) * roots * roots[:first, None]
    return Comparison(
        np.outer(sure[:asked], sure),
        similar[:asked],
        _maxima(above, rows.groups, asked, count),
        (others + others.T)[:asked] / 2,
    )


def calibrated(
    rows: Rows, asked: int, count: int, people: int, calibration: Calibration, par: float
) -> np.ndarray:
    """The log likelihood ratio (A, G) of any other cue, from its distance below an impostor's.

    It is that of the two groups' means or of their nearest rows, whichever is stronger. At the
    default `min_separation` it is `par`.
    """
    centre, spread = calibration.scale()
    common = 1 - math.exp(2 * centre) / 2

    def distances(vectors: np.ndarray, first: int) -> np.ndarray:
        # Averaging also strengthens what all embeddings have in common, so measure without that.
        own = (np.square(vectors).sum(1) - common) / (1 - common)
        own = np.sqrt(own.clip(1 / 3, 1))  # which bounds how much it may strengthen a match
        above = (vectors[:first] @ vectors.T - common) / own / own[:first, None]
        return np.log(np.maximum(2 - 2 * (common + above), 1e-6)) / 2

    vectors, groups = rows.vectors * rows.lengths[:, None].astype(float), rows.groups
    weights, sizes = np.bincount(groups, rows.weights, count), np.bincount(groups, None, count)
    means = _sums(vectors * rows.weights[:, None], groups, count)
    mean = distances(means / np.maximum(weights, 1e-9)[:, None], asked)
    nearest = -_maxima(
        -distances(vectors, int(np.searchsorted(groups, asked))), groups, asked, count
    )
    # The nearest of many rows, or of many people, is near by chance more often than a single one.
    chance = np.log(np.maximum(np.outer(sizes[:asked], sizes), 1)) / SEPARATION
    separation = np.maximum((centre - mean) / spread, (centre - nearest) / spread - chance)
    sure = np.minimum(weights / HALF, 1) ** 0.5
    sure = np.outer(sure[:asked], sure)
    needed = SEPARATION + math.log(max(people, 1)) / SEPARATION
    ratio = sure * (SLOPE * (sure * separation - needed) + par)
    if calibration.prior_spread:
        return ratio
    # A distance that one object's own samples come near says nothing against a match.
    usual = np.minimum(mean, nearest) < math.log(calibration.usual() * _SLACK)
    return np.where(usual, np.maximum(ratio, 0), ratio)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors)) + np.float32(1e-9)


def _starts(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups that have rows, and the first row of each."""
    present = np.bincount(groups).nonzero()[0]
    return present, groups.searchsorted(present)


def _sums(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return (np.arange(count)[:, None] == groups).astype(values.dtype) @ values


def _maxima(values: np.ndarray, groups: np.ndarray, asked: int, count: int) -> np.ndarray:
    """From the asked groups' rows by all rows, to groups by groups; 0 where either has none."""
    present, starts = _starts(groups)
    maxima, ours = np.zeros((asked, count)), present < asked
    across = np.maximum.reduceat(values, starts, axis=1)
    maxima[present[ours, None], present] = np.maximum.reduceat(across, starts[ours])
    return maxima
