"""`mot-plugins index`: a folder of videos in; one cast, one list and one report out."""

import argparse
import signal
import sys
from collections.abc import Iterable
from typing import Any

from mot_plugins.cli.options import add_choices, set_keys
from mot_plugins.cli.running import INCOMPLETE, census, counted, progress_bar
from mot_plugins.core.startup import quick_imports


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "index",
        help="track a folder of videos, with one id for each person in all of them",
        description="Writes appearances.csv and report.html in FILE.library. Run it again to "
        "resume, or to add new videos.",
    )
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="searched for videos at any depth")
    add("--memory", required=True, metavar="FILE", help="the memory file that holds the cast")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--workers", type=int, metavar="N", help="local processes (default: one for each core)")
    where("--ray", metavar="ADDRESS", help="run on a Ray cluster: HOST:PORT, or auto")
    found = parser.add_mutually_exclusive_group().add_argument
    found("--detector", default="face", metavar="face|WEIGHTS", help="YOLO weights (default: face)")
    found("--detections", metavar="FILE", help="replay a file beside each video, as in {stem}.txt")
    add("--tracker", default="renn", metavar="YAML", help="your own copy of renn.yaml")
    add("--reid", metavar="NAME", help="the re-ID backend; see `mot-plugins backends`")
    add("--device", default="cpu", help="cpu, cuda or a GPU's number (default: cpu)")
    add("--detect-every", type=int, default=1, metavar="N", help="detect on every Nth frame only")
    add_choices(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    with quick_imports():
        from mot_plugins.core.settings import choose
        from mot_plugins.library.indexing import index

    tracker = choose(args.tracker, set_keys(args))  # so that no key can pass for an option
    keys = "workers ray detector detections classes imgsz reid device detect_every"
    options = {key: value for key in keys.split() if (value := getattr(args, key)) is not None}
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # to stop the workers too
    try:
        summary = index(args.folder, args.memory, tracker=tracker, progress=_bar, **options)
    except KeyboardInterrupt:
        print("Finished videos are kept: the same command goes on from here.", file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
    people = census(summary.people, summary.objects)
    print(f"{counted(summary.videos, 'video')}, {summary.tracked:,} tracked now: {people}")
    if summary.report.exists():
        print(f"Wrote {summary.report.parent}: {summary.appearances.name}, {summary.report.name}")
    for state, videos in ("left out", summary.failed), ("indexed in part", summary.damaged):
        for path, reason in sorted(videos.items()):
            print(f"mot-plugins: {state}: {path}: {reason.replace(path, 'it')}", file=sys.stderr)
    return INCOMPLETE if summary.failed or summary.damaged else 0


def _bar(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    delay = (0 if label == "Tracking" else 1) if sys.stderr.isatty() else 60
    return progress_bar(items, label, total, unit=" videos", delay=delay, disable=not total)
