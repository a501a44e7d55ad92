"""`mot-plugins benchmark`: every tracker on every video of a folder, beside the paper."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mot_plugins.cli.options import add_choices, comma_list, set_keys
from mot_plugins.core.errors import InputError, require

if TYPE_CHECKING:
    from mot_plugins.benchmark.results import Row
    from mot_plugins.benchmark.runs import Method, Runner
    from mot_plugins.benchmark.suite import Sequence


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "benchmark",
        help="run and score trackers on a folder of videos, such as Music or BBT",
        description="Detects once for each video. Run it again to resume, or to add trackers.",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="videos, with their ground truth")
    add("--truth", type=Path, metavar="DIR", help="where the ground truth is, if not in FOLDER")
    add("--tracker", type=comma_list, default=["renn"], metavar="NAME,...", help="(default: renn)")
    add(
        "--reid", type=comma_list, default=[], metavar="NAME,...", help="for trackers that take one"
    )
    found = parser.add_mutually_exclusive_group().add_argument
    found("--detector", default="face", metavar="face|WEIGHTS", help="(default: face)")
    found(
        "--detections",
        metavar="FILE",
        help="replay this file, relative to each video's folder; {name} is the video's stem",
    )
    add_choices(parser)
    add("--hota", action="store_true", help="add HOTA, which needs the hota extra")
    add("--device", default="cpu", help="cpu, cuda or a GPU's number (default: cpu)")
    add(
        "--out",
        type=Path,
        default=Path("runs", "benchmark"),
        metavar="DIR",
        help="for the results and the cache (default: runs/benchmark)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from mot_plugins.benchmark.suite import find_sequences

    sequences, unpaired = find_sequences(args.folder, args.truth)
    if not sequences:
        raise InputError(
            f"no video in {args.folder} has ground truth: expected NAME_gt.xml or NAME_gt.txt for "
            "a video NAME, or gt.txt or gt/gt.txt beside it; --truth names another folder"
        )
    for video in unpaired:
        print(f"Skipping {video}, which has no ground truth", file=sys.stderr)

    from mot_plugins.benchmark.results import as_markdown, complete, write_results
    from mot_plugins.benchmark.runs import Runner, combinations

    if args.hota:
        require("trackeval", "hota")
    methods = combinations(args.tracker, args.reid, set_keys(args))
    for method in methods:
        method.check(args.device)
    runner = Runner(args.out, args.detector, args.detections, args.device, args.classes, args.imgsz)
    runner.check()
    rows: list[Row] = []
    failed = 0
    try:
        for sequence in sequences:
            try:
                rows.extend(_measure(runner, sequence, methods, args.hota))
            except InputError as error:
                print(f"mot-plugins: {sequence.name} is left out: {error}", file=sys.stderr)
                failed += 1
    except KeyboardInterrupt:
        print(f"Finished runs are kept in {args.out}: run this again to resume", file=sys.stderr)
        raise
    if rows:
        table = complete(rows)
        print(as_markdown(table))
        print(f"Wrote {args.out}: {', '.join(write_results(args.out, table))}")
    return 1 if failed else 0


def _measure(
    runner: "Runner", sequence: "Sequence", methods: list["Method"], with_hota: bool
) -> Iterator["Row"]:
    from mot_plugins.benchmark.results import measured
    from mot_plugins.evaluation.alignment import place
    from mot_plugins.evaluation.hota import hota
    from mot_plugins.evaluation.matching import match
    from mot_plugins.evaluation.metrics import summarise
    from mot_plugins.evaluation.table import read_table

    truth = read_table(sequence.truth)
    detected = runner.detect(sequence)
    placed = place(truth, sequence.truth, detected.table(), detected.size)
    caveats = [note for note in (placed.note, detected.damage) if note]
    truth = placed.truth[placed.truth.frames <= len(detected.frames)]
    if len(truth) < len(placed.truth):
        caveats.append(
            f"{sequence.video.name} ends at frame {len(detected.frames):,}, so only "
            f"{len(truth):,} of its {len(placed.truth):,} true boxes are scored"
        )
    classes = detected.classes()
    for method in methods:
        tracks, file = runner.track(sequence, detected, method)
        matching = match(truth, tracks)
        scores = summarise(matching) | (hota(matching) if with_hota else {})
        yield measured(sequence.name, str(method), classes, scores, file, caveats)
