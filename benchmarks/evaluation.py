"""Does all of Music and BBT load and score, and what does scoring cost?

python -m benchmarks.evaluation
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import motmetrics
import numpy as np

from benchmarks.common import data_folder, print_table
from mot_plugins import Tracker
from mot_plugins.adapters.files import read_detections
from mot_plugins.core.boxes import iou, sizes
from mot_plugins.core.table import Table
from mot_plugins.evaluation.comparison import compare
from mot_plugins.evaluation.metrics import score, visits
from mot_plugins.evaluation.table import read_table, write_table


def main() -> None:
    data = data_folder()
    longest = against_themselves(data)
    cost(longest)
    two_annotations(data / "bbt")
    headhunter(data / "music")


def against_themselves(data: Path) -> Path:
    """Gives the file with the most boxes."""
    rows, boxes = [], {}
    for pattern in ("music/*.xml", "bbt/xml/*.xml", "bbt/facetracks/*.mat"):
        found = {path: compare(path, path).scores for path in sorted(data.glob(pattern))}
        boxes |= {path: scores["boxes"] for path, scores in found.items()}
        row = {"files": pattern, "count": len(found), "boxes": f"{sum(map(boxes.get, found)):,}"}
        for key in ("mota", "motp", "idf1"):
            row[f"lowest {key.upper()}"] = f"{min(scores[key] for scores in found.values()):.1f}"
        rows.append(row)
    print_table("Published ground truth against itself", rows)
    return max(boxes, key=lambda path: boxes[path])


def cost(path: Path) -> None:
    truth = read_table(path)
    tracks = flawed(truth)
    with tempfile.TemporaryDirectory() as scratch:
        files = {n: (Path(scratch, f"gt{n}.txt"), Path(scratch, f"tracks{n}.txt")) for n in (1, 10)}
        for times, pair in files.items():
            for file, table in zip(pair, (truth, tracks), strict=True):
                write_table(file, repeated(table, times, int(truth.frames.max())))
        command = [sys.executable, "-m", "mot_plugins", "eval", str(path), str(files[1][1])]
        runs: dict[str, Callable[[], object]] = {
            "`mot-plugins eval`, from start to exit": partial(
                subprocess.run, command, check=True, capture_output=True
            ),
            "`score`": partial(score, truth, tracks),
            "motmetrics, fed every frame": partial(plain, truth, tracks),
        }
        print_table(
            f"{path.name}, {len(truth):,} boxes, against flawed tracks",
            [{"what": what, "seconds": f"{seconds(run):.2f}"} for what, run in runs.items()],
        )
        spent = {n: min(seconds(partial(compare, *files[n])) for _ in range(2)) for n in files}
        held = {n: megabytes(partial(compare, *files[n])) for n in files}
    rows = [{"size": f"{n}x", "seconds": f"{spent[n]:.2f}", "MB": f"{held[n]:.0f}"} for n in files]
    ratios = {"seconds": f"{spent[10] / spent[1]:.1f}", "MB": f"{held[10] / held[1]:.1f}"}
    print_table(
        "Reading and scoring, with new people in each copy", [*rows, {"size": "ratio"} | ratios]
    )


def two_annotations(bbt: Path) -> None:
    """Two groups labelled their own copies of the episodes, which tests the fit of offsets."""
    rows = []
    for tracks in sorted(bbt.glob("facetracks/*.mat")):
        episode = tracks.name.partition(".")[0]
        truth = bbt / "xml" / f"bbt01{episode[-2:]}_5thFrame_gt.xml"
        row = {"episode": episode}
        for label, offset in (("offset 0", 0), ("fitted", None)):
            found = compare(truth, tracks, offset=offset).scores
            row[f"boxes matched, {label}"] = f"{found['matched'] / found['boxes']:.0%}"
            row[f"purity, {label}"] = f"{found['purity']:.3f}"
        rows.append(row)
    print_table("BBT: Zhang et al.'s XML against Bäuml et al.'s tracks", rows)


def headhunter(music: Path) -> None:
    detections = read_detections(music / "tara" / "res_Tara_HeadHunter.mat")
    tracker, blank = Tracker("bytetrack"), np.zeros((720, 1280, 3), np.uint8)
    tracks = (tracker.update(detections[n], blank) for n in range(1, max(detections) + 1))
    found = score(read_table(music / "Tara_gt.xml"), Table.from_tracks(tracks))
    row = {key: round(found[key], 1) for key in ("mota", "motp", "ids", "ids_paper")}
    print_table("T-ara: the published HeadHunter detections, linked by ByteTrack", [row])


def flawed(truth: Table) -> Table:
    """As a short-term tracker gives it: loose boxes, some missed, and a new id at each return."""
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.05, truth.boxes.shape) * np.tile(sizes(truth.boxes), 2)
    tracks = Table(truth.frames, visits(truth) + 1, truth.boxes + noise, truth.scores)
    return tracks[rng.random(len(truth)) > 0.05]


def repeated(table: Table, times: int, length: int) -> Table:
    step = table.ids.max()
    return Table.join(
        [
            replace(table, frames=table.frames + n * length, ids=table.ids + n * step)
            for n in range(times)
        ]
    )


def plain(truth: Table, tracks: Table) -> None:
    truth, tracks, accumulator = truth.ordered(), tracks.ordered(), motmetrics.MOTAccumulator()
    for frame in np.union1d(truth.frames, tracks.frames).tolist():
        true, given = (
            t[slice(*t.frames.searchsorted([frame, frame + 1]))] for t in (truth, tracks)
        )
        overlap = iou(true.boxes[:, None], given.boxes)
        accumulator.update(true.ids, given.ids, np.where(overlap < 0.5, np.nan, 1 - overlap), frame)
    names = ["mota", "motp", "idf1", "num_fragmentations"]
    motmetrics.metrics.create().compute(accumulator, metrics=names)


def seconds(run: Callable[[], object]) -> float:
    """Processor time, children's included, which other work on the machine hardly moves."""
    start = sum(os.times()[:4])
    run()
    return sum(os.times()[:4]) - start


def megabytes(run: Callable[[], object]) -> float:
    """The peak of what Python and NumPy allocate."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    main()
