"""Libraries: accuracy over many videos, the gain from a second worker, and the cost of linking.

    python -m benchmarks.library accuracy|workers FOLDER
    python -m benchmarks.library linking|strangers

FOLDER holds a folder for each video, with video.mp4, det/det.txt and gt/gt.txt. An id in the
ground truth means the same person in all of them.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import data_folder, print_table
from mot_plugins import InputError, index
from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.settings import RennSettings, load
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import score
from mot_plugins.evaluation.table import read_table
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.linking import link
from mot_plugins.identity.score import rows_of
from mot_plugins.identity.search import people_in
from mot_plugins.identity.tracklet import Look, Looks, looks_of
from mot_plugins.reid.describer import Cue, Describer
from mot_plugins.reid.photos import describe_photo
from mot_plugins.report.appearances import Video
from mot_plugins.store import file
from mot_plugins.store.shelf import Shelf

REPLAY = "det/det.txt"
WIDTH = 128  # as for SFace
FACE = Cue("sface", "face")
Cast = dict[int, list[Looks]]  # each person's tracklets in one video


def accuracy(folder: Path) -> None:
    rows = []
    for label, detections in ("replayed", REPLAY), ("YuNet", None):
        with tempfile.TemporaryDirectory() as scratch:
            memory = Path(scratch, "cast.mem")
            if failed := index(folder, memory, detections=detections, classes="face").failed:
                raise SystemExit(str(failed))
            videos = [Video.of(*each) for each in Shelf(memory, file.read(memory)).videos()]
        truths = [read_table((folder / video.name).parent / "gt" / "gt.txt") for video in videos]
        starts = np.cumsum([0, *(len(video.times) for video in videos)])
        linked = [video.table for video in videos]
        apart = [replace(each, ids=each.ids * len(linked) + n) for n, each in enumerate(linked)]
        for name, tables in ("linked", linked), ("each video alone", apart):
            found = score(_in_turn(truths, starts), _in_turn(tables, starts))
            rows.append(
                {"detections": label, "ids": name}
                | {key.upper(): f"{found[key]:.1f}" for key in ("idf1", "mota")}
                | {"purity": f"{found['purity']:.4f}"}
                | {"issued": found["issued"], "people": found["people"]}
            )
    print_table(f"{len(videos)} videos, {starts[-1]:,} frames, scored as one sequence", rows)


def workers(folder: Path) -> None:
    seconds, used = {}, {}
    # Load here what only the first run would pay for.
    FaceDetector(), Describer("auto", {0: "face"}, torch.device("cpu"))
    for count in (2, 1):
        with tempfile.TemporaryDirectory() as scratch:
            start, before = time.perf_counter(), sum(os.times()[:4])
            index(folder, Path(scratch, "cast.mem"), workers=count)
            seconds[count], used[count] = time.perf_counter() - start, sum(os.times()[:4]) - before
    rows = [
        {"workers": count, "seconds": f"{taken:.1f}", "CPU seconds": f"{used[count]:.1f}"}
        | {"speed-up": f"{seconds[1] / taken:.2f}"}
        for count, taken in sorted(seconds.items())
    ]
    print_table("The whole of `index` with YuNet, starting the workers included", rows)


def linking() -> None:
    rows = []
    for label, guests in ("50 people, 10 in each video", 0), ("the same and 5 new in each", 5):
        seconds = {}
        for count in (100, 1000):
            casts = list(_synthetic(count, guests))
            videos = [_video(cast) for cast in casts]
            runs = [_link_all(videos) for _ in range(1 + 200 // count)]
            seconds[count] = float(np.median([taken for taken, *_ in runs]))
            _, gallery, given = runs[0]
            rows.append(
                {"cast": label, "videos": count, "CPU seconds": f"{seconds[count]:.2f}"}
                | {"against 100": f"{seconds[count] / seconds[100]:.1f}"}
                | {"embeddings": sum(map(len, gallery.memories()))}
                | _quality(gallery, casts, given)
            )
    print_table("Linking synthetic videos' memories, and encoding the memory file", rows)


def strangers() -> None:
    """An open world of real faces: videos of 6 of 80 people, and others who are in none."""
    describer = Describer("sface", None, torch.device("cpu"))
    faces = [list(_described(describer, each)) for each in _people()]
    rows = []
    for photos in (1, 2):
        random = np.random.default_rng(0)
        # A photograph is in one video at most, and everyone's first is in none.
        unused = [[each[n] for n in 1 + random.permutation(len(each) - 1)] for each in faces[:80]]
        casts = []
        while len(able := [n for n, left in enumerate(unused) if len(left) >= photos]) >= 6:
            chosen = random.choice(able, 6, replace=False).tolist()
            casts.append({n: [unused[n].pop() for _ in range(photos)] for n in chosen})
        _, gallery, given = _link_all([_video(cast) for cast in casts])
        whose = {
            id: person for (person, id), _ in _pairs(gallery, casts, given).most_common()[::-1]
        }
        found = [{whose[id] for id in people_in(gallery, rows_of(each[:1]))} for each in faces]
        wrong = sum(bool(ids - {n}) for n, ids in enumerate(found))
        rows.append(
            {"photographs in a video": photos, "videos": len(casts)}
            | _quality(gallery, casts, given)
            | {"found": f"{sum(n in ids for n, ids in enumerate(found[:80]))} of 80"}
            | {"wrongly found": f"{wrong} of {len(found)}"}
        )
    print_table("Linking and finding real faces, each video with photographs of its own", rows)


def _in_turn(tables: list[Table], starts: np.ndarray) -> Table:
    parts = zip(tables, starts, strict=False)
    return Table.join([replace(each, frames=each.frames + start) for each, start in parts])


def _people() -> list[Path]:
    return sorted(each for each in (data_folder() / "people").iterdir() if each.is_dir())


def _described(describer: Describer, folder: Path) -> Iterator[Looks]:
    for photo in sorted(folder.iterdir()):
        try:
            yield looks_of(describe_photo(describer, photo))
        except InputError:  # two faces of one size
            continue


def _synthetic(count: int, guests: int) -> Iterator[Cast]:
    """A person's look differs from video to video, and again between their 5 tracks in each."""
    random = np.random.default_rng(0)

    def near(centre: np.ndarray, similarity: float, number: int) -> np.ndarray:
        noise = random.normal(0, WIDTH**-0.5, (number, WIDTH))
        vectors = similarity * centre + (1 - similarity**2) ** 0.5 * noise
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    people = near(near(np.zeros(WIDTH), 0, 1), 0.3, 50 + count * guests)
    for video in range(count):
        new = range(50 + video * guests, 50 + (video + 1) * guests)
        cast = [*random.choice(50, 10, replace=False).tolist(), *new]
        views = {person: near(near(people[person], 0.9, 1), 0.9, 5) for person in cast}
        yield {n: [{FACE.name: Look(x, 1, 1)} for x in own] for n, own in views.items()}


