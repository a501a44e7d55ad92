"""What a tracker's sampling gave on each labelled video, kept so that identity can be replayed.

Linking and sampling know nothing of identity, so a replay gives the ids of a real run.
Tapes hold embeddings. They are kept in runs/tapes: delete it after a change to either step.
"""

import pickle
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from joblib import Parallel
from threadpoolctl import threadpool_limits

from benchmarks import scenes
from benchmarks.common import data_folder
from mot_plugins import People, Tracker, Tracks
from mot_plugins.core.files import replace_file
from mot_plugins.core.settings import load
from mot_plugins.core.table import Table
from mot_plugins.evaluation.matching import overlapping
from mot_plugins.evaluation.metrics import Scores, pool, score
from mot_plugins.identity.live import Labeller
from mot_plugins.identity.score import Parameters
from mot_plugins.identity.tracklet import Sample
from mot_plugins.reid.describer import Cue

FOLDER = Path("runs", "tapes")
FIXED = ("queue", "hall-1", "hall-2", "terrace-1", "terrace-2")
CROWDS = ("PETS09-S2L1", "TUD-Campus", "TUD-Stadtmitte", "ETH-Sunnyday")
REAL = [(video, kind) for kind in ("person", "face") for video in scenes.EDITED]
REAL += [(video, "person") for video in FIXED + CROWDS]
IDS = ("live", "merged", "finished")
SETTINGS = load("renn")

Step = tuple[int, Tracks, dict[int, Sample]] | None  # None is a cut


@dataclass(frozen=True)
class Tape:
    scene: scenes.Scene
    cues: list[Cue]
    steps: list[Step]

    @cached_property
    def tracks(self) -> Table:
        """The linker's."""
        frames, tracks, _ = zip(*filter(None, self.steps), strict=True)
        return Table.from_tracks(tracks, frames)

    @cached_property
    def labels(self) -> np.ndarray:
        """The true person of each row of `tracks`, or 0."""
        pairs, labels = overlapping(self.scene.truth, self.tracks), np.zeros(len(self.tracks), int)
        order = np.argsort(pairs.overlap)
        labels[pairs.given[order]] = self.scene.truth.ids[pairs.true[order]]
        return labels

    def keeping(self, roles: Collection[str]) -> "Tape":
        """With some cues only."""
        names, steps = {cue.name for cue in self.cues if cue.role in roles}, []
        for step in self.steps:
            if step:
                kept = {
                    row: each._replace(looks={c: x for c, x in each.looks.items() if c in names})
                    for row, each in step[2].items()
                }
                step = *step[:2], {row: each for row, each in kept.items() if each.looks}
            steps.append(step)
        return replace(self, steps=steps)

    def people(self, parameters: Parameters) -> People:
        """With nobody known."""
        people = People()
        people.store.contents.gallery.parameters = parameters
        for cue in self.cues:
            people.store.contents.gallery.add_cue(cue)
        return people

    def play(self, parameters: Parameters) -> tuple[People, Labeller, list[int]]:
        """Up to finishing. The last is the live id of each row of `tracks`."""
        people, ids = self.people(parameters), []
        limits = SETTINGS.min_score, SETTINGS.min_separation
        labeller = Labeller(people.store.contents.gallery, people.timeline, {}, *limits)
        for step in self.steps:
            if step:
                ids += labeller.update(*step)
            else:
                labeller.end_shot()
        return people, labeller, ids

    def replay(self, parameters: Parameters, wanted: Collection[str] = IDS) -> dict[str, Scores]:
        """The scores of the live ids, of those after live merges, and of the finished ones."""
        people, labeller, ids = self.play(parameters)
        live, scores = replace(self.tracks, ids=np.array(ids)), {}
        if "live" in wanted:
            scores["live"] = score(self.scene.truth, live) | {"listed": len(set(ids))}
        if "merged" in wanted:
            scores["merged"] = self.scene.score_finished(live, lambda id, _: people.resolve(id))
        if "finished" in wanted:
            labeller.finish()
            scores["finished"] = self.scene.score_finished(live, people.resolve)
        rows = sum(person.descriptors for person in people)
        return {key: each | {"rows": rows} for key, each in scores.items()}


def workers() -> Parallel:
    """A process for each core, of one thread each: with more, they mostly wait for each other."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    return Parallel(-1, "multiprocessing", batch_size=1)


def pooled(parts: Collection[Scores]) -> Scores:
    return pool(parts) | {key: sum(part[key] for part in parts) for key in ("listed", "rows")}


def place(video: str) -> str:
    """What is left out of fitting as one: both kinds of box, and both cameras of a pair."""
    return video.partition("-")[0]


@cache
def tape(video: str, kind: str) -> Tape:
    return Tape(_scene(video, kind), *pickle.loads(record(video, kind).read_bytes()))


def record(video: str, kind: str) -> Path:
    """The tape's file, which is made if need be."""
    path, steps = FOLDER / f"{video}.{kind}.pickle", []

    def note(_: Labeller, *step: Tracks) -> list[int]:
        steps.append(step)
        return step[1].ids.tolist()

    if not path.exists():
        scene = _scene(video, kind)
        with patch.multiple(Labeller, update=note, end_shot=lambda _: steps.append(None)):
            tracker = Tracker(names=scene.names)
            for image, detections in scene.frames():
                tracker.update(detections, image)
        cues = tracker.people.store.contents.gallery.cues
        FOLDER.mkdir(parents=True, exist_ok=True)
        replace_file(path, pickle.dumps(([Cue(name, x.role) for name, x in cues.items()], steps)))
    return path


def _scene(video: str, kind: str) -> scenes.Scene:
    data = data_folder()
    if video.startswith("world-"):
        return scenes.open_world(data / "people", seed=int(video.removeprefix("world-")))
    if video.startswith("restaged-"):
        return scenes.faces(data / "faces" / video)
    if video in CROWDS:
        return scenes.crowd(data / "crowd" / video)
    return scenes.labelled(data / "scenes" / video, kind)
