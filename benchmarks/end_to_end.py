"""Whole-program speed, by the clock, on two cores where the system lets us choose.

    python -m benchmarks.end_to_end             --help, and `track` against BoT-SORT on 720p faces
    python -m benchmarks.end_to_end --grid      each interface and BoT-SORT, by size, faces, streams
    python -m benchmarks.end_to_end --long 60   each interface over 60 minutes of video

Each run is a process of its own with its libraries' default threads, as a user's would be.
"""

import argparse
import contextlib
import io
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from benchmarks.common import data_folder, print_table
from mot_plugins.core.startup import spare_cores
from mot_plugins.video.reader import open_source
from mot_plugins.video.writer import Writer

INTERFACES = ("model.track", "mot_plugins.track", "command line")
# Height, faces, frames and streams.
GRID = [
    (360, 1, 150, 1),
    (360, 10, 150, 1),
    (720, 10, 150, 1),
    (1080, 10, 60, 1),
    (1080, 100, 60, 1),
    (2160, 10, 30, 1),
    (2160, 100, 30, 1),
    (360, 10, 60, 8),
]
RATE = 25
COMMAND = [sys.executable, "-m", "mot_plugins"]


def run(interface: str, video: Path, streams: int) -> None:
    """Track `streams` copies of a video at once, from loading the models to the last row."""
    if interface == "command line":
        from mot_plugins.cli.main import main

        words = ["track", str(video), "--no-video", "--out"]
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            if streams == 1:
                assert main([*words, folder]) == 0
            else:  # a command takes one source
                commands = ([*COMMAND, *words, f"{folder}/{n}"] for n in range(streams))
                list(ThreadPoolExecutor(streams).map(wall_time, commands))
    elif interface == "mot_plugins.track":
        from mot_plugins import track

        list(ThreadPoolExecutor(streams).map(lambda v: sum(1 for _ in track(v)), [video] * streams))
    else:
        run_in_ultralytics(video, streams, botsort=interface == "botsort")


