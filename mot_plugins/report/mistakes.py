"""Where a tracker went wrong, as the data that the page draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mot_plugins.evaluation.matching import Matching
from mot_plugins.evaluation.metrics import arrivals, overlaps, visits
from mot_plugins.report.appearances import runs
from mot_plugins.report.page import css_colour

_POINTS = 1_000  # of a curve, which is as many as a screen can show


def describe(
    matching: Matching,
    figures: Mapping[str, str],
    single: bool = False,
    times: np.ndarray | None = None,
) -> dict[str, Any]:
    """The `evaluation` of `write_report`.

    Args:
        figures: the scores to show, by their labels.
        single: the truth is of one object, whose curve is the overlap and not MOTA.
        times: when each frame starts in the page's video, if it has one.
    """
    truth, tracks, matches = matching.truth, matching.tracks, matching.matches
    found, switched, arrived = np.zeros((3, len(truth)), bool)
    given = np.zeros(len(truth), np.int64)
    found[matches.true], switched[matches.true] = True, matching.switched
    given[matches.true] = tracks.ids[matches.given]
    arrived[matches.true] = arrivals(matching)

    order = np.lexsort((truth.frames, truth.ids))
    same = abs(np.diff(np.stack([visits(truth), given, found])[:, order])).sum(axis=0) == 0
    people: dict[int, list[tuple[int, int, int | None]]] = {}
    last_id: dict[int, int] = {}
    switches = []
    for first, last in order[np.array(runs(same, len(truth)), np.int64)].tolist():
        person, frame, identity = int(truth.ids[first]), int(truth.frames[first]), int(given[first])
        end = int(truth.frames[last]) + 1
        people.setdefault(person, []).append((frame, end, identity if found[first] else None))
        if switched[first]:
            switches.append((frame, person, last_id[person], identity, bool(arrived[first])))
        if found[first]:
            last_id[person] = identity

    return {
        "figures": list(figures.items()),
        "length": int(max(truth.frames.max(), tracks.frames.max(initial=0))) + 1,
        "people": sorted(people.items()),
        "colours": {i: css_colour(i) for i in np.unique(given[found]).tolist()},
        "switches": sorted(switches),
        "curve": _overlap(matching) if single else _mota(matching),
        "times": None if times is None else times.round(3).tolist(),
    }


def _mota(matching: Matching) -> dict[str, Any]:
    truth, tracks, matches = matching.truth, matching.tracks, matching.matches
    end = max(truth.frames[-1], tracks.frames.max(initial=0))
    frames = np.unique(np.linspace(truth.frames[0], end, _POINTS).round()).astype(np.int64)
    matched = truth.frames[matches.true]
    boxes, predicted, hits, switches = (
        np.searchsorted(events, frames, "right")
        for events in (truth.frames, tracks.frames, matched, matched[matching.switched])
    )
    mota = 100 * (1 - ((boxes - hits) + (predicted - hits) + switches) / boxes)
    return _curve("MOTA over time", "From the first frame up to each one.", frames, mota)


def _overlap(matching: Matching) -> dict[str, Any]:
    truth = matching.truth
    overlap = 100 * overlaps(truth, matching.tracks)
    parts = np.array_split(np.arange(len(truth)), min(len(truth), _POINTS))
    frames = truth.frames[[part[0] for part in parts]]
    means = np.array([overlap[part].mean() for part in parts])
    return _curve("Overlap over time", "With the true box, in percent.", frames, means)


def _curve(title: str, hint: str, frames: np.ndarray, values: np.ndarray) -> dict[str, Any]:
    points = list(zip(frames.tolist(), values.round(2).tolist(), strict=True))
    return {"title": title, "hint": hint, "points": points}
