"""`renn` beside Ultralytics' trackers on edited video: the same detections and descriptors.

Every tracker takes each frame in turn, so that a busy moment slows them all alike.
Given folders of other videos, it scores `renn` alone on them, with their detections and
with YuNet's.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks import scenes
from benchmarks.common import data_folder, print_table
from benchmarks.peers import TUNED, WITH_REID, inner, peer
from mot_plugins import Detections, Tracker, Tracks, register_backend
from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.settings import ULTRALYTICS_TRACKERS
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import Scores
from mot_plugins.reid.sface import SFace

TIMED = "botsort + sface"


class Shared:
    """Does a frame's costly work once for all the peers. The first to ask, `TIMED`, pays for it."""

    method = "sparseOptFlow"
    stranger_distance = SFace.stranger_distance

    def __init__(self, backend: Any, camera: Any) -> None:
        self._backend, self._camera = backend, camera
        self.next_frame()

    def next_frame(self) -> None:
        self._vectors: dict[tuple[float, ...], np.ndarray] = {}
        self._warp: np.ndarray | None = None

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        keys = [tuple(box) for box in detections.boxes.astype(float).round(1).tolist()]
        if new := [row for row, key in enumerate(keys) if key not in self._vectors]:
            vectors = self._backend.describe(frame, detections[new])
            self._vectors.update(zip([keys[row] for row in new], vectors, strict=True))
        return np.array([self._vectors[key] for key in keys])

    def apply(self, frame: np.ndarray, boxes: Any) -> np.ndarray:
        if self._warp is None:
            self._warp = self._camera.apply(frame, boxes)
        return self._warp.copy()


def run(scene: scenes.Scene, seconds: dict[str, list[float]]) -> dict[str, Scores]:
    """Each tracker's scores. Its time for each frame is added to `seconds`."""
    backend = SFace(torch.device("cpu"))
    shared = Shared(backend, inner(peer("botsort")).gmc)
    trackers = {f"{name} + sface": peer(name, shared) for name in WITH_REID}
    trackers |= {name: peer(name) for name in ULTRALYTICS_TRACKERS}
    trackers["botsort + sface, tuned"] = peer("botsort", shared, **TUNED)
    for tracker in trackers.values():
        if getattr(getattr(inner(tracker), "gmc", None), "method", None) == shared.method:
            inner(tracker).gmc = shared
    register_backend("shared", shared)
    trackers["renn-paper"] = Tracker("renn-paper", reid="shared")
    trackers["renn"] = Tracker("renn", names=scene.names)

    tracks: dict[str, list[Tracks]] = defaultdict(list)
    for image, detections in scene.frames():
        shared.next_frame()
        for name, tracker in trackers.items():
            start = time.perf_counter()
            tracks[name].append(tracker.update(detections, image))
            seconds[name].append(time.perf_counter() - start)
    return {
        name: scene.score(Table.from_tracks(tracks[name]), each) for name, each in trackers.items()
    }


def alone(folders: list[Path]) -> None:
    find, rows, results = FaceDetector(), [], defaultdict(list)
    for folder in folders:
        given = scenes.faces(folder)
        found = replace(given, frames=lambda s=given: ((x, find(x)) for x, _ in s.frames()))
        for title, scene in ("replayed detections", given), ("YuNet", found):
            results[title].append(scene.compare({"": Tracker(names=scene.names)})[""])
    columns = {title: [*each, scenes.pooled(each)] for title, each in results.items()}
    for n, name in enumerate([*(folder.name for folder in folders), "all"]):
        cells = {title: scenes.CELL.format(**each[n]) for title, each in columns.items()}
        rows.append({"video": name, "people": columns["YuNet"][n]["people"]} | cells)
    print_table("IDF1, purity (ids after merges)", rows)


def beside_peers() -> None:
    results = {}
    seconds: dict[str, list[float]] = defaultdict(list)
    for title, names in scenes.FACE_SETS.items():
        runs = [run(scenes.faces(data_folder() / "faces" / name), seconds) for name in names]
        results[title] = {name: scenes.pooled([each[name] for each in runs]) for name in runs[0]}
    trackers = list(next(iter(results.values())))
    for title, cell in (
        ("IDF1 of live ids (ids issued, after merges)", "{idf1:.1f} ({final})"),
        ("MOTA, purity", "{mota:.1f}, {purity:.3f}"),
    ):
        rows = [
            {"tracker": name}
            | {key: cell.format(**scores[name]) for key, scores in results.items()}
            for name in trackers
        ]
        print_table(title, rows)
    ours = {title: scores["renn"] for title, scores in results.items()}
    ours["all"] = scenes.pooled(list(ours.values()))
    shares = {key: f"{100 * s['described'] / s['predicted']:.1f}%" for key, s in ours.items()}
    print_table("Detections that renn described", [shares])
    rows = [
        {
            "tracker": name,
            "mean ms": f"{1000 * np.mean(times):.2f}",
            "99th percentile ms": f"{1000 * np.percentile(times, 99):.1f}",
            "times faster": f"{np.mean(seconds[TIMED]) / np.mean(times):.1f}",
        }
        for name, times in seconds.items()
        if name in (TIMED, "renn")
    ]
    print_table("Time in update, one thread", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    folders = parser.parse_args().folders
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    alone(folders) if folders else beside_peers()
