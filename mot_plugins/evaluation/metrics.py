"""Scores of tracks against ground truth."""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from mot_plugins.core.boxes import centres, iou
from mot_plugins.core.errors import InputError
from mot_plugins.core.table import Table
from mot_plugins.evaluation.matching import Matching, match

MAX_IDENTITIES = 10_000

Scores = dict[str, float]

# Our name for each of motmetrics' counts.
_COUNTS = {
    "ids": "num_switches",
    "fp": "num_false_positives",
    "fn": "num_misses",
    "fragmentations": "num_fragmentations",
    "people": "num_unique_objects",
    "boxes": "num_objects",
    "predicted": "num_predictions",
    "matched": "num_detections",
}
# The counts that make up each ratio's denominator.
_WEIGHTS = {
    "mota": ["boxes"],
    "motp": ["matched"],
    "idf1": ["boxes", "predicted"],
    "purity": ["matched"],
}


def score(truth: Table, tracks: Table) -> Scores:
    """Score many objects, matching boxes at an overlap of 0.5.

    Returns:
        `mota`, `motp` and `idf1` in percent; `purity` in 0..1; `ids` (switches) and `ids_paper`
        (leaving out those across an absence); `fp`, `fn`, `fragmentations`; `issued` ids against
        `people`; and the numbers of true `boxes`, `predicted` boxes and `matched` ones.
    """
    return summarise(match(truth, tracks))


def summarise(matching: Matching) -> Scores:
    truth, tracks, matches = matching.truth, matching.tracks, matching.matches
    events, compute = _events(matching), partial(_host().compute, return_dataframe=False)
    names = {"mota", "motp", "idf1", *_COUNTS.values()} - {"num_fragmentations"}
    found = compute(events.iloc[_turns(matching)], metrics=["num_fragmentations"])
    found |= compute(events, metrics=list(names))
    counts = {ours: int(found[theirs]) for ours, theirs in _COUNTS.items()}
    _, ids, shared, _ = _tally(truth.ids[matches.true], tracks.ids[matches.given])
    return {
        "mota": 100 * float(found["mota"]),
        "motp": 100 * (1 - float(found["motp"])) if counts["matched"] else 0.0,
        "idf1": 100 * float(found["idf1"]),
        "purity": float(_largest(ids, shared).sum() / max(counts["matched"], 1)),
        "ids_paper": int((matching.switched & ~arrivals(matching)).sum()),
        "issued": len(np.unique(tracks.ids)),
        **counts,
    }


def pool(scores: Iterable[Scores]) -> Scores:
    """Several videos' scores as one, with nobody shared between them: not a mean of ratios."""
    parts = list(scores)
    pooled = {name: sum(part[name] for part in parts) for name in (*_COUNTS, "ids_paper", "issued")}
    for name, counts in _WEIGHTS.items():
        weights = [sum(part[count] for count in counts) for part in parts]
        total = sum(part[name] * weight for part, weight in zip(parts, weights, strict=True))
        pooled[name] = total / max(sum(weights), 1)
    return {name: pooled[name] for name in parts[0] if name in pooled}


def score_single(truth: Table, tracks: Table) -> Scores:
    """Score one object as OTB does. A frame with no track has an overlap of 0.

    Returns:
        `vor`, the mean overlap; `cle`, the mean distance between centres in pixels, over the
        frames with a track; `auc`, the area under the success plot; `precision`, the share of
        frames within 20 pixels; and the numbers of `frames` and of `lost` ones.
    """
    if not len(truth):
        raise InputError("the ground truth has no boxes to score")
    _, true, given = np.intersect1d(truth.frames, tracks.frames, return_indices=True)
    overlap = overlaps(truth, tracks)
    errors = np.linalg.norm(centres(truth.boxes[true]) - centres(tracks.boxes[given]), axis=1)
    return {
        "vor": float(overlap.mean()),
        "cle": float(errors.mean()) if len(errors) else float("nan"),
        "auc": float((overlap[:, None] > np.linspace(0, 1, 21)).mean()),
        "precision": float((errors <= 20).sum() / len(truth)),
        "frames": len(truth),
        "lost": len(truth) - len(true),
    }


def overlaps(truth: Table, tracks: Table) -> np.ndarray:
    """For each row of one object's truth, the overlap with that frame's track."""
    _, true, given = np.intersect1d(truth.frames, tracks.frames, return_indices=True)
    overlap = np.zeros(len(truth))
    overlap[true] = iou(truth.boxes[true], tracks.boxes[given]).clip(max=1)
    return overlap


