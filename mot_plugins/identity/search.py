"""Searching the gallery: reverse nearest neighbours pick candidates, and the score ranks them."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mot_plugins.identity.gallery import ANY_CLASS, CueMemory, Gallery
from mot_plugins.identity.score import Evidence, Groups, Rows, calibrated, compare, join, odds
from mot_plugins.renn.matching import Matches

MAX_RATIO = 0.98  # of a row's distance to its nearest query, over that to the second nearest
DECAY = 0.05  # the paper's 0.01, raised as a tracklet is matched on few of its frames
_SHORTLIST = 5  # candidates for each query in each cue
_SCENE = 20  # people matched last, who show how alike impostors are here
_DAY = 12 * 3600  # seconds for which clothes count


class Skip(NamedTuple):
    """Stored rows that have no say."""

    sources: Collection[int] = ()  # those of these tracklets
    old_clothes: bool = True


_USUAL = Skip()
ANY_DAY = Skip(old_clothes=False)  # for a library or a photograph that has no other cue


@dataclass(frozen=True)
class Search:
    """The people whom some queries, which were all seen together, may show."""

    ids: list[int]  # the candidates, and the rest of the scene
    chosen: np.ndarray  # (queries, ids): which are each query's candidates
    people: int  # how many there were to choose from
    matches: dict[str, Matches]  # by cue. They hold until rows are removed
    skip: Skip


def search(
    gallery: Gallery,
    queries: Groups,
    count: int,
    kind: int,
    holding: Sequence[int] = (),
    skip: Skip = _USUAL,
    strangers: Collection[int] = (),
) -> Search:
    """Every stored row looks for its nearest query, and names its owner as a candidate for it.

    Args:
        holding: an id for each query that is a candidate whatever the rows say, or 0.
        strangers: ids that are not to be found.
    """
    cast = [
        id
        for id, each in gallery.identities.items()
        if (each.kind == kind or ANY_CLASS in (each.kind, kind)) and id not in strangers
    ]
    pairs, allowed, matches = set(enumerate(holding)), set(cast), {}
    for name, rows in queries.items():
        cue, present = gallery.cues[name], np.unique(rows.groups)
        limits = MAX_RATIO, _reach(gallery, cue), _SHORTLIST * _SCENE * len(present)
        found = cue.memory.match(rows.means(count)[present], *limits)
        matches[name] = Matches(found.rows, present[found.queries], found.distances, found.ratios)
        voters = matches[name][_speak(cue, cue.memory.rows[found.rows], skip)]
        order, listed = np.argsort(voters.distances), [0] * count
        owners = cue.memory.rows["owner"][voters.rows[order]].tolist()
        for query, id in dict.fromkeys(zip(voters.queries[order].tolist(), owners, strict=True)):
            if id in allowed and listed[query] < _SHORTLIST:
                pairs.add((query, id))
                listed[query] += 1
    ids = sorted({id for _, id in pairs if id in allowed}.union(cast[-_SCENE:]))
    chosen, columns = np.zeros((count, len(ids)), bool), {id: n for n, id in enumerate(ids)}
    for query, id in pairs:
        if id in columns:
            chosen[query, columns[id]] = True
    return Search(ids, chosen, len(cast), matches, skip)


def rank(gallery: Gallery, queries: Groups, found: Search, live: bool = False) -> np.ndarray:
    """(queries, ids): the score of each candidate, and -inf for the others.

    A `live` id leans to those who were seen often. A name, a link or a merge does not.
    """
    count, size = len(found.chosen), len(found.chosen) + len(found.ids)
    groups = join(queries, stored(gallery, found.ids, found.skip, queries), count)
    pairs = math.comb(count, 2) + known_pairs(gallery, found.ids)
    evidence = weigh(gallery, groups, count, np.ones(size, bool), pairs, found.people)
    if live:
        met = np.max([np.bincount(rows.groups, None, size) for rows in groups.values()], axis=0)
        evidence = evidence._replace(familiarity=gallery.parameters.familiar * np.log(met.clip(1)))
    return np.where(found.chosen, odds(evidence, gallery.parameters)[:, count:], -np.inf)


def alone(gallery: Gallery, groups: Groups, count: int) -> np.ndarray:
    """The first of `count` groups against each of the rest, where a match is already likely."""
    evidence = weigh(gallery, groups, 1, np.zeros(count, bool), _SCENE, 0)
    return odds(evidence, gallery.parameters)[0, 1:]


def look_up(
    gallery: Gallery,
    query: Groups,
    least: float,
    kind: int = ANY_CLASS,
    skip: Skip = _USUAL,
    strangers: Collection[int] = (),
) -> dict[int, float]:
    """The ids that one group scores above `least` with, the surest first, and their scores."""
    found = search(gallery, query, 1, kind, (), skip, strangers)
    scores = sorted(zip(rank(gallery, query, found)[0].tolist(), found.ids, strict=True))
    return {id: score for score, id in reversed(scores) if score > least}


def people_in(gallery: Gallery, photo: Groups) -> list[int]:
    """The ids that a photograph shows, the surest first: one person may have been given several."""
    found = list(look_up(gallery, photo, gallery.parameters.link, skip=ANY_DAY))
    # One who was seen beside the first may be their image in a mirror. One of another name is not.
    names = [gallery.identities[id].name for id in found]
    first = next(filter(None, names), None)
    return [id for id, name in zip(found, names, strict=True) if name in (None, first)]


def doubles(gallery: Gallery, id: int) -> list[int]:
    """Unnamed ids that have this one's face beyond doubt, as its image in a mirror has.

    One whom a user has split from it is someone else.
    """
    faces = stored(gallery, [id], cues=[name for name, cue in gallery.cues.items() if cue.is_face])
    strangers = {id, *map(gallery.resolve, gallery.identities[id].parted)}
    found = look_up(gallery, faces, gallery.parameters.certain, strangers=strangers)
    return [other for other in found if not gallery.identities[other].name]


def reinforce(
    gallery: Gallery, found: Search, ids: Sequence[int], decay: float, provisional: float = math.inf
) -> None:
    """As `Memory.reinforce`, for the rows that matched their query's person in `ids`."""
    for name, matches in found.matches.items():
        memory = gallery.cues[name].memory
        right = memory.rows["owner"][matches.rows] == np.asarray(ids)[matches.queries]
        memory.reinforce(matches[right], MAX_RATIO, decay, provisional)


