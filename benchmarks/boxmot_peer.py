"""Runs BoxMOT's OccluBoost for `people_peers.py`, in an environment that has BoxMOT and not us.

Reads a video's detections and their embeddings from the .npz file named, and writes over it:
`seconds` for each frame, the tracks as `live`, and as `gta T` after GTA at each threshold T.
Tracks are rows of frame, id, x1, y1, x2, y2, score.
"""

import logging
import sys
import time
from collections import defaultdict
from copy import deepcopy

import cv2
import numpy as np
import torch
from boxmot import OccluBoost, create_tracker
from boxmot.postprocessing import gta
from boxmot.trackers.specs import TrackerSpec


class Given:
    """Stands in for the re-identification model, with one frame's embeddings."""

    embeddings = np.zeros(0)

    def get_features(self, boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
        assert len(boxes) == len(self.embeddings), "BoxMOT no longer embeds every detection"
        return self.embeddings


def track(job: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """The tracks, the embedding behind each of their rows, and each frame's time."""
    model = Given()
    if job["defaults"] == "class":
        tracker = OccluBoost(reid_model=model)
    else:
        tracker = create_tracker(TrackerSpec("occluboost"))
        tracker._reid_model = model  # its factory takes no model that is built already
    # Decoding threads would run on into the time of `update`.
    video = cv2.VideoCapture(str(job["video"]), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    rows, behind, seconds = [], [], []
    for number in range(1, job["length"] + 1):
        image, here = video.read()[1], job["frames"] == number
        detections, model.embeddings = job["detections"][here], job["embeddings"][here]
        start = time.process_time()
        tracks = tracker.update(detections, image)
        seconds.append(time.process_time() - start)
        rows += [[number, row[4], *row[:4], row[5]] for row in tracks]
        behind += [model.embeddings[int(row[7])] for row in tracks]
    return np.array(rows), np.array(behind), seconds


def split(rows: np.ndarray, embeddings: np.ndarray) -> dict[int, gta.Tracklet]:
    tracklets: dict[int, gta.Tracklet] = defaultdict(gta.Tracklet)
    for (frame, id, x, y, right, bottom, score), embedding in zip(rows, embeddings, strict=True):
        tracklet = tracklets[int(id)]
        tracklet.track_id = tracklet.parent_id = int(id)
        tracklet.append(int(frame), score, [x, y, right - x, bottom - y], 0, embedding)
    return gta.split_tracklets(tracklets)


def merge(tracklets: dict[int, gta.Tracklet], threshold: float) -> np.ndarray:
    anywhere = gta.get_spatial_constraints(tracklets, 1)  # a cut may move someone any distance
    merged = gta.merge_tracklets(deepcopy(tracklets), threshold, *anywhere)
    return np.array(
        [
            [frame, id, x, y, x + w, y + h, score]
            for id, each in merged.items()
            for frame, (x, y, w, h), score in zip(each.times, each.bboxes, each.scores, strict=True)
        ]
    )


def main(path: str) -> None:
    logging.disable(logging.WARNING)  # it warns at every cut
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with np.load(path) as file:
        job = dict(file)
    rows, embeddings, seconds = track(job)
    results = {"live": rows, "seconds": seconds}
    if thresholds := job["thresholds"].tolist():
        tracklets = split(rows, embeddings)
        results |= {f"gta {each}": merge(tracklets, each) for each in thresholds}
    np.savez(path, **results)


if __name__ == "__main__":
    main(sys.argv[1])
