"""Videos with their detections and their truth: from the data folder, or staged from it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from mot_plugins import Detections, Tracker
from mot_plugins.adapters.files import read_detections
from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import Scores, pool, score
from mot_plugins.evaluation.table import read_table
from mot_plugins.store.recording import Resolve, finished
from mot_plugins.video.reader import open_source

FACE_SETS = {
    "real clips": ("cards", "sofa", "flight", "office"),
    **{name: (name,) for name in ("restaged-tara", "restaged-westlife", "restaged-bbt03")},
}
EDITED = (
    *("party", "inn", "village", "cabin", "montage", "vests"),
    *("cards", "sofa", "flight", "office", "kitchen", "nursery"),
)
CELL = "{idf1:.1f}, {purity:.3f} ({final})"
FACES, PERSONS = {0: "face"}, {0: "person"}

Frames = Iterator[tuple[np.ndarray, Detections]]


@dataclass(frozen=True)
class Scene:
    names: Mapping[int, str]
    truth: Table
    frames: Callable[[], Frames]

    def score(self, live: Table, tracker: Tracker) -> Scores:
        """Of the ids as given. `final` counts the finished ones; purity is the worse of the two."""
        tracker.close()
        final = self.score_finished(live, tracker.people.resolve)
        extra = {"final": final["issued"], "described": tracker.described}
        scores = score(self.truth, live)
        return scores | extra | {"purity": min(scores["purity"], final["purity"])}

    def score_finished(self, live: Table, resolve: Resolve) -> Scores:
        """`listed` also counts the ids that fell on no labelled person."""
        table = finished(live, resolve)
        table = table[table.ids > 0]
        return score(self.truth, table) | {"listed": len(np.unique(table.ids))}

    def compare(self, trackers: Mapping[str, Tracker]) -> dict[str, Scores]:
        tracks = [
            [tracker.update(detections, image) for tracker in trackers.values()]
            for image, detections in self.frames()
        ]
        return {
            name: self.score(Table.from_tracks(column), tracker)
            for (name, tracker), column in zip(
                trackers.items(), zip(*tracks, strict=True), strict=True
            )
        }


def pooled(parts: list[Scores]) -> Scores:
    return pool(parts) | {key: sum(part[key] for part in parts) for key in ("final", "described")}


def faces(folder: Path) -> Scene:
    detections = read_detections(folder / "det" / "det.txt")

    def frames() -> Frames:
        return ((image, detections[n]) for n, image in enumerate(_images(folder), 1))

    return Scene(FACES, read_table(folder / "gt" / "gt.txt"), frames)


def labelled(folder: Path, kind: str) -> Scene:
    """One of `scenes/`: YOLOv8n's stored boxes for `person`, or YuNet at work for `face`."""

    def frames() -> Frames:
        if kind == "face":
            find = FaceDetector()
            return ((image, find(image)) for image in _images(folder))
        detections = read_detections(folder / "det" / "person.txt")
        return ((image, detections[n]) for n, image in enumerate(_images(folder), 1))

    return Scene({0: kind}, read_table(folder / "gt" / f"{kind}.txt"), frames)


def crowd(folder: Path) -> Scene:
    """One of `crowd/`, with Faster R-CNN's boxes. PETS09's tracks are grouped into people."""
    detections = read_detections(folder / "det" / "det_frcnn_sort.txt")
    truth = max((folder / "gt").glob("gt*.txt"), key=lambda path: "people" in path.name)

    def frames() -> Frames:
        return ((image, detections[n]) for n, image in enumerate(_images(folder), 1))

    return Scene(PERSONS, read_table(truth), frames)


def pedestrians(folder: Path, truth_file: str = "gt.txt") -> Scene:
    """True boxes serve as the detections."""
    truth = read_table(folder / "gt" / truth_file)

    def frames() -> Frames:
        for number, image in enumerate(_images(folder), 1):
            yield image, Detections(truth.boxes[truth.frames == number])

    return Scene(PERSONS, truth, frames)


