"""HOTA, from the trackeval library."""

from typing import Any

import numpy as np

from mot_plugins.core.boxes import iou
from mot_plugins.core.errors import InputError, require
from mot_plugins.evaluation.matching import Matching

MAX_PAIRS = 5_000_000  # of a person and an id: trackeval keeps some twenty matrices of them


def hota(matching: Matching) -> dict[str, float]:
    """HOTA with its detection and association parts, in percent."""
    found = require("trackeval", "hota").metrics.HOTA().eval_sequence(sequence(matching))
    return {name.lower(): 100 * float(found[name].mean()) for name in ("HOTA", "DetA", "AssA")}


def sequence(matching: Matching) -> dict[str, Any]:
    """The scored boxes, as trackeval's metrics take them."""
    truth, tracks = matching.truth, matching.tracks
    frames = np.union1d(truth.frames, tracks.frames)
    data: dict[str, Any] = {"num_timesteps": len(frames)}
    boxes = []
    for side, table in (("gt", truth), ("tracker", tracks)):
        starts = np.searchsorted(table.frames, frames[1:])
        ids, numbered = np.unique(table.ids, return_inverse=True)
        data[f"{side}_ids"] = np.split(numbered, starts)
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(ids), len(table)
        boxes.append(np.split(table.boxes, starts))
    if data["num_gt_ids"] * data["num_tracker_ids"] > MAX_PAIRS:
        raise InputError(
            f"people times ids is over HOTA's limit of {MAX_PAIRS:,}: leave out --hota"
        )
    data["similarity_scores"] = [iou(a[:, None], b) for a, b in zip(*boxes, strict=True)]
    return data
