"""The `odl` tracker beside Ultralytics' six, on the pedestrians of MOTChallenge.

python -m benchmarks.crowd                accuracy, and time per frame on one thread
python -m benchmarks.crowd --end-to-end   detecting every third frame behind YOLO26n
"""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count, islice
from typing import Any

import cv2
import numpy as np
import torch

import mot_plugins
from benchmarks.common import data_folder, print_table
from benchmarks.scenes import pedestrians
from mot_plugins import Tracker, Tracks
from mot_plugins.adapters.files import read_detections
from mot_plugins.core.settings import ULTRALYTICS_TRACKERS
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import pool, score
from mot_plugins.integrations.yolo import BuiltinLinker

MOT15 = ("PETS09-S2L1", "TUD-Campus", "TUD-Stadtmitte")
FASTER_RCNN = "det_frcnn_sort.txt"
DEFAULT = "tracktrack"
# Each tracker, and on which frames it is given detections.
RUNS = [*((name, 1) for name in ULTRALYTICS_TRACKERS), ("odl", 1), ("odl", 3)]


def compare(title: str, sequences: Sequence[str], file: str) -> None:
    """The trackers take each frame in turn, so that all meet the same load on the machine."""
    scores: dict[tuple[str, int], list[Any]] = {run: [] for run in RUNS}
    seconds: dict[tuple[str, int], list[float]] = {run: [] for run in RUNS}
    for sequence in sequences:
        folder = data_folder() / "crowd" / sequence
        scene, detections = pedestrians(folder), read_detections(folder / "det" / file)
        # The peers run bare, so that they do not pay for our input checks and cut detection.
        trackers = [
            Tracker(name)
            if name == "odl"
            else BuiltinLinker({"tracker_type": name}, torch.device("cpu"))
            for name, _ in RUNS
        ]
        results: dict[tuple[str, int], list[Tracks]] = {run: [] for run in RUNS}
        for index, (image, _) in enumerate(scene.frames()):
            for run, tracker in zip(RUNS, trackers, strict=True):
                start = time.process_time()
                tracks = tracker.update(None if index % run[1] else detections[index + 1], image)
                seconds[run].append(time.process_time() - start)
                results[run].append(tracks)
        for run in RUNS:
            scores[run].append(score(scene.truth, Table.from_tracks(results[run])))
    rows = []
    for name, every in RUNS:
        total, times = pool(scores[name, every]), 1000 * np.array(seconds[name, every])
        rows.append(
            {
                "tracker": f"{name} (default)" if name == DEFAULT else name,
                "detect every": every,
                "MOTA": f"{total['mota']:.1f}",
                "IDF1": f"{total['idf1']:.1f}",
                "switches": total["ids"],
                "ids / people": f"{total['issued']} / {total['people']}",
                "ms a frame": f"{times.mean():.2f}",
                "99th percentile": f"{np.percentile(times, 99):.1f}",
            }
        )
    print_table(title, rows)


def end_to_end(frames: int = 150, rounds: int = 2) -> None:
    """The network is untrained and finds nothing, so real detections replace its answers."""
    from ultralytics import YOLO

    folder = data_folder() / "crowd" / MOT15[0]
    video, detections = str(folder / "video.mp4"), read_detections(folder / "det" / FASTER_RCNN)

    def timed(loop: Callable[[Any], Iterable[Any]], every: int) -> tuple[float, float]:
        model, numbers = YOLO("yolo26n.yaml"), count(1, every)
        model.predict(np.zeros((576, 768, 3), np.uint8), verbose=False)

        def plant(predictor: Any) -> None:
            found = detections[next(numbers)]
            rows = np.column_stack([found.boxes, found.scores, found.classes])
            predictor.results[0].update(boxes=torch.tensor(rows, dtype=torch.float32))

        model.add_callback("on_predict_postprocess_end", plant)
        clock, processor = time.perf_counter(), time.process_time()
        assert sum(len(tracks) for tracks in islice(loop(model), frames)) > frames
        return time.perf_counter() - clock, time.process_time() - processor

    def theirs(model: Any) -> Iterable[Any]:
        return model.track(video, tracker=f"{DEFAULT}.yaml", stream=True, verbose=False)

    def ours(every: int, model: Any) -> Iterable[Tracks]:
        steps = mot_plugins.track(video, detector=model, tracker="odl", detect_every=every)
        return (step.tracks for step in steps)

    loops = {
        f"`model.track`, {DEFAULT}": (theirs, 1),
        "`mot_plugins.track`, odl": (partial(ours, 1), 1),
        "the same with `detect_every=3`": (partial(ours, 3), 3),
    }
    times = np.min([[timed(*loop) for loop in loops.values()] for _ in range(rounds)], axis=0)
    rows = [
        {
            "loop": name,
            "frames a second": f"{frames / clock:.1f}",
            "times faster": f"{times[0, 0] / clock:.2f}",
            "times less processor time": f"{times[0, 1] / processor:.2f}",
        }
        for name, (clock, processor) in zip(loops, times, strict=True)
    ]
    print_table(f"{frames} frames of {MOT15[0]} behind YOLO26n, best of {rounds}", rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--end-to-end", action="store_true")
    args = parser.parse_args()
    if args.end_to_end:
        return end_to_end()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    compare("PETS09-S2L1 and the two TUD videos, pooled; Faster R-CNN", MOT15, FASTER_RCNN)
    compare("MOT16-09 (1080p); its own DPM detections", ["MOT16-09"], "det.txt")


if __name__ == "__main__":
    main()
