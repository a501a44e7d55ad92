"""`mot-plugins demo`: `renn` beside Ultralytics' default tracker, with nothing to download."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mot_plugins.cli.running import add_output, new_folder

if TYPE_CHECKING:
    from mot_plugins.core.detections import Detections
    from mot_plugins.core.table import Table
    from mot_plugins.report.outputs import Outputs

_STAGED = (
    "The clip is staged: camera moves over two photographs, with known boxes in place of a\n"
    "detector. It shows what happens at a cut, and is no measure of accuracy on real video."
)


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "demo",
        help="compare renn with Ultralytics' default tracker on a staged clip",
        description=f"Needs no model and no network. {_STAGED}",
    )
    add_output(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    import numpy as np
    from tqdm import tqdm
    from ultralytics.utils import DEFAULT_CFG_DICT

    from mot_plugins.cli.staging import LENGTH, RATE
    from mot_plugins.core.table import Table, nameless
    from mot_plugins.evaluation.metrics import score
    from mot_plugins.pipeline.loop import Pipeline
    from mot_plugins.report.outputs import REPORT, VIDEO, Outputs
    from mot_plugins.store.recording import Recorder
    from mot_plugins.video.drawing import draw_label, draw_tracks
    from mot_plugins.video.writer import Writer

    outputs = Outputs(args.out or new_folder("demo"))
    clip, truth, detections = _stage(outputs)
    default = Path(DEFAULT_CFG_DICT["tracker"]).stem
    titles = ["renn", f"{default} (Ultralytics' default)"]
    recorder, theirs = Recorder(), []
    with (
        Pipeline(clip, detections=detections, names={0: "person"}, reid="odl") as left,
        Pipeline(clip, detections=detections, tracker=default) as right,
        outputs.saving(VIDEO) as path,
        Writer(path, rate=RATE) as writer,
    ):
        for steps in tqdm(zip(left, right, strict=True), "Tracking", LENGTH, disable=None):
            recorder.add(steps[0])
            theirs.append(steps[1].tracks)
            halves = [draw_tracks(step.image, step.tracks) for step in steps]
            for half, title in zip(halves, titles, strict=True):
                draw_label(half, f"{title}, staged clip", 0, len(half), (30, 30, 30))
            writer.write(np.hstack(halves))
    recording = recorder.finish()
    outputs.save_tracks(recording.table)
    outputs.save_report("Demo: renn on a staged clip", recording, nameless, True, None)

    print(f"{_STAGED}\n\n{'':36}{'IDF1':>6}{'MOTA':>7}{'switches':>10}  ids")
    for title, table in zip(titles, (recording.table, Table.from_tracks(theirs)), strict=True):
        found = score(truth, table)
        print(
            f"{title:36}{found['idf1']:6.1f}{found['mota']:7.1f}{found['ids']:10}  "
            f"{found['issued']} for {found['people']} people"
        )
    print(f"\nSide by side: {outputs.folder / VIDEO}\nReport:       {outputs.folder / REPORT}")
    return 0


def _stage(outputs: "Outputs") -> tuple[Path, "Table", dict[int, "Detections"]]:
    """Save the clip and its truth, on which `track` and `eval` can then be tried."""
    from mot_plugins.cli.staging import RATE, staged_clip
    from mot_plugins.core.detections import Detections
    from mot_plugins.core.table import Table
    from mot_plugins.evaluation.table import write_table
    from mot_plugins.video.writer import Writer

    present, detections = [], {}
    with outputs.saving("staged.mp4") as path, Writer(path, rate=RATE) as writer:
        for number, (image, people, boxes) in enumerate(staged_clip(), 1):
            writer.write(image)
            present.append(people)
            detections[number] = Detections(boxes, [0.9] * len(boxes))
    truth = Table.from_tracks(present)
    with outputs.saving("staged-truth.txt") as path:
        write_table(path, truth)
    return outputs.folder / "staged.mp4", truth, detections
