"""A million frames of people coming and going: do memory use and time per frame stay flat?

Half the visitors are new, without end. Descriptors are synthetic. The last tenth is timed in
turns with another tracker's second tenth, so that the machine's changing speed affects both alike.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
import psutil
import torch

from benchmarks.common import print_table
from mot_plugins import Detections, Tracker
from mot_plugins.core.settings import KINDS

PLACES, SIDE = 4, 32


def visitors() -> Iterator[tuple[np.ndarray, Detections]]:
    random, newest = np.random.default_rng(0), 0
    backdrop = cv2.resize(random.integers(60, 200, (6, 12, 3), np.uint8), (80 * PLACES, 96))
    # By place: frames left, the picture, and the true descriptor.
    visits: dict[int, tuple[int, np.ndarray, np.ndarray]] = {}
    while True:
        image, boxes, features = backdrop.copy(), [], []
        for place in range(PLACES):
            if place not in visits and random.random() < 0.03:
                newest += 1
                person = np.random.default_rng(
                    max(newest - random.choice([0, random.integers(200)]), 0)
                )
                picture = cv2.resize(person.integers(0, 255, (8, 8, 3), np.uint8), (SIDE, SIDE))
                visits[place] = (int(random.integers(20, 80)), picture, person.normal(size=128))
            if place in visits:
                left, picture, centre = visits.pop(place)
                x, y = 80 * place + left // 2, 30
                image[y : y + SIDE, x : x + SIDE] = picture
                boxes.append([x, y, x + SIDE, y + SIDE])
                features.append(centre + random.normal(0, 0.4, 128))
                if left:
                    visits[place] = (left - 1, picture, centre)
        yield image, Detections(boxes, features=np.reshape(features, (-1, 128)))


def timed(name: str) -> Iterator[float]:
    """A new tracker's processor time on each frame."""
    tracker = Tracker(name) if name == "odl" else Tracker(name, reid="detector")
    for image, detections in visitors():
        start = time.thread_time()
        tracker.update(detections, image)
        yield time.thread_time() - start


def soak(name: str, frames: int) -> dict[str, object]:
    tenth, memory = frames // 10, []
    old, young = timed(name), timed(name)
    sum(islice(young, tenth))
    for _ in range(9):
        sum(islice(old, tenth))
        memory.append(psutil.Process().memory_info().rss / 2**20)
    second = last = 0.0
    for _ in range(tenth // 100):
        second += sum(islice(young, 100))
        last += sum(islice(old, 100))
    return {
        "tracker": name,
        "MB, second tenth": f"{memory[1]:.0f}",
        "MB, last tenth": f"{psutil.Process().memory_info().rss / 2**20:.0f}",
        "ms a frame, second tenth": f"{1000 * second / tenth:.3f}",
        "ms a frame, last tenth": f"{1000 * last / tenth:.3f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracker", choices=KINDS)
    parser.add_argument("--frames", type=int, default=1_000_000)
    args = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    print_table(f"{args.frames:,} frames", [soak(args.tracker, args.frames)])


if __name__ == "__main__":
    main()
