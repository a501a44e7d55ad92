"""Other trackers on the person boxes of the edited videos, with our OSNet's embeddings.

    python -m venv boxmot && boxmot/bin/pip install 'boxmot==25.*'
    python -m benchmarks.people_peers boxmot/bin/python
    python -m benchmarks.people_peers boxmot/bin/python --speed

BoxMOT ships two sets of defaults for OccluBoost, and both are run: those of its class, and those
of the config file that its command line reads. Times are processor time on one thread.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.common import data_folder, print_table
from benchmarks.peers import TUNED, peer
from benchmarks.scenes import EDITED
from benchmarks.single import one_thread
from mot_plugins import Detections, Tracker
from mot_plugins.adapters.files import read_detections
from mot_plugins.core.boxes import iou
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import Scores, pool, score
from mot_plugins.evaluation.table import read_table
from mot_plugins.reid.osnet import OSNet
from mot_plugins.video.reader import open_source

DEFAULTS = ("class", "config")
THRESHOLDS = (0.4, 0.45, 0.5)  # cosine distances below which GTA merges; IDF1 peaks among these
CELL = "{idf1:.1f}, {purity:.3f} ({issued})"


class Video:
    """Embeds each detection once, for all the peers. It is their backend on the current frame."""

    def __init__(self, name: str) -> None:
        self.folder = data_folder() / "scenes" / name
        self.seconds = 0.0  # spent embedding
        self._seen: list[tuple[Detections, np.ndarray]] = []

    def frames(self) -> Iterator[tuple[np.ndarray, Detections]]:
        detections = read_detections(self.folder / "det" / "person.txt")
        with open_source(self.folder / "video.mp4", threads=False) as reader:
            for number, frame in enumerate(reader, 1):
                yield frame.image, detections[number]

    def embedded(self) -> Iterator[tuple[np.ndarray, Detections]]:
        osnet = OSNet(torch.device("cpu"))
        for image, detections in self.frames():
            start = time.process_time()
            vectors = osnet.describe(image, detections)
            self.seconds += time.process_time() - start
            self._seen.append((detections, vectors / np.linalg.norm(vectors, axis=1)[:, None]))
            yield image, detections

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        known, vectors = self._seen[-1]
        return vectors[iou(detections.boxes[:, None], known.boxes).argmax(axis=1)]

    def boxmot(
        self, python: str, defaults: str, thresholds: Sequence[float] = ()
    ) -> dict[str, np.ndarray]:
        """What `boxmot_peer.py` makes of the frames that were embedded."""
        found, vectors = zip(*self._seen, strict=True)
        rows = [np.column_stack([each.boxes, each.scores, each.classes]) for each in found]
        with tempfile.TemporaryDirectory() as folder:
            job = Path(folder, "job.npz")
            np.savez(
                job,
                video=str(self.folder / "video.mp4"),
                length=len(found),
                frames=np.repeat(np.arange(1, len(found) + 1), [len(each) for each in found]),
                detections=np.concatenate(rows, dtype=np.float32),
                embeddings=np.concatenate(vectors),
                defaults=defaults,
                thresholds=thresholds,
            )
            quiet = os.environ | {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
            script = Path(__file__).with_name("boxmot_peer.py")
            subprocess.run([python, "-I", script, job], check=True, env=quiet)
            with np.load(job) as result:
                return dict(result)


def run_peers(video: Video, python: str) -> dict[str, Table]:
    from ultralytics.utils import DEFAULT_CFG  # after `common` has set it offline

    default = Path(DEFAULT_CFG.tracker).stem
    tuned = TUNED | {"appearance_thresh": 0.85}
    trackers = {
        f"Ultralytics' default ({default})": peer(default),
        "BoT-SORT + OSNet, tuned": peer("botsort", video, **tuned),
    }
    tracks = defaultdict(list)
    for image, detections in video.embedded():
        for name, tracker in trackers.items():
            tracks[name].append(tracker.update(detections, image))
    tables = {name: Table.from_tracks(each) for name, each in tracks.items()}
    for defaults in DEFAULTS:
        results, name = video.boxmot(python, defaults, THRESHOLDS), f"OccluBoost ({defaults})"
        tables[name] = _table(results["live"])
        tables |= {f"{name} + GTA {each}": _table(results[f"gta {each}"]) for each in THRESHOLDS}
    return tables


def _table(rows: np.ndarray) -> Table:
    frames, ids = rows[:, :2].T.astype(np.int64)
    return Table(frames, ids, rows[:, 2:6], rows[:, 6])


def accuracy(names: Sequence[str], python: str) -> None:
    scores: dict[str, list[Scores]] = defaultdict(list)
    for video in map(Video, names):
        truth = read_table(video.folder / "gt" / "person.txt")
        for tracker, tracks in run_peers(video, python).items():
            scores[tracker].append(score(truth, tracks))
    pooled = {tracker: pool(parts) for tracker, parts in scores.items()}
    people = next(iter(pooled.values()))["people"]
    print_table(
        f"Pooled over {len(names)} videos, with {people} people",
        [{"tracker": k, "IDF1, purity (ids)": CELL.format(**v)} for k, v in pooled.items()],
    )
    best = max((name for name in pooled if "GTA" in name), key=lambda name: pooled[name]["idf1"])
    shown = [name for name in pooled if "GTA" not in name] + [best]
    print_table(
        "By video, with GTA at its best pooled threshold",
        [
            {"video": name} | {tracker: CELL.format(**scores[tracker][n]) for tracker in shown}
            for n, name in enumerate(names)
        ],
    )


def time_ours(video: Video) -> list[float]:
    seconds = []
    with Tracker("renn", names={0: "person"}) as tracker:
        for image, detections in video.frames():
            start = time.process_time()
            tracker.update(detections, image)
            seconds.append(time.process_time() - start)
    return seconds


def speed(names: Sequence[str], python: str) -> None:
    """BoxMOT embeds every detection that it is given, so each of its times includes them all."""
    totals: dict[str, dict[str, float]] = {}
    lengths = {}
    for name in names:
        video = Video(name)
        ours = time_ours(video)
        lengths[name] = sum(1 for _ in video.embedded())
        totals[name] = {"renn": sum(ours), "OSNet on every box": video.seconds}
        for defaults in DEFAULTS:
            seconds = video.boxmot(python, defaults)["seconds"].sum() + video.seconds
            totals[name][f"OccluBoost ({defaults}) + OSNet"] = seconds
    whole = {key: sum(row[key] for row in totals.values()) for key in totals[names[0]]}
    totals["all"], lengths["all"] = whole, sum(lengths.values())
    print_table(
        "Mean milliseconds a frame",
        [
            {"video": name} | {key: f"{1000 * row[key] / lengths[name]:.2f}" for key in row}
            for name, row in totals.items()
        ],
    )
    theirs = min(seconds for key, seconds in whole.items() if key.startswith("OccluBoost"))
    print(f"\nrenn is {theirs / whole['renn']:.1f} times as fast as the faster OccluBoost")


def main() -> None:
    parser = argparse.ArgumentParser(description="Other trackers on person boxes")
    parser.add_argument("python", help="a Python that has BoxMOT")
    parser.add_argument("--videos", nargs="+", default=EDITED, metavar="NAME")
    parser.add_argument("--speed", action="store_true", help="time renn against BoxMOT instead")
    args = parser.parse_args()
    one_thread()
    with threadpool_limits(1):
        (speed if args.speed else accuracy)(args.videos, args.python)


if __name__ == "__main__":
    main()
