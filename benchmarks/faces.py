"""`renn` beside BoT-SORT with the same face model, on edited video: its time in `update`.

Both take each frame in turn, so that a busy moment slows them alike.
"""

import time
from collections import defaultdict
from itertools import islice

import cv2
import numpy as np
import torch

from benchmarks import scenes
from benchmarks.common import data_folder, print_table
from benchmarks.peers import peer
from mot_plugins import Tracker
from mot_plugins.reid.sface import SFace

PEER = "botsort + sface"
FRAMES = 1200  # of each video at most


def run(name: str, seconds: dict[str, list[float]]) -> None:
    """Add each tracker's time for each frame to `seconds`."""
    scene = scenes.faces(data_folder() / "faces" / name)
    trackers = {
        PEER: peer("botsort", SFace(torch.device("cpu"))),
        "renn": Tracker(names=scene.names),
    }
    for image, detections in islice(scene.frames(), FRAMES):
        for key, tracker in trackers.items():
            start = time.process_time()
            tracker.update(detections, image)
            seconds[key].append(time.process_time() - start)


def timing(seconds: dict[str, list[float]]) -> dict[str, str]:
    theirs, ours = (1000 * np.mean(seconds[name]) for name in (PEER, "renn"))
    return {"its ms": f"{theirs:.1f}", "our ms": f"{ours:.2f}", "ratio": f"{theirs / ours:.1f}"}


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    rows, everything = [], defaultdict(list)
    for title, names in scenes.FACE_SETS.items():
        seconds = defaultdict(list)
        for name in names:
            run(name, seconds)
        rows.append({"videos": title} | timing(seconds))
        for name, each in seconds.items():
            everything[name] += each
    rows.append({"videos": "all"} | timing(everything))
    print_table("Processor time in update, on one thread", rows)
