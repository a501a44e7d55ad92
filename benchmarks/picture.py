"""Draws the README's timeline from the demo's staged clip."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from mot_plugins import Detections, track
from mot_plugins.cli.main import main as demo
from mot_plugins.cli.staging import RATE, staged_clip
from mot_plugins.core.colours import colour

LABEL = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none"}
TRACKERS = {"renn": "renn", "tracktrack": "Ultralytics' default tracker"}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        demo(["demo", "--out", folder])
        draw(Path(folder, "staged.mp4"))


def draw(video: Path) -> None:
    staged = [(people.ids, boxes) for _, people, boxes in staged_clip()]
    found = {n: Detections(boxes, [0.9] * len(boxes)) for n, (_, boxes) in enumerate(staged, 1)}
    figure, axes = plt.subplots(2, sharex=True, figsize=(8, 3.4), layout="constrained")
    for ax, (name, title) in zip(axes, TRACKERS.items(), strict=True):
        frames: dict[tuple[int, int], list[int]] = {}  # by person and id
        for number, step in enumerate(track(video, detections=found, tracker=name)):
            people = staged[number][0][step.tracks.indices]
            for pair in zip(people.tolist(), step.tracks.ids.tolist(), strict=True):
                frames.setdefault(pair, []).append(number)
        for (person, id), seen in frames.items():
            for run in np.split(seen, np.flatnonzero(np.diff(seen) > 1) + 1):
                start, length = run[0] / RATE, len(run) / RATE
                ax.barh(person, length, left=start, color=np.divide(colour(id), 255), ec="white")
                if length > 0.25:
                    ax.text(
                        start + length / 2,
                        person,
                        str(id),
                        ha="center",
                        va="center_baseline",
                        bbox=LABEL,
                    )
        cast = sorted({person for person, _ in frames})
        ax.set_title(
            f"{title}: {len({id for _, id in frames})} ids for {len(cast)} people", loc="left"
        )
        ax.set_yticks(cast, [f"person {chr(64 + person)}" for person in cast])
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    axes[-1].set_xlabel("seconds of the demo's staged clip")
    figure.savefig(Path(__file__).parents[1] / "docs" / "timeline.png", dpi=110)


if __name__ == "__main__":
    main()
