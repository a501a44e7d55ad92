"""`renn` beside BoT-SORT with the same face model, on edited video: its time in `update`.

Both take each frame in turn, so that a busy moment slows them alike.
"""

import time
from collections import defaultdict

import cv2
import numpy as np
import torch

from benchmarks import scenes
from benchmarks.common import data_folder, print_table
from benchmarks.peers import peer
from mot_plugins import Tracker
from mot_plugins.core.table import Table
from mot_plugins.reid.sface import SFace

PEER = "botsort + sface"


def run(names: tuple[str, ...], seconds: dict[str, list[float]]) -> dict[str, object]:
    """Each tracker's scores. Its time for each frame is added to `seconds`."""
    scores = defaultdict(list)
    for scene in (scenes.faces(data_folder() / "faces" / name) for name in names):
        trackers = {PEER: peer("botsort", SFace(torch.device("cpu")))}
        trackers["renn"], tracks = Tracker(names=scene.names), defaultdict(list)
        for image, detections in scene.frames():
            for name, tracker in trackers.items():
                start = time.process_time()
                tracks[name].append(tracker.update(detections, image))
                seconds[name].append(time.process_time() - start)
        for name, tracker in trackers.items():
            scores[name].append(scene.score(Table.from_tracks(tracks[name]), tracker))
    return {name: scenes.CELL.format(**scenes.pooled(each)) for name, each in scores.items()}


def timing(seconds: dict[str, list[float]]) -> dict[str, str]:
    theirs, ours = (1000 * np.mean(seconds[name]) for name in (PEER, "renn"))
    return {"its ms": f"{theirs:.1f}", "our ms": f"{ours:.2f}", "ratio": f"{theirs / ours:.1f}"}


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    rows, everything = [], defaultdict(list)
    for title, names in scenes.FACE_SETS.items():
        seconds = defaultdict(list)
        rows.append({"videos": title} | run(names, seconds) | timing(seconds))
        for name, each in seconds.items():
            everything[name] += each
    rows.append({"videos": "all", PEER: "", "renn": ""} | timing(everything))
    print_table("Live IDF1, purity (finished ids), and ms a frame on one thread", rows)