def run_in_ultralytics(video: Path, streams: int, botsort: bool) -> None:
    import torch
    from ultralytics import YOLO

    import mot_plugins
    from benchmarks.peers import use_backend
    from mot_plugins.reid.registry import create

    mot_plugins.register()
    model = YOLO(mot_plugins.face_detector())
    if botsort:
        use_backend(model, create("sface", torch.device("cpu")))
    with open_source(video) as reader:
        size = max(640, next(iter(reader)).image.shape[1] // 2)  # as our own loop chooses
    with tempfile.TemporaryDirectory() as folder:
        listed = Path(folder, "cameras.streams")
        listed.write_text(f"{video}\n" * streams)
        results = model.track(
            str(listed if streams > 1 else video),
            tracker="botsort.yaml" if botsort else "renn.yaml",
            imgsz=math.ceil(size / 32) * 32,
            stream=True,
            stream_buffer=True,
            verbose=False,
        )
        assert sum(len(result) for result in results)


def child(interface: str, jobs: list[tuple[str, int]]) -> None:
    """Print the seconds that each job takes once the libraries are imported."""
    if interface == "command line":  # which would do this itself, before these imports
        spare_cores()
    import mot_plugins.outputs
    import mot_plugins.pipeline

    if interface in ("botsort", "model.track"):
        import torchvision  # noqa: F401 (Ultralytics imports it only on the first frame)

        import mot_plugins.plugin  # noqa: F401
    seconds = []
    for video, streams in jobs:
        start = time.perf_counter()
        run(interface, Path(video), streams)
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


def measure(interface: str, jobs: list[tuple[Path, int]]) -> tuple[list[float], float, list[float]]:
    """Seconds for each job and for the whole process, and its megabytes each second."""
    task = json.dumps([interface, [(str(video), streams) for video, streams in jobs]])
    command = [sys.executable, "-m", "benchmarks.end_to_end", "--child", task]
    start, memory = time.perf_counter(), []
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        while True:
            try:
                output = process.communicate(timeout=1)[0]
                break
            except subprocess.TimeoutExpired:
                memory.append(process.memory_info().rss / 1e6)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{interface} failed:\n{log.read()}")
    return json.loads(output.splitlines()[-1]), time.perf_counter() - start, memory


def wall_time(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def stage(path: Path, height: int, faces: int, frames: int) -> Path:
    """Photographed faces in rows, swaying. Synthetic, and fit only for timing."""
    width, columns = height * 16 // 9, math.ceil(math.sqrt(faces * 16 / 9))
    side = min(width // columns, height // math.ceil(faces / columns), 400)
    canvas = np.full((height, width, 3), 90, np.uint8)
    for index, album in enumerate(sorted((data_folder() / "people").iterdir())[:faces]):
        top, left = index // columns * side, index % columns * side
        photo = np.asarray(cv2.imread(str(min(album.iterdir()))))
        canvas[top : top + side, left : left + side] = cv2.resize(photo, (side, side))
    with Writer(path, rate=RATE) as writer:
        for number in range(frames):
            writer.write(np.roll(canvas, round(side / 10 * math.sin(number / 8)), axis=1))
    return path


def repeat(video: Path, path: Path, times: int) -> None:
    """Join copies of a video without encoding it again."""
    with av.open(str(video)) as source, av.open(str(path), "w") as target:
        clip = source.streams.video[0]
        stream = target.add_stream_from_template(clip)
        for lap in range(times):
            source.seek(0)
            for packet in source.demux(clip):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts += lap * (clip.duration or 0)
                    packet.dts += lap * (clip.duration or 0)
                    packet.stream = stream
                    target.mux(packet)


def headline(folder: Path) -> None:
    best = min(wall_time([*COMMAND, "--help"]) for _ in range(5))
    print_table("Start-up", [{"command": "mot-plugins --help", "seconds": f"{best:.2f}"}])
    video = data_folder() / "faces" / "cards" / "video.mp4"
    with open_source(video) as reader:
        length = (reader.length or 0) / reader.rate
    (theirs,), their_whole, _ = measure("botsort", [(video, 1)])
    (ours,), _, _ = measure("command line", [(video, 1)])
    command = [*COMMAND, "track", str(video), "--out", str(folder)]
    rows = [
        {
            "timed": name,
            "BoT-SORT, s": f"{peer:.1f}",
            "mot-plugins track, s": f"{seconds:.1f}",
            "times faster": f"{peer / seconds:.1f}",
            "times real time": f"{length / seconds:.1f}",
        }
        for name, peer, seconds in [
            ("from loading the models to tracks.txt", theirs, ours),
            (
                "the whole process, imports included",
                their_whole,
                wall_time([*command, "--no-video"]),
            ),
            ("the same, and only ours writing a video", their_whole, wall_time(command)),
        ]
    ]
    print_table(f"YuNet and SFace on `cards` (720p, {length:.0f} s)", rows)


def grid(folder: Path) -> None:
    jobs = [
        (stage(folder / f"{index}.mp4", height, faces, frames), streams)
        for index, (height, faces, frames, streams) in enumerate(GRID)
    ]
    rows: list[dict[str, object]] = [
        {"picture": f"{height}p", "faces": faces, "streams": streams, "frames": frames * streams}
        for height, faces, frames, streams in GRID
    ]
    for interface in ("botsort", *INTERFACES):
        seconds = measure(interface, [jobs[0], *jobs])[0][1:]  # the first warms the process up
        for row, (*_, frames, streams), spent in zip(rows, GRID, seconds, strict=True):
            row[interface] = f"{frames * streams / spent:.1f}"
    print_table("Frames a second, loading the models included (staged faces)", rows)


def long_run(folder: Path, minutes: int) -> None:
    video = folder / "long.mp4"
    repeat(stage(folder / "lap.mp4", 360, 3, 6 * RATE), video, 10 * minutes)
    rows = []
    for interface in INTERFACES:
        (seconds,), _, memory = measure(interface, [(video, 1)])
        tenths = [np.median(part) for part in np.array_split(memory, 10)]
        rows.append(
            {
                "interface": interface,
                "frames a second": f"{minutes * 60 * RATE / seconds:.0f}",
                "MB, second tenth": f"{tenths[1]:.0f}",
                "MB, last tenth": f"{tenths[-1]:.0f}",
                "MB, peak": f"{max(memory):.0f}",
            }
        )
    print_table(f"{minutes} minutes of 360p with three staged faces", rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--grid", action="store_true")
    parser.add_argument("--long", type=int, metavar="MINUTES")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return child(*args.child)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.pop(name, None)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        if args.long:
            long_run(Path(folder), args.long)
        else:
            (grid if args.grid else headline)(Path(folder))


if __name__ == "__main__":
    main()
