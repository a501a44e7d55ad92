"""The demo's clip: camera moves over the two photographs that Ultralytics ships."""

from collections.abc import Iterator

import cv2
import numpy as np

from mot_plugins.core.boxes import share_inside, sizes
from mot_plugins.core.detections import Tracks
from mot_plugins.core.frames import read_image

RATE = 25
_WIDTH, _HEIGHT = 640, 480
_SHOT_LENGTH = 25

# Each person's head and shoulders, as corners in their photograph. Model-labelled.
_PEOPLE = {
    "zidane.jpg": {1: (400, 198, 700, 560), 2: (800, 42, 1110, 420)},
    "bus.jpg": {3: (66, 396, 190, 560), 4: (232, 404, 342, 560)},
}
# The photograph, and the camera's window (centre x, centre y, width) at the start and at the end.
_SHOTS = [
    ("zidane.jpg", (740, 360, 950), (770, 345, 900)),
    ("bus.jpg", (235, 500, 460), (215, 490, 400)),
    ("zidane.jpg", (985, 235, 580), (1000, 228, 550)),
    ("bus.jpg", (126, 480, 250), (120, 476, 236)),
    ("zidane.jpg", (490, 380, 600), (510, 375, 540)),
    ("bus.jpg", (335, 484, 270), (318, 480, 240)),
    ("zidane.jpg", (800, 330, 860), (720, 355, 940)),
    ("bus.jpg", (270, 520, 520), (320, 540, 620)),
]


LENGTH = len(_SHOTS) * _SHOT_LENGTH


def staged_clip() -> Iterator[tuple[np.ndarray, Tracks, np.ndarray]]:
    """Each frame, who is in it, and their boxes as a slightly unsteady detector would give them."""
    from ultralytics.utils import ASSETS

    random = np.random.default_rng(0)
    middle = np.array([_WIDTH, _HEIGHT]) / 2
    for name, start, end in _SHOTS:
        photograph = read_image(ASSETS / name)
        assert photograph is not None
        photograph = cv2.convertScaleAbs(photograph, alpha=random.uniform(0.9, 1.1))
        ids, corners = np.array(list(_PEOPLE[name])), np.array(list(_PEOPLE[name].values()))
        for x, y, width in np.linspace(start, end, _SHOT_LENGTH):
            scale = _WIDTH / width
            shift = middle - scale * np.array([x, y])
            camera = np.column_stack([scale * np.eye(2), shift])
            image = cv2.warpAffine(photograph, camera, (_WIDTH, _HEIGHT))
            boxes = scale * corners + np.tile(shift, 2)
            everyone = Tracks(boxes, ids, np.ones(len(ids)), 0 * ids, np.arange(len(ids)))
            truth = everyone[share_inside(boxes, image.shape) > 0.5]
            error = random.normal(0, 0.01, truth.boxes.shape) * np.tile(sizes(truth.boxes), 2)
            yield image, truth, truth.boxes + error
