"""Bringing ground truth onto the frames and pixels of the video that was tracked.

BBT was annotated on copies of the episodes that differ in size and gain or lose a few frames
between scenes, and its XML numbers only every fifth frame. None of that is written in the files,
so it is fitted to the boxes that were found, and always reported.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mot_plugins.core.errors import InputError
from mot_plugins.core.table import Table
from mot_plugins.evaluation.matching import overlapping

Size = tuple[int, int]

_SIZES = [(624, 352), (640, 360), (720, 480), (720, 576), (854, 480), (960, 540), (1024, 576)]
_SIZES += [(1280, 720), (1920, 1080), (3840, 2160)]
_OFFSETS = np.array(sorted(range(-60, 61), key=abs))  # nearest first, to win ties
_BLOCK = 100  # frames that share an offset
_CHANGE_COST = 8.0  # the overlap, summed over sampled boxes, that a change of offset must gain
_LEAST_FIT = 0.15  # of mean overlap; below it, one placement is as wrong as another


@dataclass(frozen=True)
class Placed:
    truth: Table
    note: str | None = None  # what was done to it, for the reader of the scores


def place(
    truth: Table, path: Path, found: Table, size: Size | None = None, offset: int | None = None
) -> Placed:
    """Put the truth that was read from `path` where `found`, tracks or detections, has it.

    Args:
        size: the width and height of the video, if known.
        offset: what to add to the truth's frame numbers, in place of a fit.
    """
    fifths = path.suffix.lower() == ".xml" and "5thframe" in path.name.lower()
    episode = fifths or path.suffix.lower() == ".mat"
    drawn_on = _drawn_on(truth, path)
    if drawn_on is None or not len(truth):
        return Placed(_moved(truth, 1, offset or 0))
    found = found.ordered()
    scales = [(1.0, 1.0), *(np.divide(s, drawn_on) for s in ([size] if size else _SIZES))]
    options = [(step, np.tile(s, 2)) for step in ((5, 1) if fifths else (1,)) for s in scales]
    trials = [offset] if offset is not None else range(-40, 41, 20) if episode else [0]
    sample = _sample(truth, found, 1_000)
    fits = [
        max(_fit(_scaled(_moved(sample, step, trial), scale), found).mean() for trial in trials)
        for step, scale in options
    ]
    # Neighbouring sizes differ by a tenth or more, so a right one wins clearly.
    best = next(n for n, fit in enumerate(fits) if fit >= 0.95 * max(fits))
    sure = max(fits) >= _LEAST_FIT
    step, scale = options[best if sure else 1 if size else 0]

    truth, done = _moved(_scaled(truth, scale), step, offset or 0), []
    if (scale != 1).any():
        width, height = (scale[:2] * drawn_on).round().astype(int)
        done.append(f"scaled from {drawn_on[0]}x{drawn_on[1]} to {width}x{height}")
    if step > 1:
        done.append("scored on every fifth frame")
    if episode and sure and offset is None and (step > 1 or not fifths):
        truth, offsets = _follow_offsets(truth, found)
        if offsets.any():
            low, high = offsets.min(), offsets.max()
            done.append(f"moved by {low if low == high else f'{low} to {high}'} frames to fit")
    if not sure and len(found):
        done.append("hardly met by any box at any usual size or offset: is this its video?")
    return Placed(truth, f"{path.name} is {', '.join(done)}" if done else None)


def check_numbering(truth: Table, tracks: Table, paths: tuple[Path, Path], line: int) -> None:
    """Refuse two files of which one counts frames from 0 and the other from 1.

    Args:
        paths: of the truth and of the tracks.
        line: the first that has frame 0, in whichever file has one.
    """
    if not len(truth) or not len(tracks):
        return
    tracks = tracks.ordered()
    zero = bool(truth.frames.min() == 0), bool(tracks.frames[0] == 0)
    if all(zero):
        return
    shift = 1 if zero[0] else -1
    sample = _sample(truth, tracks, 5_000)
    as_is, shifted = (_fit(_moved(sample, 1, by), tracks) for by in (0, shift))
    met = (as_is > 0.3) & (shifted > 0.3)
    # With nobody on the first frame, only the boxes show it: they fit twice as well, shifted.
    misfit = [(1 - fit[met]).sum() for fit in (as_is, shifted)]
    clear = met.sum() >= 20 and misfit[1] + 1e-6 < misfit[0] / 2
    if zero[1] or clear or (zero[0] and shifted.sum() > as_is.sum()):
        early, late = paths if zero[0] else paths[::-1]
        where = f"{early}, line {line}: frames are" if any(zero) else f"{early}: frames seem to be"
        raise InputError(
            f"{where} counted from 0, but {late} counts from 1; "
            f"add 1 to them, or pass --offset {shift} (--offset 0 scores them as they are)"
        )


def _drawn_on(truth: Table, path: Path) -> Size | None:
    """The picture of a Music or BBT file, which is the least of theirs that its boxes fit."""
    if path.suffix.lower() == ".mat":
        return 1024, 576
    if path.suffix.lower() != ".xml":
        return None
    right = truth.boxes[:, 2].max(initial=0)
    return (624, 352) if right <= 630 else (854, 480) if right <= 870 else (1280, 720)


def _each(truth: Table, change: Callable[[Table], Table]) -> Table:
    unscored, distractors = (part and change(part) for part in (truth.unscored, truth.distractors))
    return replace(change(truth), unscored=unscored, distractors=distractors)


def _scaled(truth: Table, scale: np.ndarray) -> Table:
    return _each(truth, lambda part: replace(part, boxes=part.boxes * scale))


def _moved(truth: Table, step: int, offset: int) -> Table:
    def move(frames: np.ndarray) -> np.ndarray:
        return (frames - 1) * step + 1 + offset

    labelled = truth.annotated
    if step > 1 and labelled is None:
        labelled = np.arange(1, truth.frames.max() + 1)
    moved = _each(truth, lambda part: replace(part, frames=move(part.frames)))
    return replace(moved, annotated=None if labelled is None else move(labelled))


def _sample(truth: Table, found: Table, count: int) -> Table:
    """Rows from all over the part of the video that was tracked."""
    covered = truth.frames <= found.frames.max(initial=0)
    rows = np.flatnonzero(covered if covered.any() else ~covered)
    return Table.join([truth[rows[:: 1 + len(rows) // count]]])


def _fit(truth: Table, found: Table) -> np.ndarray:
    """Each true box's best overlap."""
    pairs, best = overlapping(truth, found, 0.1), np.zeros(len(truth))
    np.maximum.at(best, pairs.true, pairs.overlap)
    return best