def visits(truth: Table) -> np.ndarray:
    """For each row, a number shared by one person's unbroken run of labelled frames."""
    steps = truth.frames
    if truth.annotated is not None:
        steps = np.searchsorted(truth.annotated, steps)
    order = np.lexsort((steps, truth.ids))
    numbers = np.zeros(len(truth), np.int64)
    numbers[order[1:]] = np.cumsum((np.diff(truth.ids[order]) != 0) | (np.diff(steps[order]) != 1))
    return numbers


def arrivals(matching: Matching) -> np.ndarray:
    """For each match, whether it is the person's first since they came into view."""
    first = np.zeros(len(matching.switched), bool)
    first[np.unique(visits(matching.truth)[matching.matches.true], return_index=True)[1]] = True
    return first


@cache
def _host() -> Any:
    import motmetrics

    return motmetrics.metrics.create()


def _tally(people: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct pairs, as two columns numbered from 0; their counts; and each row's pair."""
    people, ids = (np.unique(column, return_inverse=True)[1] for column in (people, ids))
    span = max(len(ids), 1)
    pairs, rows, counts = np.unique(people * span + ids, return_inverse=True, return_counts=True)
    return pairs // span, pairs % span, counts, rows


def _largest(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    largest = np.zeros(groups.max(initial=-1) + 1, np.int64)
    np.maximum.at(largest, groups, values)
    return largest


def _contenders(people: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Which overlaps can count towards IDF1.

    motmetrics assigns ids to people in dense matrices of all of both. An id that touches only
    one person is always free for them, so no id that covers less of them needs a place there.
    """
    people, ids, shared, rows = _tally(people, ids)
    private = np.bincount(ids)[ids] == 1
    rank = shared * len(shared) + np.arange(len(shared))  # breaks ties
    return (rank >= _largest(people, rank * private)[people])[rows]


def _turns(matching: Matching) -> np.ndarray:
    """The true rows where a person is first seen, found or lost.

    They are all that fragmentations depend on, and motmetrics reads every row for each person.
    """
    found = np.zeros(len(matching.truth), bool)
    found[matching.matches.true] = True
    order = np.argsort(matching.truth.ids, kind="stable")
    turned = (np.diff(matching.truth.ids[order]) != 0) | np.diff(found[order])
    return order[np.append(True, turned)]


def _events(matching: Matching) -> Any:
    """The table of events that motmetrics' accumulator would hold, had it seen every pair.

    It begins with a row for each true box.
    """
    import pandas as pd

    truth, tracks, matches = matching.truth, matching.tracks, matching.matches
    pairs = matching.candidates
    pairs = pairs[_contenders(truth.ids[pairs.true], tracks.ids[pairs.given])]
    if len(np.unique(truth.ids)) + len(np.unique(tracks.ids[pairs.given])) > MAX_IDENTITIES:
        raise InputError(
            f"the people and the ids that compete for them are over the limit of "
            f"{MAX_IDENTITIES:,}: score the video in parts"
        )
    raw, false, miss, switch, hit = range(5)
    outcome = np.full(len(truth), miss)
    outcome[matches.true] = np.where(matching.switched, switch, hit)
    given, distances = np.full((2, len(truth)), np.nan)
    given[matches.true], distances[matches.true] = tracks.ids[matches.given], 1 - matches.overlap
    extra = np.delete(np.arange(len(tracks)), matches.given)
    bare = np.delete(np.arange(len(truth)), pairs.true)
    near = truth.ids[pairs.true], tracks.ids[pairs.given], 1 - pairs.overlap
    blocks = [
        np.broadcast_arrays(truth.frames, outcome, truth.ids, given, distances),
        np.broadcast_arrays(tracks.frames[extra], false, np.nan, tracks.ids[extra], np.nan),
        np.broadcast_arrays(truth.frames[pairs.true], raw, *near),
        np.broadcast_arrays(truth.frames[bare], raw, truth.ids[bare], np.nan, np.nan),
    ]
    frames, kind, *values = (np.concatenate(column) for column in zip(*blocks, strict=True))
    names = ["RAW", "FP", "MISS", "SWITCH", "MATCH"]
    columns = dict(zip(("OId", "HId", "D"), np.array(values, float), strict=True))
    return pd.DataFrame(
        {"Type": pd.Categorical.from_codes(kind, names), **columns},
        index=pd.Index(frames, name="FrameId"),
    )
