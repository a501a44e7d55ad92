"""Grouping tracklets into people, with everything that was seen."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from mot_plugins.identity import search
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.score import join, odds, regrouped, rows_of
from mot_plugins.identity.tracklet import Tracklet, together

CREDIT = 1  # the total lead of its scores over `min_score` at which a group counts as someone


@dataclass
class Group:
    tracklets: list[Tracklet] = field(default_factory=list)
    id: int = 0  # if they are someone who was known before


def regroup(
    gallery: Gallery,
    tracklets: list[Tracklet],
    fixed: Collection[Tracklet],
    strangers: Collection[int],
    least: float,
) -> list[Group]:
    """Join groups of one class that score above `least`, but never two that were seen together.

    The gallery's people take part, but for `strangers`, and no two of them are joined.
    The `fixed` tracklets stay with theirs.
    """
    count, skip = len(tracklets), search.Skip([each.source for each in tracklets])
    queries, holding = rows_of([each.looks for each in tracklets]), [x.id for x in tracklets]
    found = search.search(gallery, queries, count, tracklets[0].kind, holding, skip, strangers)
    known = sorted({*found.ids, *(each.id for each in tracklets if each in fixed)})
    rows = join(queries, search.stored(gallery, known, skip, queries), count)
    # Each tracklet, and then each known person, has the number of a group.
    labels = np.arange(count + len(known))
    for place, tracklet in enumerate(tracklets):
        if tracklet in fixed:
            labels[place] = count + known.index(tracklet.id)
    one, other = np.nonzero(together(tracklets))
    known_pairs, people = search.known_pairs(gallery, known), found.people
    credits = [each.credit for each in tracklets]
    while True:
        labels = np.unique(labels, return_inverse=True)[1]
        size = int(labels.max()) + 1
        apart = np.zeros((size, size), bool)
        apart[labels[one], labels[other]] = True
        new = np.delete(np.bincount(labels[:count], credits, size), labels[count:]) >= CREDIT
        scene = np.ones(size, bool), known_pairs + int(apart.sum()) // 2, people + int(new.sum())
        evidence = search.weigh(gallery, regrouped(rows, labels), size, *scene)
        met = np.log(np.bincount(labels)) * gallery.parameters.familiar_finishing
        evidence = evidence._replace(familiarity=np.maximum.outer(met, met))
        apart[np.ix_(labels[count:], labels[count:])] = True
        scores = np.where(apart, -np.inf, odds(evidence, gallery.parameters))
        np.fill_diagonal(scores, -np.inf)
        if scores.max() <= least:
            break
        # Each join changes what the next is judged on, so a round takes only the surest.
        labels = pair_off(scores, (scores.max() + least) / 2)[labels]
    groups: dict[int, Group] = defaultdict(Group)
    for label, id in zip(labels[count:].tolist(), known, strict=True):
        groups[label].id = id
    for label, tracklet in zip(labels.tolist(), tracklets, strict=False):
        groups[label].tracklets.append(tracklet)
    return [group for group in groups.values() if group.tracklets]


def pair_off(scores: np.ndarray, least: float) -> np.ndarray:
    """A label for each group, shared by two that are each other's best and score `least`."""
    scores = np.maximum(scores, scores.T)  # which differ by rounding
    groups, best = np.arange(len(scores)), scores.argmax(axis=1)
    joining = (best[best] == groups) & (scores.max(axis=1) >= least)
    return np.where(joining, np.minimum(groups, best), groups)
