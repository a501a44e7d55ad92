"""YuNet, the face detector: as weights for `YOLO(...)`, and run directly."""

import cv2
import numpy as np
import torch

from mot_plugins.boxes import iou, sizes, to_xywh
from mot_plugins.detections import Detections
from mot_plugins.models import cache, runtime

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
        self._session = cache.shared_session("yunet", runtime.resolve_device(device))

    def __call__(self, frame: np.ndarray, size: int | None = None) -> Detections:
        """`size` is the long side to which the BGR frame is scaled.

        By default it follows the frame, so that 40-pixel faces are found at any resolution.
        """
        side = max(frame.shape[:2])
        sides = [size or max(_SIZE, side // 2)]
        if not size and sides[0] > 1.5 * _SIZE:
            sides.append(_SIZE)
        faces = _parse(np.concatenate([self._run(frame, target / side) for target in sides]))
        boxes, scores = to_xywh(faces.boxes).tolist(), faces.scores.tolist()
        faces = faces[list(cv2.dnn.NMSBoxes(boxes, scores, 0, _MAX_OVERLAP))]
        self._look_closer(frame, faces)
        return faces

    def around(self, frame: np.ndarray, box: np.ndarray, margin: float, scale: float) -> Detections:
        """Every likely face within `margin` pixels of a box, overlapping ones included."""
        left, top, right, bottom = (box + margin * np.array([-1, -1, 1, 1])).clip(0).astype(int)
        region = frame[top:bottom, left:right]
        return _parse(self._run(region, scale), (left, top)) if region.size else Detections()

    def _look_closer(self, frame: np.ndarray, faces: Detections) -> None:
        """A small face scores low in a shrunken frame, so judge it again at its full size."""
        heights = sizes(faces.boxes)[:, 1]
        doubtful = (faces.scores < _SURE) & (heights > _SMALL[0]) & (heights < _SMALL[1])
        for row in np.flatnonzero(doubtful)[:_MAX_LOOKS]:
            near = self.around(frame, faces.boxes[row], heights[row] / 2, 1)
            scores = near.scores * (iou(near.boxes, faces.boxes[row]) > 0.5)
            if scores.max(initial=0) > _SURE:  # any less, and second chances add false faces
                best = scores.argmax()
                faces.boxes[row], faces.scores[row] = near.boxes[best], scores[best]
                assert faces.keypoints is not None and near.keypoints is not None
                faces.keypoints[row] = near.keypoints[best]

    def _run(self, image: np.ndarray, scale: float) -> np.ndarray:
        """YOLO's pose rows, in the pixels of `image`."""
        height, width = (max(1, round(side * scale)) for side in image.shape[:2])
        small = cv2.resize(image, (width, height))
        batch = np.zeros((1, 3, height + -height % _STRIDE, width + -width % _STRIDE), np.float32)
        for plane, channel in zip(batch[0], cv2.split(small)[::-1], strict=True):
            np.multiply(channel, np.float32(1 / 255), out=plane[:height, :width])
        output = self._session.run(None, {"images": batch})[0][0]
        rows = output[:, output[4] >= _MIN_SCORE].T
        rows[:, :4] /= scale
        rows[:, 5:] /= scale
        return rows


def _parse(rows: np.ndarray, corner: tuple[int, int] = (0, 0)) -> Detections:
    centres, half = rows[:, :2] + corner, rows[:, 2:4] / 2
    landmarks = rows[:, 5:].reshape(-1, 5, 3)[..., :2] + corner
    return Detections(np.hstack([centres - half, centres + half]), rows[:, 4], None, landmarks)
