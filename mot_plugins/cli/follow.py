"""`mot-plugins follow`: one object, from a box on the first frame."""

import argparse
import math
import re
import time
from contextlib import closing
from typing import Any

from mot_plugins.cli.running import Stop, add_output, add_source, new_folder, summarise
from mot_plugins.core.startup import quick_imports


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "follow",
        help="follow one object, with no detector",
        description="Writes tracks.txt (MOTChallenge, with no row while the object is lost) and "
        "annotated.mp4.",
    )
    add_source(parser)
    parser.add_argument(
        "--box",
        type=_box,
        required=True,
        metavar="x,y,w,h",
        help="the object on the first frame, in pixels from the top left",
    )
    parser.add_argument("--device", default="cpu", help="cpu, cuda or a GPU's number")
    parser.add_argument("--no-video", action="store_true", help="write no annotated video")
    add_output(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    with quick_imports():
        import numpy as np

        from mot_plugins.core.boxes import from_xywh
        from mot_plugins.core.detections import Tracks
        from mot_plugins.core.table import nameless
        from mot_plugins.odl.tracker import ObjectTracker
        from mot_plugins.report.outputs import Outputs
        from mot_plugins.video.ahead import ahead
        from mot_plugins.video.reader import open_source

    outputs = Outputs(args.out or new_folder(args.source), [args.source])
    tracker = ObjectTracker(device=args.device)
    one, lost, video = np.ones(1, np.int64), 0, not args.no_video
    started = time.perf_counter()
    with (
        open_source(args.source, sound=video) as reader,
        closing(ahead(reader)) as frames,
        Stop() as stop,
        outputs.journal(reader, nameless, video) as write,
    ):
        for frame in stop.watch(frames, "Following", reader.length):
            if frame.number == 1:
                tracker.init(frame.image, args.box)
                found, box = True, args.box
            else:
                found, box = tracker.update(frame.image)
            boxes, scores = from_xywh(np.array([box], float)), one * tracker.confidence
            write(frame, Tracks(boxes, one, scores, one - 1, -one) if found else Tracks.empty())
            lost += not found
    speed = frame.number / (time.perf_counter() - started)
    cause = stop.reason or reader.damage
    partial = cause and f"{cause}; they cover {frame.number:,} frames"
    outputs.mark_partial(partial)
    print(f"{frame.number:,} frames at {speed:,.0f} a second; the object was lost in {lost:,}")
    return summarise(outputs, partial, stop)


def _box(text: str) -> tuple[float, float, float, float]:
    try:
        x, y, width, height = map(float, re.split(r"[,\s]+", text.strip()))
        if math.isfinite(x + y + width + height) and min(width, height) > 0:
            return x, y, width, height
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected x,y,w,h with w and h above 0, not {text!r}")
