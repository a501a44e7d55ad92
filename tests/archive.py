"""Tiny videos in which a person is a shade of grey, and what a library makes of them."""

import csv
import os
import signal
from pathlib import Path

import cv2
import numpy as np
from clips import encode

import mot_plugins
from mot_plugins import find
from mot_plugins.cli.main import main

ANN, BOB, CY, DEE, EVE, TWIN = range(6)  # TWIN looks just like ANN
SHOT = 10  # frames, at 25 a second
SERIES = {"e1": [[ANN, BOB], [ANN]], "e2": [[CY], [BOB, CY]], "s2/e3": [[DEE], [ANN, CY]]}
OPTIONS = {"reid": "shades", "detections": "{stem}.txt"}


def shade(person):
    return 60 + 30 * person


def photo(person):
    return np.full((40, 40, 3), shade(person), np.uint8)


def register(deadly=None, graves=None):
    """The backend. Seeing `deadly` kills its process, the first time."""

    class Shades:  # local, so that it travels to workers by value
        stranger_distance, stranger_spread = 1.4, 0.06

        def describe(self, frame, detections):
            x, y = ((detections.boxes[:, :2] + detections.boxes[:, 2:]) / 2).astype(int).T
            people = np.round((frame[y, x, 0] - 60.0) / 30).astype(int).tolist()
            if deadly in people and not any(graves.iterdir()):
                Path(graves, str(os.getpid())).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            looks = [np.random.default_rng(each % 5).normal(size=128) for each in people]
            return looks + np.random.default_rng(int(frame.sum())).normal(0, 0.4, (len(x), 128))

    mot_plugins.register_backend("shades", Shades())


def film(folder, name, shots):
    images, rows = [], []
    for number, people in enumerate(shots):
        random = np.random.default_rng([number, *name.encode()])
        background = cv2.resize(random.integers(0, 255, (3, 4, 3), np.uint8), (240, 120))
        for step in range(SHOT):
            images.append(background.copy())
            for place, person in enumerate(people):
                left = 10 + 120 * place + 50 * (number % 2) + step
                grain = np.indices((60, 48)).sum(axis=0)[..., None] // 3 % 2 * 80 - 40
                grain[20:40, 14:34] = 0
                images[-1][30:90, left : left + 48] = shade(person) + grain
                rows.append(f"{len(images)},-1,{left},30,48,60,0.9\n")
    path = folder / f"{name}.mp4"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".txt").write_text("".join(rows))
    return encode(path, images)


def listed(memory):
    with Path(f"{memory}.library", "appearances.csv").open(newline="") as rows:
        return list(csv.DictReader(rows))


def casts(memory):
    """By video: its ids."""
    found = {}
    for row in listed(memory):
        found.setdefault(row["video"].removesuffix(".mp4"), set()).add(int(row["id"]))
    return found


def where(person, memory):
    return [
        (each.video, round(each.start, 2), round(each.end, 2))
        for each in find(photo(person), memory)
    ]


def id_of(person, memory):
    [id] = {each.id for each in find(photo(person), memory)}
    return id


def results(memory):
    return sorted(Path(f"{memory}.library", "videos").iterdir())


def report(memory):
    return Path(f"{memory}.library", "report.html").read_text()


def command(folder, memory, *more):
    options = ["--reid", "shades", "--detections", "{stem}.txt"]
    return main(["index", str(folder), "--memory", str(memory), *options, *more])


def assert_whole(memory):
    assert where(ANN, memory) == [("e1.mp4", 0, 0.8), ("s2/e3.mp4", 0.4, 0.8)]
    ids = [id_of(person, memory) for person in (ANN, BOB, CY, DEE)]
    assert len(set(ids)) == 4
    for name, shots in SERIES.items():
        assert casts(memory)[name] == {ids[person] for shot in shots for person in shot}