def interleaved(crowd: Path) -> Scene:
    """Stretches of PETS09 between stretches of the TUD videos, a second dropped at each cut."""
    size = np.array([768, 576])
    sources = {  # the scene, its frames in a second, and in a stretch
        "pets": (pedestrians(crowd / "PETS09-S2L1", "gt_people.txt"), 7, 100),
        "campus": (pedestrians(crowd / "TUD-Campus"), 25, 23),
        "stadtmitte": (pedestrians(crowd / "TUD-Stadtmitte"), 25, 26),
    }
    between = ["stadtmitte", "campus", "stadtmitte", "campus", "stadtmitte", "stadtmitte"]
    edit, starts = [], dict.fromkeys(sources, 1)
    for name in [*(name for other in between for name in ("pets", other)), "pets"]:
        _, second, length = sources[name]
        edit += [(name, number) for number in range(starts[name], starts[name] + length)]
        starts[name] += length + second

    parts = []
    for position, (name, number) in enumerate(edit, 1):
        truth = sources[name][0].truth
        rows = truth[truth.frames == number]
        scale = 1.0 if name == "pets" else 1.2  # TUD's 640x480 to PETS09's size
        ids = rows.ids + 100 * list(sources).index(name)
        parts.append(Table(np.full(len(rows), position), ids, rows.boxes * scale, rows.scores))

    def frames() -> Frames:
        videos = {name: enumerate(scene.frames(), 1) for name, (scene, _, _) in sources.items()}
        for (name, wanted), rows in zip(edit, parts, strict=True):
            image = next(image for number, (image, _) in videos[name] if number == wanted)
            yield cv2.resize(image, size.tolist()), Detections(rows.boxes)

    return Scene(PERSONS, Table.join(parts), frames)


def open_world(people: Path, length: int = 20_000, seed: int = 0) -> Scene:
    """Photographed people come and go at six places, with another photograph at each visit.

    There are no cuts, and a newcomer may take a place on the frame after it is left.
    """
    random = np.random.default_rng(seed)
    albums = [sorted(folder.iterdir()) for folder in sorted(people.iterdir())]
    rows, photos = [], []
    visits: dict[int, tuple[int, int, Path, int]] = {}  # by place: person, end, photograph, side
    for number in range(1, length + 1):
        for place in range(6):
            if place in visits and visits[place][1] < number:
                del visits[place]
            if place not in visits and random.random() < 0.02:
                present = [visit[0] for visit in visits.values()]
                person = int(random.choice(np.setdiff1d(np.arange(len(albums)), present)))
                photo = albums[person][random.integers(len(albums[person]))]
                end, side = number + random.integers(20, 100), random.integers(110, 200)
                visits[place] = (person, int(end), photo, int(side))
            if place in visits:
                person, _, photo, side = visits[place]
                sway = 15 * np.sin(number / np.array([11, 17]) + person)
                centre = np.array([place % 3, place // 3]) * 240 + 120 + sway.round()
                half = side * np.array([0.19, 0.245])  # of the face within the photograph
                rows.append([number, person + 1, *(centre - half), *(centre + half), side])
                photos.append(photo)
    table = np.array(rows)
    truth = Table(*table[:, :2].T.astype(np.int64), table[:, 2:6], np.ones(len(table)))
    noisy = truth.boxes + random.normal(0, 0.01, truth.boxes.shape) * table[:, 6:]
    starts = np.searchsorted(truth.frames, np.arange(1, length + 2))

    def frames() -> Frames:
        pictures: dict[tuple[Path, int], np.ndarray] = {}
        for start, end in pairwise(starts):
            image = np.full((480, 720, 3), 90, np.uint8)
            keys = [(photos[row], int(table[row, 6])) for row in range(start, end)]
            pictures = {key: pictures[key] if key in pictures else _photo(*key) for key in keys}
            for key, box in zip(keys, truth.boxes[start:end], strict=True):
                left, top = ((box[:2] + box[2:] - key[1]) / 2).round().astype(int)
                image[top : top + key[1], left : left + key[1]] = pictures[key]
            yield image, Detections(noisy[start:end])

    return Scene(FACES, truth, frames)


def _photo(path: Path, side: int) -> np.ndarray:
    return cv2.resize(np.asarray(cv2.imread(str(path))), (side, side), interpolation=cv2.INTER_AREA)


def _images(folder: Path) -> Iterator[np.ndarray]:
    video = folder / "video.mp4"
    with open_source(video if video.exists() else folder / "img1", threads=False) as reader:
        for frame in reader:
            yield frame.image
