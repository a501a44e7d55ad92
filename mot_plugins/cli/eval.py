"""`mot-plugins eval`: tracks against ground truth."""

import argparse
import json
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mot_plugins.core.errors import InputError

if TYPE_CHECKING:
    from mot_plugins.core.table import Table
    from mot_plugins.evaluation.comparison import Comparison
    from mot_plugins.report.appearances import Video


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "eval",
        help="score tracks against ground truth",
        description="Reads MOTChallenge and OTB text, Music and BBT XML, and BBT's .mat tracks.",
    )
    add = parser.add_argument
    add("truth", type=Path, metavar="TRUTH")
    add("tracks", type=Path, metavar="TRACKS")
    add("--json", action="store_true", help="print one JSON object")
    add("--hota", action="store_true", help="add HOTA, which needs the hota extra")
    add(
        "--report",
        nargs="?",
        const="evaluation.html",
        type=Path,
        metavar="PAGE",
        help="show where the tracker went wrong (default: evaluation.html)",
    )
    add("--video", type=Path, help="the tracked video, to put its people and a player in the page")
    add("--offset", type=int, metavar="N", help="the truth's frame 1 is the tracks' frame 1 + N")
    add("--size", type=_size, metavar="WxH", help="the video's size, for Music and BBT truth")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from mot_plugins.evaluation.comparison import compare

    if args.video and not args.report:
        raise InputError("--video is for the page: add --report")
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report writes a page, so its name must end in .html: {args.report}")
    found = compare(
        args.truth, args.tracks, size=args.size, offset=args.offset, with_hota=args.hota
    )
    if found.note:
        print(found.note, file=sys.stderr)
    if args.json:
        print(json.dumps({key: None if math.isnan(v) else v for key, v in found.scores.items()}))
    else:
        figures = found.figures()
        width = max(map(len, figures))
        print("\n".join(f"{label:{width}} {value:>9}" for label, value in figures.items()))
    if args.report:
        _report(args, found)
        print(f"Wrote {args.report}", file=sys.stderr)
    return 0


def _report(args: argparse.Namespace, found: "Comparison") -> None:
    from mot_plugins.report.mistakes import describe
    from mot_plugins.report.page import write_report

    videos = [_watch(args.video, found.tracks)] if args.video else []
    times = videos[0].times if videos else None
    mistakes = describe(found.matching, found.figures(), found.single, times)
    args.report.parent.mkdir(parents=True, exist_ok=True)
    title = f"{args.tracks.name} against {args.truth.name}"
    write_report(args.report, title, videos, notice=found.note, evaluation=mistakes)


def _watch(path: Path, table: "Table") -> "Video":
    """Read the video for its times and for pictures of the people."""
    import numpy as np

    from mot_plugins.core.detections import Tracks
    from mot_plugins.pipeline.loop import Step
    from mot_plugins.report.appearances import Video
    from mot_plugins.store.people import People
    from mot_plugins.store.recording import Recorder
    from mot_plugins.video.reader import open_source

    rows_of, recorder, nobody = table.by_frame(), Recorder(), People(None)
    with open_source(path) as reader:
        for frame in reader:
            rows = rows_of(frame.number)
            zeros = np.zeros(len(rows), np.int64)
            tracks = Tracks(rows.boxes, rows.ids, zeros + 1.0, zeros, zeros)
            recorder.add(Step(frame.number, frame.time, frame.image, tracks, False, nobody))
    return Video.of(recorder.finish(), path.name, path if path.is_file() else None)


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([1-9]\d{0,4})[xX,]([1-9]\d{0,4})", text)):
        raise argparse.ArgumentTypeError(f"expected a size such as 1280x720, not {text!r}")
    return int(found[1]), int(found[2])
