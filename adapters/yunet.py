"""YuNet, the face detector: as weights for `YOLO(...)`, and run directly."""

import cv2
import numpy as np
import torch

from mot_plugins.core.boxes import iou, sizes, to_xywh
from mot_plugins.core.detections import Detections
from mot_plugins.core.devices import resolve_device
from mot_plugins.core.frames import crop
from mot_plugins.models import cache

_STRIDE = 32
_SIZE = 640  # the long side that close-ups need: YuNet misses faces over about 400 pixels
_MIN_SCORE = 0.1  # as in `model.track`
_MAX_OVERLAP = 0.4
_SMALL = (16, 56)  # heights, in pixels, of the faces that earn a second look
_SURE = 0.7
_MAX_LOOKS = 100


def face_detector() -> str:
    """Path of weights for `YOLO(...)`: a pose model with the class `face` and five keypoints."""
    return str(cache.model_file("yunet"))


class FaceDetector:
    """Finds faces and their five landmarks, without Ultralytics."""

    def __init__(self, device: str | torch.device = "cpu") -> None:
        self._session = cache.shared_session("yunet", resolve_device(device))

    def __call__(self, frame: np.ndarray, size: int | None = None) -> Detections:
        """`size` is the long side to which the BGR frame is scaled.

        By default it follows the frame, so that 40-pixel faces are found at any resolution.
        """
        side = max(frame.shape[:2])
        sides = [size or max(_SIZE, side // 2)]
        if not size and sides[0] > 1.5 * _SIZE:
            sides.append(_SIZE)
        passes = self._run([frame] * len(sides), [target / side for target in sides])
        faces = _parse(np.concatenate(passes))
        boxes, scores = to_xywh(faces.boxes).tolist(), faces.scores.tolist()
        faces = faces[list(cv2.dnn.NMSBoxes(boxes, scores, 0, _MAX_OVERLAP))]
        self._look_closer(frame, faces)
        return faces

    def around(
        self, frame: np.ndarray, boxes: np.ndarray, margins: np.ndarray, scales: np.ndarray
    ) -> list[Detections]:
        """For each box, every likely face within its margin in pixels, overlapping or not."""
        windows = (boxes + margins[:, None] * np.array([-1, -1, 1, 1])).clip(0).astype(int)
        found = self._run([crop(frame, window) for window in windows], scales.tolist())
        return [_parse(rows, window[:2]) for rows, window in zip(found, windows, strict=True)]

    def _look_closer(self, frame: np.ndarray, faces: Detections) -> None:
        """A small face scores low in a shrunken frame, so judge it again at its full size."""
        heights = sizes(faces.boxes)[:, 1]
        doubtful = (faces.scores < _SURE) & (heights > _SMALL[0]) & (heights < _SMALL[1])
        rows = np.flatnonzero(doubtful)[:_MAX_LOOKS]
        looks = self.around(frame, faces.boxes[rows], heights[rows] / 2, np.ones(len(rows)))
        for row, near in zip(rows, looks, strict=True):
            scores = near.scores * (iou(near.boxes, faces.boxes[row]) > 0.5)
            if scores.max(initial=0) > _SURE:  # any less, and second chances add false faces
                best = scores.argmax()
                faces.boxes[row], faces.scores[row] = near.boxes[best], scores[best]
                assert faces.keypoints is not None and near.keypoints is not None
                faces.keypoints[row] = near.keypoints[best]

    def _run(self, images: list[np.ndarray], scales: list[float]) -> list[np.ndarray]:
        """YOLO's pose rows in each image's own pixels. Images of about one size share a batch."""
        batches: dict[tuple[int, int], dict[int, np.ndarray]] = {}
        for index, (image, scale) in enumerate(zip(images, scales, strict=True)):
            height, width = (max(1, round(side * scale)) for side in image.shape[:2])
            padded = height + -height % _STRIDE, width + -width % _STRIDE
            batches.setdefault(padded, {})[index] = cv2.resize(image, (width, height))
        found = {}
        for shape, scaled in batches.items():
            batch = np.zeros((len(scaled), 3, *shape), np.float32)
            for planes, image in zip(batch, scaled.values(), strict=True):
                for plane, channel in zip(planes, cv2.split(image)[::-1], strict=True):
                    height, width = channel.shape
                    np.multiply(channel, np.float32(1 / 255), out=plane[:height, :width])
            outputs = self._session.run(None, {"images": batch})[0]
            for index, output in zip(scaled, outputs, strict=True):
                rows = found[index] = output[:, output[4] >= _MIN_SCORE].T
                rows[:, :4] /= scales[index]
                rows[:, 5:] /= scales[index]
        return [found[index] for index in range(len(images))]


def _parse(rows: np.ndarray, corner: np.ndarray | int = 0) -> Detections:
    centres, half = rows[:, :2] + corner, rows[:, 2:4] / 2
    landmarks = rows[:, 5:].reshape(-1, 5, 3)[..., :2] + corner
    return Detections(np.hstack([centres - half, centres + half]), rows[:, 4], None, landmarks)
