"""`renn` on the labelled videos, with parameters that never saw the scored one.

    python -m benchmarks.people [accuracy|ablation|synthetic|cost]

It replays tapes, which the first run records. `python -m benchmarks.people_peers` has the peers.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from joblib import delayed

from benchmarks import fit, scenes, tapes
from benchmarks.common import print_table
from mot_plugins.evaluation.metrics import Scores
from mot_plugins.identity.finishing import finish
from mot_plugins.identity.score import fitted
from mot_plugins.identity.tracklet import Sample
from mot_plugins.renn.matching import Matches
from mot_plugins.renn.memory import Memory

CELL = "{idf1:.1f}, {purity:.3f} ({issued})"
KINDS = ("person", "face")
SYNTHETIC = [f"restaged-{name}" for name in ("tara", "westlife", "bbt03")]
SYNTHETIC += ["world-0"]
Run = dict[str, Scores]

_match = Memory.match


def _each_alone(memory: Memory, queries: np.ndarray, *limits: float) -> Matches:
    """Plain nearest neighbours: a row may match every query, whatever the others are."""
    found = [_match(memory, query[None], *limits) for query in queries]
    parts = [(x.rows, x.queries + n, x.distances, x.ratios) for n, x in enumerate(found)]
    rows, asked, *rest = map(np.concatenate, zip(*parts, strict=True))
    return Matches(rows, asked, *rest)


def _once(memory: Memory, matches: Matches, *rule: float, reinforce=Memory.reinforce) -> None:
    reinforce(memory, matches[np.unique(matches.rows, return_index=True)[1]], *rule)


ABLATIONS: dict[str, tuple[tuple[str, ...], Callable]] = {
    "the default": (("face", "torso", "body"), nullcontext),
    "face alone": (("face",), nullcontext),
    "clothes alone, framed by the head too": (("torso", "body"), nullcontext),
    "clothes alone, of the whole box": (("body",), nullcontext),
    "without ReNN's ratio": (
        ("face", "torso", "body"),
        partial(patch.multiple, Memory, match=_each_alone, reinforce=_once),
    ),
    "without eligibility": (
        ("face", "torso", "body"),
        partial(patch, "mot_plugins.renn.memory.MIN_ELIGIBILITY", 0),
    ),
}


def replay(video: str, kind: str, ablation: str = "the default") -> Run:
    roles, change = ABLATIONS[ablation]
    with change():
        return tapes.tape(video, kind).keeping(roles).replay(fit.left_out(tapes.place(video)))


def replay_all(keys: list[tuple[str, ...]]) -> dict[tuple[str, ...], Run]:
    with tapes.workers() as parallel:
        parallel(delayed(tapes.record)(*key) for key in {key[:2] for key in keys})
        return dict(zip(keys, parallel(delayed(replay)(*key) for key in keys), strict=True))


def pooled(runs: list[Run]) -> Run:
    return {ids: tapes.pooled([each[ids] for each in runs]) for ids in runs[0]}


def row(run: Run) -> dict[str, object]:
    cells = {ids: CELL.format(**run[ids]) for ids in ("live", "finished")}
    return {"people": run["live"]["people"]} | cells | {"listed": run["finished"]["listed"]}


def accuracy() -> None:
    runs = replay_all(tapes.REAL)
    for kind in KINDS:
        own = {video: runs[video, kind] for video in scenes.EDITED}
        own["all twelve"] = pooled(list(own.values()))
        own |= {
            video: runs[video, kind] for video in tapes.FIXED + tapes.CROWDS if kind == "person"
        }
        print_table(f"{kind} boxes", [{"video": video} | row(run) for video, run in own.items()])


def ablation() -> None:
    wanted = [(name, kind) for name in ABLATIONS for kind in KINDS]
    wanted.remove(("clothes alone, of the whole box", "face"))
    runs = replay_all([(video, kind, name) for name, kind in wanted for video in scenes.EDITED])
    rows = []
    for name, kind in sorted(wanted, key=lambda each: KINDS.index(each[1])):
        run = pooled([runs[video, kind, name] for video in scenes.EDITED])
        cells = {ids: CELL.format(**each) for ids, each in run.items()}
        rows.append({"boxes": kind, "variant": name} | cells | {"rows": run["finished"]["rows"]})
    print_table("Ablation. `merged` is without finishing; `rows` are embeddings kept", rows)


def synthetic() -> None:
    runs = replay_all([(video, "face") for video in SYNTHETIC])
    print_table("Synthetic videos", [{"video": key[0]} | row(run) for key, run in runs.items()])


def cost() -> None:
    """Finishing, on the tape of `party` once and ten times in a row."""
    tape, rows = tapes.tape("party", "person"), []
    length, keys = int(tape.tracks.frames.max()), int(tape.tracks.ids.max())
    for times in (1, 10):
        steps = [
            step and (step[0] + n * length, replace(step[1], ids=step[1].ids + n * keys), moved)
            for n in range(times)
            for step in [*tape.steps, None]
            for moved in [step and _later(step[2], n * length)]
        ]
        seconds, peak = _finishing(replace(tape, steps=steps))
        rows.append({"frames": times * length, "seconds": f"{seconds:.2f}", "MB": f"{peak:.0f}"})
    print_table("Finishing: processor time, and peak memory allocated", rows)


def _later(samples: dict[int, Sample], frames: int) -> dict[int, Sample]:
    return {row: each._replace(since=each.since + frames) for row, each in samples.items()}


def _finishing(tape: tapes.Tape) -> tuple[float, float]:
    seconds, peaks = [], []

    def measured(*arguments: object) -> None:
        tracemalloc.start()
        start = time.process_time()
        finish(*arguments)
        seconds.append(time.process_time() - start)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()

    with patch("mot_plugins.identity.live.finish", measured):
        tape.play(fitted())[1].finish()
    return sum(seconds), max(peaks)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, ablation, synthetic, cost)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="accuracy")
    parts[parser.parse_args().part]()