def _video(cast: Cast) -> Gallery:
    """The memory of a video in which people appear in threes."""
    video = Gallery()
    video.add_cue(FACE)
    for tracklets in cast.values():
        id = video.issue(0)
        for looks in tracklets:
            video.learn(looks, id, video.new_source())
        video.note_together(set(range(id - (id - 1) % 3, id + 1)))
    return video


def _link_all(videos: Iterable[Gallery]) -> tuple[float, Gallery, list[dict[int, int]]]:
    settings = load("renn")
    assert isinstance(settings, RennSettings)
    contents = file.Contents(library=True)
    gallery = contents.gallery
    start = time.process_time()
    given = [link(gallery, each, list(each.identities), settings.min_separation) for each in videos]
    file.encode(contents, gallery.next_id)
    return time.process_time() - start, gallery, given


def _pairs(
    gallery: Gallery, casts: list[Cast], given: list[dict[int, int]]
) -> Counter[tuple[int, int]]:
    """In how many videos each person has each id."""
    return Counter(
        (person, gallery.resolve(ids[own]))
        for cast, ids in zip(casts, given, strict=True)
        for own, person in enumerate(cast, 1)
    )


def _quality(gallery: Gallery, casts: list[Cast], given: list[dict[int, int]]) -> dict[str, object]:
    pairs = _pairs(gallery, casts, given)
    largest = {id: count for (_, id), count in reversed(pairs.most_common())}
    return {
        "people": len({person for person, _ in pairs}),
        "ids": len(largest),
        "purity": f"{sum(largest.values()) / pairs.total():.4f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=["accuracy", "workers", "linking", "strangers"])
    parser.add_argument("folder", nargs="?", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    if args.part in ("accuracy", "workers"):
        {"accuracy": accuracy, "workers": workers}[args.part](
            args.folder or parser.error("no FOLDER")
        )
    else:
        {"linking": linking, "strangers": strangers}[args.part]()
