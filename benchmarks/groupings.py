"""Labelled pairs of groups of tracklets, as the identity score meets them, for fitting it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks import tapes
from mot_plugins.identity.regrouping import pair_off
from mot_plugins.identity.score import Comparison, Parameters, fitted, odds, regrouped, rows_of
from mot_plugins.identity.search import weigh
from mot_plugins.identity.tracklet import Looks, Run, Tracklet, pool, together

ROLES = ("face", "torso", "body")
DRAWS, CLIMBS = 40, 4  # random groupings of a video, and runs of joining it from single tracklets
TRACKLETS, PAIRS = 300, 60  # the most in a grouping; the most pairs of each truth drawn from it
WEIGHT = 30  # pairs that a grouping counts as at most, so that long videos do not rule


@cache
def pieces(video: str, kind: str) -> tuple[list[Tracklet], np.ndarray, np.ndarray]:
    """The linker's tracks, cut where the truth changes; who each is, or 0; and which ones met."""
    tape = tapes.tape(video, kind)
    labels, found, current = iter(tape.labels.tolist()), [], {}
    for frame, tracks, samples in filter(None, tape.steps):
        for row, key in enumerate(tracks.ids.tolist()):
            label, piece = next(labels), current.get(key)
            if not piece or (label and piece.id not in (0, label)):
                piece = current[key] = Tracklet(0, runs=[Run(frame, frame, 0)])
                found.append(piece)
            piece.id, piece.runs[0].last = piece.id or label, frame
            if row in samples:
                piece.keep([*piece.samples, samples[row]])
    found = [each for each in found if each.samples]
    return found, np.array([each.id for each in found]), together(found)


@cache
def similarities(video: str, kind: str) -> list[tuple[str, float, float]]:
    """For each cue: its role, and the median similarity of impostors and of those seen together."""
    tracklets, people, met = pieces(video, kind)
    roles, found = {cue.name: cue.role for cue in tapes.tape(video, kind).cues}, []
    for cue, rows in rows_of([each.looks for each in tracklets]).items():
        who, similar = people[rows.groups], rows.vectors @ rows.vectors.T
        differ = (who[:, None] != who) & np.outer(who > 0, who > 0)
        if (beside := differ & met[np.ix_(rows.groups, rows.groups)]).any():
            found.append((roles[cue], np.median(similar[differ]), np.median(similar[beside])))
    return found


def impostor_score(video: str, kind: str, parameters: Parameters) -> float:
    """The highest that the faces of two different people score."""
    tracklets, people, _ = pieces(video, kind)
    gallery = tapes.tape(video, kind).people(parameters).store.contents.gallery
    rows = rows_of([each.looks for each in tracklets if each.id])
    who, labels = np.unique(people[people > 0], return_inverse=True)
    faces = regrouped({cue: x for cue, x in rows.items() if gallery.cues[cue].is_face}, labels)
    evidence = weigh(gallery, faces, len(who), np.ones(len(who), bool), 0, len(who))
    return float(odds(evidence, parameters)[~np.eye(len(who), dtype=bool)].max())


@cache
def examples(video: str, kind: str, impostor: tuple[float, ...]) -> np.ndarray:
    """A row has each role's comparison; the scene's pairs and people; the truth; and a weight."""
    tracklets, people, met = pieces(video, kind)
    typical = replace(fitted(), impostor=dict(zip(ROLES, impostor, strict=True)))
    gallery = tapes.tape(video, kind).people(typical).store.contents.gallery
    random, found = np.random.default_rng(0), []

    def take(looks: list[Looks], labels: np.ndarray) -> np.ndarray:
        """Draw pairs from a grouping. Gives how near those that are one person are, or -inf."""
        count, size = len(labels), labels.max() + 1
        apart, person = np.zeros((size, size), bool), np.zeros(size, int)
        apart[*(labels[each] for each in np.nonzero(met[:count, :count]))] = True
        person[labels] = people[:count]
        groups, scene = regrouped(rows_of(looks), labels), np.ones(size, bool)
        compared = weigh(gallery, groups, size, scene, 0, 0).compared
        parts = [compared.get(role, Comparison(*np.zeros((4, size, size)))) for role in ROLES]
        allowed = ~apart & np.outer(person > 0, person > 0) & ~np.eye(size, dtype=bool)
        same = person[:, None] == person
        for truth in (False, True):
            pairs = np.argwhere(np.triu(allowed & (same == truth)))
            one, other = random.permutation(pairs)[:PAIRS].T
            weight = len(pairs) / max(len(one), 1) * WEIGHT / max(allowed.sum() / 2, WEIGHT)
            columns = [each[one, other] for part in parts for each in part]
            rest = apart.sum() // 2, len(set(person)), truth, weight
            found.append(np.column_stack(np.broadcast_arrays(*columns, *rest)))
        return np.where(allowed & same, sum(part.nearest for part in parts), -np.inf)

    for labels, samples in _drawn(random, people):
        own = zip(tracklets, samples, strict=False)
        take([pool(sample.looks for sample in each.samples[:n]) for each, n in own], labels)
    # As in finishing: the easy pairs join first, and those that are left are the hard ones.
    for _ in range(CLIMBS):
        count = min(
            random.integers(len(people) // 2, 1.3 * len(people)) + 1, len(people), TRACKLETS
        )
        labels, looks = np.arange(count), [each.looks for each in tracklets[:count]]
        while np.isfinite(near := take(looks, labels)).any():
            top = near.max(axis=1)
            labels = pair_off(near, np.median(top[np.isfinite(top)]))[labels]
            labels = np.unique(labels, return_inverse=True)[1]
    return np.concatenate(found)


def _drawn(random: np.random.Generator, people: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """As while tracking: the video so far, more or less joined, and some tracklets just begun."""
    for _ in range(DRAWS):
        who = people[: min(random.integers(3, 1.4 * len(people)), TRACKLETS)]
        count = len(who)
        loose = (random.random(count) < random.choice([0.05, 0.15, 0.3, 0.6, 1])) | (who == 0)
        parts = 3 * who + random.integers(0, random.choice([1, 1, 2, 3]), count)
        labels = np.unique(np.where(loose, -1 - np.arange(count), parts), return_inverse=True)[1]
        begun = loose & (random.random(count) < 0.4)
        yield labels, np.where(begun, random.integers(1, 3, count), 99)
