"""Which given box stands for which true one, by motmetrics' CLEAR MOT rules."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mot_plugins.core.boxes import iou
from mot_plugins.core.errors import InputError
from mot_plugins.core.table import Table

MIN_OVERLAP = 0.5
_PAIRS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Pairs:
    """True and given boxes that share a frame, in the order of the true rows."""

    true: np.ndarray  # rows of the truth
    given: np.ndarray  # rows of the tracks
    overlap: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Pairs":
        return Pairs(self.true[rows], self.given[rows], self.overlap[rows])

    def uncontested(self) -> np.ndarray:
        """Whether each pair is the only one for both of its boxes."""
        return (np.bincount(self.true)[self.true] == 1) & (np.bincount(self.given)[self.given] == 1)


@dataclass(frozen=True)
class Matching:
    """The scored rows of both tables, in order, and how they pair up."""

    truth: Table
    tracks: Table
    candidates: Pairs  # all that overlap enough
    matches: Pairs
    switched: np.ndarray  # for each match, whether its person had another id before


def overlapping(truth: Table, tracks: Table, least: float = MIN_OVERLAP) -> Pairs:
    """Every pair that overlaps by `least` or more. `tracks` must be in the order of its frames."""
    first = np.searchsorted(tracks.frames, truth.frames, "left")
    counts = np.searchsorted(tracks.frames, truth.frames, "right") - first
    before = np.concatenate([[0], counts.cumsum()])
    starts = np.searchsorted(before, np.arange(0, max(before[-1], 1), _PAIRS_AT_ONCE))
    parts = []
    for start, stop in pairwise([*starts, len(truth)]):
        true = np.repeat(np.arange(start, stop), counts[start:stop])
        given = first[true] + np.arange(before[start], before[stop]) - before[true]
        overlap = iou(truth.boxes[true], tracks.boxes[given])
        kept = overlap >= least - 1e-12
        parts.append((true[kept], given[kept], overlap[kept]))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def match(truth: Table, tracks: Table) -> Matching:
    if not len(truth):
        raise InputError("the ground truth has no boxes to score")
    for name, table in (("ground truth", truth), ("tracks", tracks)):
        if twice := table.repeat():
            row = twice[0]
            raise InputError(
                f"id {table.ids[row]} is repeated in frame {table.frames[row]} of the {name}"
            )
    truth = truth.ordered()
    tracks = _scored(truth, tracks.ordered())
    candidates = overlapping(truth, tracks)
    matched, switched = _accumulate(truth, tracks, candidates)
    return Matching(truth, tracks, candidates, candidates[matched], switched[matched])


def _by_frame(frames: np.ndarray) -> list[slice]:
    starts = np.unique(frames, return_index=True)[1].tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(frames)])]


def _scored(truth: Table, tracks: Table) -> Table:
    """Drop the tracks on frames that nobody labelled, and on distractors, as MOTChallenge does."""
    from scipy.optimize import linear_sum_assignment

    if truth.annotated is not None:
        tracks = tracks[np.isin(tracks.frames, truth.annotated)]
    if not truth.distractors and not truth.unscored:
        return tracks
    kinds = [truth, truth.unscored or truth[:0], truth.distractors or truth[:0]]
    labelled = Table.join(kinds)
    order = np.argsort(labelled.frames, kind="stable")
    labelled, kind = labelled[order], np.repeat([0, 1, 2], [len(k) for k in kinds])[order]
    pairs = overlapping(labelled, tracks)
    # A track that is itself flagged 0 comes from scoring ground truth against ground truth.
    excused = (kind[pairs.true] == 2) | (kind[pairs.true] == 1) & (tracks.scores[pairs.given] == 0)
    alone = pairs.uncontested()
    dropped = [pairs.given[excused & alone]]
    frames = labelled.frames[pairs.true]
    disputed = np.flatnonzero(~alone & np.isin(frames, frames[excused & ~alone]))
    for frame in _by_frame(frames[disputed]):
        chosen = disputed[frame]
        rows = np.unique(pairs.true[chosen], return_inverse=True)[1]
        columns = np.unique(pairs.given[chosen], return_inverse=True)[1]
        overlap = np.zeros((rows.max() + 1, columns.max() + 1))
        overlap[rows, columns] = pairs.overlap[chosen]
        assigned = np.zeros(overlap.shape, bool)
        assigned[linear_sum_assignment(overlap, maximize=True)] = True
        dropped.append(pairs.given[chosen[assigned[rows, columns] & excused[chosen]]])
    return tracks[np.delete(np.arange(len(tracks)), np.concatenate(dropped))]


def _accumulate(truth: Table, tracks: Table, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, whether motmetrics matches it and whether it calls that a switch.

    Its accumulator is slow for each frame, so it is spared the pairs whose outcome is certain
    and leaves its state as it was: an uncontested pair that repeats that person's last one.
    """
    from motmetrics import MOTAccumulator

    people, ids, alone = truth.ids[pairs.true], tracks.ids[pairs.given], pairs.uncontested()
    order = np.argsort(people, kind="stable")
    earlier, later = order[:-1], order[1:]
    same = (people[earlier] == people[later]) & (ids[earlier] == ids[later])
    matched, switched = np.zeros((2, len(people)), bool)
    matched[later] = same & alone[earlier] & alone[later]

    accumulator = MOTAccumulator()
    undecided = np.flatnonzero(~matched)
    frames = truth.frames[pairs.true[undecided]]
    places: dict[tuple[int, int, int], int] = {}
    for rows in _by_frame(frames):
        frame, chosen = int(frames[rows.start]), undecided[rows]
        frame_people, frame_ids = people[chosen].tolist(), ids[chosen].tolist()
        down, across = sorted(set(frame_people)), sorted(set(frame_ids))
        distances = np.full((len(down), len(across)), np.nan)
        cells = np.searchsorted(down, frame_people), np.searchsorted(across, frame_ids)
        distances[cells] = 1 - pairs.overlap[chosen]
        accumulator.update(down, across, distances, frame)
        for person, given, place in zip(frame_people, frame_ids, chosen.tolist(), strict=True):
            places[frame, person, given] = place
    if places:
        events = accumulator.events
        events = events[events.Type.isin(["MATCH", "SWITCH"])]
        keys = zip(events.index.get_level_values(0), events.OId, events.HId, strict=True)
        found = [places[key] for key in keys]
        matched[found] = True
        switched[found] = events.Type == "SWITCH"
    return matched, switched
