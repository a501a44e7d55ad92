"""ObjectTracker against OpenCV's CSRT, for overlap and speed, on one thread each.

    python -m venv csrt && csrt/bin/pip install opencv-contrib-python-headless
    python -m benchmarks.single --csrt csrt/bin/python

A frame on which we report the target lost scores 0; CSRT keeps its last box there. Times are the
processor time spent in `update`.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from benchmarks.common import data_folder, print_table
from mot_plugins import ObjectTracker
from mot_plugins.core.boxes import from_xywh, to_xywh
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import score_single
from mot_plugins.evaluation.table import read_table
from mot_plugins.video.reader import open_source


class Clip(NamedTuple):
    frames: np.ndarray
    truth: Table

    @classmethod
    def load(cls, name: str) -> "Clip":
        folder = data_folder() / "single" / name
        source = folder / "img" if (folder / "img").is_dir() else folder / "video.mp4"
        with open_source(source, threads=False) as reader:
            frames = np.stack([frame.image for frame in reader])
        return cls(frames, read_table(folder / "groundtruth_rect.txt"))

    def first(self, count: int) -> "Clip":
        return Clip(self.frames[:count], self.truth[self.truth.frames <= count])

    @property
    def box(self) -> np.ndarray:
        return to_xywh(self.truth.boxes[0])

    def score(self, boxes: np.ndarray) -> dict[str, float]:
        """Score a box (x, y, width, height) for each frame. NaN means lost."""
        ones = np.ones(len(boxes), int)
        tracks = Table(ones.cumsum(), ones, from_xywh(boxes), ones.astype(float))
        return score_single(self.truth, tracks[np.isfinite(boxes[:, 0])])


class Run(NamedTuple):
    scores: dict[str, float]
    seconds: np.ndarray


def names() -> list[str]:
    return sorted(folder.name for folder in (data_folder() / "single").iterdir())


def one_thread() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def follow(tracker: ObjectTracker, clip: Clip) -> Run:
    tracker.init(clip.frames[0], clip.box)
    boxes, seconds = [clip.box], []
    for frame in clip.frames[1:]:
        start = time.process_time()
        found, box = tracker.update(frame)
        seconds.append(time.process_time() - start)
        boxes.append(np.array(box) if found else np.full(4, np.nan))
    return Run(clip.score(np.array(boxes)), np.array(seconds))


def follow_csrt(python: str, clip: Clip) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        np.savez(job, frames=clip.frames, box=clip.box)
        subprocess.run([python, "-I", Path(__file__).with_name("csrt.py"), job], check=True)
        with np.load(job) as result:
            return Run(clip.score(result["boxes"].astype(float)), result["seconds"])


def mean(runs: list[Run], key: str) -> float:
    return float(np.mean([run.scores[key] for run in runs]))


def seconds(runs: list[Run]) -> np.ndarray:
    return np.concatenate([run.seconds for run in runs])


def summary(runs: list[Run]) -> dict[str, str]:
    return {
        "overlap": f"{mean(runs, 'vor'):.3f}",
        "success AUC": f"{mean(runs, 'auc'):.3f}",
        "within 20 px": f"{mean(runs, 'precision'):.3f}",
        "frames a second": f"{1 / seconds(runs).mean():.0f}",
        "99th percentile, ms": f"{1000 * np.percentile(seconds(runs), 99):.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="ObjectTracker against CSRT")
    parser.add_argument("--csrt", metavar="PYTHON", help="a Python that has opencv-contrib")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    one_thread()
    ours: list[Run] = []
    theirs: list[Run] = []
    rows = []
    for name in names():
        clip = Clip.load(name)
        runs = [follow(ObjectTracker(seed=seed, device=args.device), clip) for seed in args.seeds]
        ours += runs
        row = {"sequence": name, "ObjectTracker": f"{mean(runs, 'vor'):.2f}"}
        row["by seed"] = " ".join(f"{run.scores['vor']:.2f}" for run in runs)
        if args.csrt:
            theirs.append(follow_csrt(args.csrt, clip))
            row["CSRT"] = f"{theirs[-1].scores['vor']:.2f}"
        rows.append(row)
    print_table("Overlap", rows)
    both = {"ObjectTracker": ours, "CSRT": theirs}
    print_table("All sequences", [{"tracker": k} | summary(v) for k, v in both.items() if v])
    if theirs:
        print(
            f"\nObjectTracker is {seconds(theirs).mean() / seconds(ours).mean():.1f} times as fast"
        )


if __name__ == "__main__":
    main()
