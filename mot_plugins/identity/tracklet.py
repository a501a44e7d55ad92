"""Tracklets: stretches of one track that show one object, and the embeddings sampled from them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from mot_plugins.reid.describer import Embeddings

HALF = 0.5  # the weight at which embeddings show half of what many would
BRIEF = 3  # frames for which one object may have two boxes
_MAX_SAMPLES = 16  # kept apart, for splitting; older ones are pooled


class Look(NamedTuple):
    """Embeddings of one cue, pooled by their quality."""

    total: np.ndarray  # the sum of the unit vectors, each times its squared quality
    mass: float  # the sum of those squares
    best: float  # and the largest

    @property
    def weight(self) -> float:
        """How many clear samples it is worth. Those of one tracklet largely repeat each other."""
        return math.sqrt(self.mass * self.best)

    @property
    def is_clear(self) -> bool:
        return self.best >= HALF


Looks = dict[str, Look]  # by cue


def looks_of(embeddings: Embeddings) -> Looks:
    return {cue: Look(q * q * vector, q * q, q * q) for cue, (vector, q) in embeddings.items()}


def pool(parts: Iterable[Mapping[str, Look]]) -> Looks:
    pooled: Looks = {}
    for part in parts:
        for cue, new in part.items():
            if old := pooled.get(cue):
                new = Look(old.total + new.total, old.mass + new.mass, max(old.best, new.best))
            pooled[cue] = new
    return pooled


class Doubt(IntEnum):
    """Why a track may have passed to someone else since its last sample."""

    NONE = 0
    BROKE = 1  # its pixels jumped, or it was lost or hidden
    FADED = 2  # there was a dissolve
    FADING = 3  # there is one now, so the sample may show two people


class Sample(NamedTuple):
    looks: Looks
    since: int  # the frame, after the sample before, on which the box changed most
    doubt: Doubt = Doubt.NONE


@dataclass(slots=True)
class Run:
    """Consecutive frames on which a tracklet bore one live id."""

    first: int
    last: int
    id: int
    credit: float = 0  # the sum of its scores' leads over `min_score`


@dataclass(eq=False)
class Tracklet:
    source: int  # marks its embeddings in the gallery
    id: int = 0  # who it is taken for now
    origin: int = 0  # the new id that it was given, if it matched nobody
    sure: bool = False  # the gallery learns from it
    mixed: bool = False  # its one sample was taken at a break, so may show two people
    settled: bool = False  # it was finished once, and has gone on since
    track: int = 0  # the linker's id
    touched: set[int] = field(default_factory=set)  # tracks that its box touched as they met
    classes: Counter[int] = field(default_factory=Counter)
    runs: list[Run] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    looks: Looks = field(default_factory=dict)  # of all its samples

    @property
    def kind(self) -> int:
        """The class that it was given most often."""
        return max(self.classes, key=self.classes.__getitem__)

    @property
    def frames(self) -> int:
        return sum(run.last - run.first + 1 for run in self.runs)

    @property
    def credit(self) -> float:
        return sum(run.credit for run in self.runs)

    def note(self, frame: int, lead: float) -> bool:
        """It is shown on this frame, under its present id. True if that begins a run."""
        begins = not self.runs or (self.runs[-1].last, self.runs[-1].id) != (frame - 1, self.id)
        if begins:
            self.runs.append(Run(frame, frame, self.id))
        self.runs[-1].last = frame
        self.runs[-1].credit += lead
        return begins

    def keep(self, samples: list[Sample]) -> None:
        if len(samples) > _MAX_SAMPLES:
            first, second, *rest = samples
            samples = [first._replace(looks=pool([first.looks, second.looks])), *rest]
        self.samples, self.looks = samples, pool(each.looks for each in samples)

    def split(self, frame: int, source: int) -> Self:
        """Hand the frames from this one on to a new tracklet, which has no samples yet."""
        later = type(self)(
            source, track=self.track, touched=self.touched, classes=self.classes.copy()
        )
        while self.runs and self.runs[-1].first >= frame:
            later.runs.insert(0, self.runs.pop())
        if self.runs and (run := self.runs[-1]).last >= frame:
            share = run.credit * (run.last - frame + 1) / (run.last - run.first + 1)
            later.runs.insert(0, Run(frame, run.last, run.id, share))
            run.last, run.credit = frame - 1, run.credit - share
        return later


def together(tracklets: list[Tracklet]) -> np.ndarray:
    """(N, N): which were seen together, and not just briefly as two boxes on one object."""
    spans = [(n, run.first, run.last) for n, each in enumerate(tracklets) for run in each.runs]
    owners, first, last = np.array(spans, np.int64).reshape(-1, 3).T
    one, other = np.nonzero((first[:, None] <= last) & (last[:, None] >= first))
    frames = np.minimum(last[one], last[other]) - np.maximum(first[one], first[other]) + 1
    shared = np.zeros((len(tracklets),) * 2, np.int64)
    np.add.at(shared, (owners[one], owners[other]), frames)
    np.fill_diagonal(shared, 0)
    for row, column in np.argwhere((shared > 0) & (shared <= BRIEF)).tolist():
        if tracklets[column].track in tracklets[row].touched:
            shared[row, column] = shared[column, row] = 0
    return shared > 0