def stored(
    gallery: Gallery,
    ids: Sequence[int],
    skip: Skip = _USUAL,
    cues: Collection[str] | None = None,
) -> Groups:
    """Some identities as groups, in the order given."""
    order, groups = np.argsort(ids), {}
    ordered = np.asarray(ids, np.int64)[order]
    for name in [each for each in gallery.cues if cues is None or each in cues]:
        memory = gallery.cues[name].memory
        rows = np.flatnonzero(_among(memory.rows["owner"], ordered))
        rows = rows[_speak(gallery.cues[name], memory.rows[rows], skip)]
        if len(rows):
            places = order[np.searchsorted(ordered, memory.rows["owner"][rows])]
            rows = rows[np.argsort(places, kind="stable")]
            records, vectors = memory.rows[rows], memory.take(rows)
            groups[name] = Rows(vectors, records["weight"], records["length"], np.sort(places))
    return groups


def weigh(
    gallery: Gallery, groups: Groups, asked: int, cohort: np.ndarray, pairs: int, people: int
) -> Evidence:
    """Compare the first `asked` groups with all. The rest is as in `compare` and `Evidence`."""
    compared, others = {}, np.zeros((asked, len(cohort)))
    for name, rows in groups.items():
        cue = gallery.cues[name]
        if cue.role:
            compared[cue.role] = compare(rows, asked, cohort, gallery.parameters.impostor[cue.role])
        else:
            show = gallery.parameters.show
            others += calibrated(rows, asked, len(cohort), people, cue.calibration, show)
    return Evidence(compared, others, pairs, people)


def known_pairs(gallery: Gallery, ids: Sequence[int]) -> int:
    return sum(len(gallery.identities[id].apart) for id in ids) // 2


def _reach(gallery: Gallery, cue: CueMemory) -> float:
    """A typical impostor's distance, which stands in for a second query that is farther."""
    if cue.role:
        return math.sqrt(2 - 2 * gallery.parameters.impostor[cue.role])
    return math.exp(cue.calibration.scale()[0])


def _speak(cue: CueMemory, records: np.ndarray, skip: Skip) -> np.ndarray:
    oldest = time.time() - _DAY if cue.is_clothes and skip.old_clothes else -math.inf
    return ~_among(records["source"], np.sort(list(skip.sources))) & (records["time"] > oldest)


def _among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """`np.isin`, whose set-up takes several times as long on arrays this small."""
    return np.searchsorted(ordered, values) < np.searchsorted(ordered, values, "right")
