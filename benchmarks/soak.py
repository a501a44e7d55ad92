"""A million frames of people coming and going: do memory use and time per frame stay flat?

Half the visitors are new, without end. Descriptors are synthetic. A fixed piece of work is timed
between the frames, so that a change in the machine's speed is not taken for one in the tracker's.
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
from mot_plugins.settings import KINDS
from mot_plugins.trackers.overlap import OverlapLinker

PLACES, SIDE = 4, 32
CONSTANT, BACKDROP = Detections([[0, 0, 9, 9]]), np.zeros((9, 9, 3), np.uint8)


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


def soak(name: str, frames: int) -> dict[str, object]:
    tracker = Tracker(name) if name == "odl" else Tracker(name, reid="detector")
    source, tenths, control = visitors(), [], OverlapLinker(0.5)
    for _ in range(10):
        tracking = reference = 0.0
        for image, detections in islice(source, frames // 10):
            start = time.thread_time()
            tracker.update(detections, image)
            middle = time.thread_time()
            control.update(CONSTANT, BACKDROP)
            tracking, reference = tracking + middle - start, reference + time.thread_time() - middle
        tenths.append((psutil.Process().memory_info().rss / 2**20, tracking, tracking / reference))
    (memory, seconds, paced), (last_memory, last_seconds, last_paced) = tenths[1], tenths[-1]
    return {
        "tracker": name,
        "MB, second tenth": f"{memory:.0f}",
        "last tenth": f"{last_memory:.0f}",
        "ms a frame, second tenth": f"{1e4 * seconds / frames:.3f}",
        "last": f"{1e4 * last_seconds / frames:.3f}",
        "change against the fixed work": f"{last_paced / paced - 1:+.1%}",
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
