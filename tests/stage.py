"""Drawn scenes whose truth is known, and a real YOLO model that "detects" what is planted."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from ultralytics import YOLO

import mot_plugins
from mot_plugins import Detections

HEIGHT, WIDTH = 240, 480
_COLOURS = [
    (30, 30, 220),
    (30, 200, 30),
    (220, 60, 30),
    (20, 210, 230),
    (200, 40, 200),
    (20, 20, 20),
]


@dataclass
class Actor:
    who: int
    x: float
    y: float = 80
    score: float = 0.9
    kind: int = 0
    size: tuple = (40, 80)

    @property
    def box(self):
        return [self.x, self.y, self.x + self.size[0], self.y + self.size[1]]


@cache
def costume(who):
    """Three bands of colour with a pattern: no two of the first six share a band."""
    random = np.random.default_rng(who)
    bands = [who, who + 2, who + 3] if who < 6 else random.integers(0, 6, 3)
    picture = np.repeat([_COLOURS[band % 6] for band in bands], 8, axis=0)[:, None]
    return (picture + random.integers(-30, 30, (24, 12, 1))).clip(0, 255).astype(np.uint8)


@cache
def backdrop(place):
    random = np.random.default_rng(100 + place)
    coarse = random.integers(70, 190, (6, 12, 1)) + random.integers(-10, 10, (6, 12, 3))
    return cv2.resize(coarse.astype(np.uint8), (WIDTH, HEIGHT))


def draw(actors, place=0):
    image = backdrop(place).copy()
    for actor in actors:
        x, y = round(actor.x), round(actor.y)
        picture = cv2.resize(costume(actor.who), actor.size, interpolation=cv2.INTER_NEAREST)
        window = image[y : y + actor.size[1], x : x + actor.size[0]]
        window[:] = picture[: window.shape[0], : window.shape[1]]
    return image


def detect(actors):
    return Detections([a.box for a in actors], [a.score for a in actors], [a.kind for a in actors])


def step(tracker, actors, place=0):
    """The id of each actor who got one, by who they are."""
    tracks = tracker.update(detect(actors), draw(actors, place))
    pairs = zip(tracks.indices.tolist(), tracks.ids.tolist(), strict=True)
    return {actors[index].who: id for index, id in pairs if index >= 0}


def play(tracker, script, place=0):
    """Every id that each actor got."""
    ids = {}
    for actors in script:
        for who, id in step(tracker, actors, place).items():
            ids.setdefault(who, set()).add(id)
    return ids


def walk(cast, frames=12, x=20, y=80):
    return [[Actor(who, x + 90 * n + t, y) for n, who in enumerate(cast)] for t in range(frames)]


def write_video(path, images):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), 25, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()
    return str(path)


class Planted:
    """An untrained YOLO model, run for real, whose results are replaced by planted ones."""

    def __init__(self, task=""):
        mot_plugins.register()
        self.model = YOLO(f"yolo26n{task}.yaml")
        self.model.add_callback("on_predict_postprocess_end", self._plant)
        self._plan = iter(())

    def track(self, source, plan, **options):
        """`plan` has, for each frame, its actors or the arguments of `Results.update`."""
        self._plan = iter(plan)
        return self.model.track(source, imgsz=32, verbose=False, **options)

    def _plant(self, predictor):
        for result in predictor.results:
            planned = next(self._plan)
            result.update(**planned if isinstance(planned, dict) else {"boxes": rows(planned)})


def rows(actors):
    return torch.tensor([[*a.box, a.score, a.kind] for a in actors]).reshape(-1, 6).float()


def ids_of(result):
    found = result.boxes if result.obb is None else result.obb
    return [] if found.id is None else found.id.int().tolist()


class Colours:
    """A user's backend: the mean colour of three bands."""

    def describe(self, frame, detections):
        crops = [frame[y1:y2, x1:x2] for x1, y1, x2, y2 in detections.boxes.clip(0).astype(int)]
        bands = [cv2.resize(crop, (1, 3), interpolation=cv2.INTER_AREA) for crop in crops]
        return np.array(bands, np.float32).reshape(len(crops), 9) - 128
