"""YuNet, the face detector: as weights for `YOLO(...)`, and run directly."""

import hashlib

import cv2
import numpy as np
import torch
from platformdirs import user_cache_path

from mot_plugins.boxes import to_xywh
from mot_plugins.detections import Detections
from mot_plugins.files import replace_file
from mot_plugins.models import graphs, hub, runtime

_STRIDE = 32
_SIZE = 640  # the long side that close-ups need: YuNet misses faces over about 400 pixels
_MIN_SCORE = 0.1  # as in `model.track`
_MAX_OVERLAP = 0.4


def face_detector() -> str:
    """Path of weights for `YOLO(...)`: a pose model with the class `face` and five keypoints."""
    runtime.onnx_runtime()  # or else Ultralytics would install one of its own choice
    model = graphs.yunet(hub.fetch(hub.YUNET))
    folder = user_cache_path("mot-plugins", ensure_exists=True)
    path = folder / f"yunet-{hashlib.sha256(model).hexdigest()[:12]}.onnx"
    if not path.is_file() or path.read_bytes() != model:
        replace_file(path, model)
    return str(path)


class FaceDetector:
    """Finds faces and their five landmarks, without Ultralytics.

    Args:
        size: the long side to which frames are scaled. By default it follows the frame, so that
            faces from about 30 pixels up are found at any resolution.
    """

    def __init__(self, device: str | torch.device = "cpu", size: int | None = None) -> None:
        model = graphs.yunet(hub.fetch(hub.YUNET))
        self._session = runtime.open_session(model, runtime.resolve_device(device))
        self._size = size

    def __call__(self, frame: np.ndarray, size: int | None = None) -> Detections:
        size = size or self._size
        side = max(frame.shape[:2])
        sides = [size or max(_SIZE, side // 2)]
        if not size and sides[0] > 1.5 * _SIZE:
            sides.append(_SIZE)
        faces = _parse(np.concatenate([self._run(frame, target / side) for target in sides]))
        kept = cv2.dnn.NMSBoxes(
            to_xywh(faces.boxes).tolist(), faces.scores.tolist(), 0, _MAX_OVERLAP
        )
        return faces[list(kept)]

    def candidates(self, image: np.ndarray, scale: float) -> Detections:
        """Every likely face at one scale, overlapping ones included."""
        return _parse(self._run(image, scale))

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


def _parse(rows: np.ndarray) -> Detections:
    centres, half = rows[:, :2], rows[:, 2:4] / 2
    landmarks = rows[:, 5:].reshape(-1, 5, 3)[..., :2]
    return Detections(np.hstack([centres - half, centres + half]), rows[:, 4], None, landmarks)
