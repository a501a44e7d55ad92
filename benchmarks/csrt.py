"""Runs OpenCV's CSRT for `single.py`, in an environment that has opencv-contrib and not us.

Reads `frames` and `box` from the .npz file named, and writes `boxes` and `seconds` over it.
"""

import sys
import time

import cv2
import numpy as np


def main(path: str) -> None:
    cv2.setNumThreads(1)
    with np.load(path) as job:
        frames, boxes = job["frames"], [tuple(job["box"].round().astype(int).tolist())]
    tracker = cv2.TrackerCSRT.create()
    tracker.init(frames[0], boxes[0])
    seconds = []
    for frame in frames[1:]:
        start = time.process_time()
        found, box = tracker.update(frame)
        seconds.append(time.process_time() - start)
        boxes.append(box if found else boxes[-1])
    np.savez(path, boxes=boxes, seconds=seconds)


if __name__ == "__main__":
    main(sys.argv[1])
