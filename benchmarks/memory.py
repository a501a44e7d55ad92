"""The memory: a restart, kills during saving, and the cost of matching."""

import argparse
import multiprocessing
import os
import signal
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count, islice
from pathlib import Path
from timeit import timeit

import numpy as np
import torch

from benchmarks import scenes
from benchmarks.common import data_folder, print_table
from mot_plugins import Tracker, Tracks
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import score
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.live import Labeller
from mot_plugins.identity.timeline import Timeline
from mot_plugins.identity.tracklet import Look, Sample
from mot_plugins.reid.describer import Cue
from mot_plugins.store import file
from mot_plugins.store.store import store_for

FACE = Cue("sface", "face")


def restart() -> None:
    rows = []
    for name in ("cards", "restaged-tara", "restaged-bbt03"):
        folder = data_folder() / "faces" / name
        truth = scenes.faces(folder).truth
        middle = int(truth.frames.max()) // 2
        with tempfile.TemporaryDirectory() as scratch:
            memory, tracks = Path(scratch, "cast.mem"), []
            for span in ((0, middle), (middle, None)):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    tracks += process.submit(_track, folder, memory, *span).result()
        runs = {"one run": _track(folder, None, 0, None), "two processes": tracks}
        scores = {key: score(truth, Table.from_tracks(run))["idf1"] for key, run in runs.items()}
        rows.append({"video": name} | {key: f"{value:.1f}" for key, value in scores.items()})
    print_table("IDF1 of a video split in the middle, through a memory file", rows)


def _track(folder: Path, memory: Path | None, start: int, stop: int | None) -> list[Tracks]:
    scene = scenes.faces(folder)
    with Tracker(names=scene.names, memory=memory) as tracker:
        return [
            tracker.update(found, image) for image, found in islice(scene.frames(), start, stop)
        ]


def kills(times: int = 200) -> None:
    """A child does nothing but add a person and save, and reports each id once it is saved."""
    random, saved, lost, in_a_write = np.random.default_rng(0), [], 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "cast.mem")
        for _ in range(times):
            receiver, sender = multiprocessing.Pipe(duplex=False)
            if not (child := os.fork()):
                store = store_for(path)
                store.open()
                for _ in count():
                    with store.editing() as contents:
                        id = contents.gallery.issue(0)
                        contents.gallery.add_cue(FACE).add(random.normal(size=(10, 128)), id)
                    sender.send(id)
            saved.append(receiver.recv())
            time.sleep(random.uniform(0, 0.03))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            while receiver.poll():
                saved.append(receiver.recv())
            in_a_write += any(path.parent.glob("*.draft"))
            lost += len(set(saved) - file.read(path).gallery.add_cue(FACE).counts.keys())
    row = {"kills": times, "with a draft half written": in_a_write, "identities saved": len(saved)}
    print_table("Kills", [row | {"lost": lost, "ids given twice": len(saved) - len(set(saved))}])


def matching(size: int = 100_000, faces: int = 10, each: int = 20) -> None:
    """One whole step: matching, scoring, decay, storing and eviction, in a memory that is full."""
    random, gallery = np.random.default_rng(0), Gallery(size)
    memory, rows = gallery.add_cue(FACE), np.arange(faces)
    tracks = Tracks(np.zeros((faces, 4)), rows, np.ones(faces), 0 * rows, rows)
    people = random.normal(size=(size // each, 128))

    def views(who: np.ndarray) -> np.ndarray:
        vectors = (people[who] + random.normal(0, 0.7, (len(who), 128))).astype(np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    for person in range(len(people)):
        memory.add(views(np.full(each, person)), gallery.issue(0), source=gallery.new_source())
    seconds = []
    for _ in range(500):
        queries = views(random.choice(len(people), faces, replace=False))
        samples = {n: Sample({FACE.name: Look(x, 1, 1)}, 1) for n, x in enumerate(queries)}
        labeller = Labeller(gallery, Timeline(), {}, 0.5, 3)
        stored, asked = memory.vectors, torch.from_numpy(queries)
        steps = (
            partial(torch.mm, stored, asked.T),
            partial(torch.mm, asked, stored.T),
            partial(labeller.update, 1, tracks, samples),
        )
        seconds.append([timeit(step, "gc.enable()", number=1) for step in steps])
    *products, whole = 1000 * np.mean(seconds, axis=0)
    bare = min(products)  # which way round is faster depends on the machine
    row = {"matrix product ms": f"{bare:.2f}", "whole step ms": f"{whole:.2f}"}
    print_table("10 faces against 100,000 embeddings", [row | {"ratio": f"{whole / bare:.2f}"}])


def main() -> None:
    parts = {part.__name__: part for part in (kills, matching, restart)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    torch.set_num_threads(1)
    for name in [only] if only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