def _follow_offsets(truth: Table, found: Table) -> tuple[Table, np.ndarray]:
    """Move each block of frames by its own offset, which changes only where that pays (Viterbi)."""
    sample = _sample(truth, found, 10_000)
    blocks, count = sample.frames // _BLOCK, sample.frames.max() // _BLOCK + 1
    fits = (_fit(_moved(sample, 1, offset), found) for offset in _OFFSETS)
    gains = np.column_stack([np.bincount(blocks, fit, count) for fit in fits])
    totals = np.zeros(gains.shape)
    running = -_CHANGE_COST * (_OFFSETS != 0)
    for block, gain in enumerate(gains):
        running = totals[block] = np.maximum(running, running.max() - _CHANGE_COST) + gain
    path = [int(running.argmax())]
    for total in totals[-2::-1]:
        stays = total[path[-1]] >= total.max() - _CHANGE_COST
        path.append(path[-1] if stays else int(total.argmax()))
    offsets = _OFFSETS[path[::-1]]
    if not offsets.any():
        return truth, offsets

    def move(frames: np.ndarray) -> np.ndarray:
        return frames + offsets[np.minimum(frames // _BLOCK, count - 1)]

    # Where the offset falls, the video lacks some labelled frames, and they are not scored.
    labelled = np.arange(1, truth.frames.max() + 1) if truth.annotated is None else truth.annotated
    reached = np.maximum.accumulate(np.append(0, move(labelled)))
    labelled = labelled[move(labelled) > reached[:-1]]
    truth = _each(truth, lambda part: part[np.isin(part.frames, labelled)])
    truth = _each(truth, lambda part: replace(part, frames=move(part.frames)))
    return replace(truth, annotated=move(labelled)), offsets
