"""`mot-plugins track`: a video in; tracks, an annotated video and a report out."""

import argparse
import os
import time
from contextlib import closing
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from mot_plugins.cli.options import add_choices, set_keys
from mot_plugins.cli.running import (
    Stop,
    add_output,
    add_source,
    census,
    counted,
    new_folder,
    summarise,
)
from mot_plugins.core.classes import count_objects
from mot_plugins.core.startup import quick_imports, spare_cores

if TYPE_CHECKING:
    from mot_plugins.pipeline.loop import Pipeline
    from mot_plugins.report.outputs import Outputs
    from mot_plugins.store.people import People
    from mot_plugins.store.recording import Recorder, Recording


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "track",
        help="track everyone in a video",
        description="Writes tracks.txt (MOTChallenge), ids.csv, annotated.mp4, report.html and "
        "appearances.csv.",
    )
    add_source(parser)
    add = parser.add_argument
    found = parser.add_mutually_exclusive_group().add_argument
    found("--detector", metavar="face|WEIGHTS", help="YOLO weights (default: face)")
    found("--detections", metavar="FILE", help="replay a MOTChallenge or HeadHunter file instead")
    add(
        "--tracker",
        default="renn",
        metavar="renn|odl|YAML",
        help="also renn-paper, or one of Ultralytics' trackers by name (default: renn)",
    )
    add("--reid", metavar="NAME", help="the re-ID backend; see `mot-plugins backends`")
    add("--memory", metavar="FILE", help="load identities from this file, and save them to it")
    add("--device", default="cpu", help="cpu, cuda or a GPU's number (default: cpu)")
    add("--detect-every", type=int, default=1, metavar="N", help="detect on every Nth frame only")
    add_choices(parser)
    add("--live-ids", action="store_true", help="keep ids as first given; list merges separately")
    add("--no-video", action="store_true", help="write no annotated video, which is faster")
    add_output(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    settings = set_keys(args)
    settings |= {key: value for key in ("reid", "memory") if (value := getattr(args, key))}
    if args.detector in (None, "face") and settings.get("reid") in (None, "auto", "sface", "osnet"):
        spare_cores()
    with quick_imports():
        from mot_plugins.core.settings import choose
        from mot_plugins.pipeline.loop import Pipeline
        from mot_plugins.report.outputs import Outputs

    tracker = choose(args.tracker, settings)  # so that no key can pass for an option
    memory = getattr(tracker, "memory", None)
    inputs = (args.source, args.detections, args.detector, args.tracker, memory)
    outputs = Outputs(args.out or new_folder(args.source), inputs)
    pipeline = Pipeline(
        args.source,
        detector=args.detector or "face",
        detections=args.detections,
        classes=args.classes,
        imgsz=args.imgsz,
        tracker=tracker,
        device=args.device,
        detect_every=args.detect_every,
        sound=not args.no_video and not os.path.isfile(args.source),  # noqa: PTH113
    )
    reader, people = pipeline.reader, pipeline.tracker.people
    title = reader.path.absolute().name if reader.path else reader.name
    started, before = time.perf_counter(), set(people.merges)
    with Stop() as stop:
        recorder, failure = _track(pipeline, outputs, stop, reader.live and not args.no_video)
        speed = len(recorder) / (time.perf_counter() - started)
        cause = "an error stopped the run" if failure else stop.reason or reader.damage
        partial = cause and f"{cause}; they cover {len(recorder):,} frames"
        outputs.mark_partial(partial)
        recording = _settle(recorder, people, outputs, args.live_ids or reader.live)
        outputs.save_report(title, recording, people.name, not args.no_video, partial)
        redraw = not reader.live and not args.no_video
        if redraw and (drawn := _annotate(args.source, recording, people, outputs, stop)):
            partial = f"{partial + '; ' if partial else ''}the video stops at frame {drawn:,}"
            outputs.mark_partial(partial)
    merges = len(people.merges.keys() - before)
    ids = sorted(set(recording.table.ids.tolist()))
    names = sorted({name for identity in ids if (name := people.name(identity))})
    objects = count_objects(recording.class_names().values())
    print(
        f"{counted(len(recording.times), 'frame')} at {speed:,.0f} a second: "
        f"{census(len(ids) - sum(objects.values()), objects)}, {counted(merges, 'merge')}, "
        f"{counted(len(recording.cuts), 'cut')}" + (f"\nNamed: {', '.join(names)}" if names else "")
    )
    status = summarise(outputs, partial, stop)
    if failure:
        raise failure
    return status


def _track(
    pipeline: "Pipeline", outputs: "Outputs", stop: Stop, video: bool
) -> tuple["Recorder", Exception | None]:
    """Run to the end or to a signal. An error is returned if it leaves frames worth keeping."""
    from mot_plugins.store.recording import Recorder

    recorder, failure = Recorder(), None
    reader, people = pipeline.reader, pipeline.tracker.people
    with pipeline, outputs.journal(reader, people.name, video, pipeline.names) as write:
        try:
            for step in stop.watch(pipeline, "Tracking", reader.length):
                write(step, step.tracks)
                recorder.add(step)
            pipeline.close()  # here, so that failing to save the memory costs no tracks
        except Exception as error:
            if not len(recorder):
                raise
            failure = error
    return recorder, failure


def _settle(
    recorder: "Recorder", people: "People", outputs: "Outputs", live_ids: bool
) -> "Recording":
    """Write the finished ids over the live ones, or else list the merges beside those."""
    recording = recorder.finish(None if live_ids else people.resolve)
    if not live_ids:
        outputs.save_tracks(recording.table)
    given = set(recording.table.ids.tolist())
    merges = {young: old for young, old in people.merges.items() if young in given}
    outputs.save_merges(merges if live_ids else None)
    return recording


def _annotate(
    source: str, recording: "Recording", people: "People", outputs: "Outputs", stop: Stop
) -> int | None:
    """Read the source again, now that the ids are finished. Gives the last frame if cut short."""
    from mot_plugins.video.ahead import ahead
    from mot_plugins.video.reader import open_source

    total = len(recording.times)
    label = "Drawing (Ctrl-C to cut short)" if stop.reason else "Drawing"
    with open_source(source, sound=True) as reader, closing(ahead(reader)) as frames:
        # Asking for one frame too many reads the sound that follows the last.
        watched = stop.watch(takewhile(lambda f: f.number <= total, frames), label, total)
        drawn = outputs.save_video(reader, watched, recording, people.name)
    return drawn if drawn < total else None
