"""Whether a track still follows the object that it began on."""

from collections.abc import Collection
from itertools import accumulate

import numpy as np

from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.score import join, odds, regrouped, rows_of
from mot_plugins.identity.search import alone, weigh
from mot_plugins.identity.tracklet import Doubt, Sample, Tracklet, pool, together

_NEAR = 64  # people, of those seen nearest in time, to whom a track may have passed


def find_break(gallery: Gallery, samples: list[Sample], new: Sample) -> int | None:
    """If the `new` sample shows someone else, how many of the `samples` came before them.

    It is compared with every beginning of the tracklet, as a slow change hides in small steps.
    """
    singles, parameters = [each.looks for each in samples], gallery.parameters
    groups = [new.looks, *singles, *accumulate(singles, lambda *pair: pool(pair))]
    each, beginnings = alone(gallery, rows_of(groups), len(groups)).reshape(2, -1)
    # After a dissolve, as after a cut, being in the same place counts for nothing.
    if new.doubt and beginnings[-1] < (parameters.split_broken if new.doubt == Doubt.BROKE else 0):
        return len(samples)
    if beginnings.min() >= parameters.split:
        return None
    # The cut that leaves the most evidence against before it, and the most in favour after it.
    return int(each.cumsum().argmin()) + 1


def split_between(
    gallery: Gallery, people: list[list[Tracklet]], fixed: Collection[Tracklet]
) -> list[Tracklet]:
    """Cut the tracklets whose samples show first one of these people and then another.

    Each keeps its last part, as it may still be followed. The earlier parts are returned.
    """
    tracklets = [each for person in people for each in person]
    labels = np.array([n for n, person in enumerate(people) for _ in person])
    rows, pieces = rows_of([each.looks for each in tracklets]), []
    sources = np.array([each.source for each in tracklets])
    pairs = len(people) * int(together(tracklets).any())  # as cautious as regrouping will be
    for place, tracklet in enumerate(tracklets):
        count = len(tracklet.samples)
        if count < 2 or tracklet in fixed:
            continue
        near = list(dict.fromkeys(labels[np.argsort(np.abs(sources - tracklet.source))].tolist()))
        near, numbers = sorted(near[:_NEAR]), np.full(len(people), -1)
        numbers[near] = range(len(near))
        # The tracklet itself is a last group, which has no say.
        others = np.where(np.arange(len(labels)) == place, len(near), numbers[labels])
        groups = join(rows_of([x.looks for x in tracklet.samples]), regrouped(rows, others), count)
        cohort = np.repeat([False, True, False], [count, len(near), 1])
        evidence = weigh(gallery, groups, count, cohort, pairs, 0)
        scores = odds(evidence, gallery.parameters)[:, count:]
        scores[:, -1] = 0  # for someone else again
        start = 0
        for end in _switches(scores, gallery.parameters.switch):
            samples = tracklet.samples
            piece = tracklet.split(samples[end - start].since, gallery.new_source())
            piece.id, piece.runs, tracklet.runs = tracklet.id, tracklet.runs, piece.runs
            piece.keep(samples[: end - start])
            tracklet.keep(samples[end - start :])
            tracklet.sure, start = False, end
            pieces.append(piece)
    return pieces


def _switches(scores: np.ndarray, price: float) -> list[int]:
    """The rows at which the best path down (samples, people) changes column, each at a price."""
    totals = scores[0]
    paths: list[list[int]] = [[] for _ in totals]
    for row in range(1, len(scores)):
        best = int(totals.argmax())
        moves = totals[best] - price > totals
        paths = [
            [*paths[best], row] if move else own for move, own in zip(moves, paths, strict=True)
        ]
        totals = np.maximum(totals, totals[best] - price) + scores[row]
    return paths[totals.argmax()]
