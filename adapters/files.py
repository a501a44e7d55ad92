"""Detections saved in a file: MOTChallenge text, or HeadHunter's .mat."""

import logging
import os
from pathlib import Path

import numpy as np

from mot_plugins.core.boxes import centres, sizes
from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError
from mot_plugins.evaluation.readers import checked_boxes, checked_frames, load_struct
from mot_plugins.evaluation.text import read_rows

log = logging.getLogger(__name__)

# How Zhang et al. use the HeadHunter detections that they publish.
_HEADHUNTER_MIN_SCORE = 0.08
_HEADHUNTER_GROWTH = (1.1, 1.4)


class DetectionsByFrame(dict[int, Detections]):
    """Frame numbers, from 1, to their detections. A frame that is not listed has none."""

    def __missing__(self, frame: int) -> Detections:
        return Detections()


def read_detections(path: str | os.PathLike[str]) -> DetectionsByFrame:
    """Read a detection file, with its scores brought into 0..1. Any ids in it are left out."""
    path = Path(path)
    frames, boxes, scores = (_headhunter if path.suffix.lower() == ".mat" else _text)(path)
    order = np.argsort(frames, kind="stable")
    numbers, starts = np.unique(frames[order], return_index=True)
    groups = zip(numbers.tolist(), np.split(order, starts)[1:], strict=True)
    return DetectionsByFrame({n: Detections(boxes[rows], scores[rows]) for n, rows in groups})


def confidences(scores: np.ndarray) -> np.ndarray:
    """Map one detector's raw scores into 0..1, keeping their order.

    Trackers start a track at 0.5, and let weaker detections only continue one. Raw scores are
    margins, whose 0 means doubt and whose scale is arbitrary, so 0.5 is put at a quarter of what
    a sure detection scores.
    """
    if scores.min() == scores.max():  # a placeholder, usually -1
        return np.ones_like(scores)
    if np.quantile(scores, 0.9) <= 0:
        scores = scores - scores.min()
    sure = np.quantile(scores[scores > 0], 0.9)
    knots = [min(scores.min(), 0), sure / 4, sure / 2, scores.max()]
    return np.interp(scores, knots, [0.1, 0.5, 0.8, 1])


def _text(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = read_rows(path)
    if "frame" not in rows.columns:
        rows.refuse(rows.lines > 0, "a short row of 4 values; expected frame,id,x,y,w,h,score")
    frames, boxes = checked_frames(rows), checked_boxes(rows)
    rows.refuse(frames == 0, "frames are counted from 0, but must count from 1: add 1 to each")
    scores = rows.columns.get("score", np.ones(len(frames)))
    rows.refuse(~np.isfinite(scores), "the score is missing or not finite")
    # Ground truth replayed as detections: its unscored rows are flagged 0, and include scenery.
    if np.array_equal(np.unique(scores), [0, 1]):
        return frames[scores == 1], boxes[scores == 1], scores[scores == 1]
    if len(scores) and (scores.min() < 0 or scores.max() > 1.001 or not scores.any()):
        log.info("%s: scores of %g to %g are mapped into 0..1", path, scores.min(), scores.max())
        scores = confidences(scores)
    return frames, boxes, scores.clip(max=1)


def _headhunter(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    results = load_struct(path, "res")
    try:
        parts = [np.asarray(result["boxes"], float).reshape(-1, 5) for result in results]
        found = np.concatenate(parts)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: each of res needs boxes, as x1,y1,x2,y2,score") from error
    frames = np.repeat(np.arange(1, len(parts) + 1), [len(part) for part in parts])
    kept = found[:, 4] > _HEADHUNTER_MIN_SCORE
    frames, found = frames[kept], found[kept]
    middle, half = centres(found), sizes(found) * _HEADHUNTER_GROWTH / 2
    # Its scores seldom pass 0.5, yet all that are kept count as faces.
    return frames, np.hstack([middle - half, middle + half]), (0.5 + found[:, 4]).clip(max=1)
