"""Describing the one subject of a photograph."""

import os
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.boxes import areas, centres, sizes
from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError
from mot_plugins.core.frames import as_bgr, read_image
from mot_plugins.reid.describer import Describer, Embeddings
from mot_plugins.reid.faces import FaceBackend

Photo = str | os.PathLike[str] | np.ndarray

_SEARCHES = (320, 640, 1280, 2560)  # long sides; a portrait's face is found only at a small one
_HEIGHT = 128  # pixels at which a face is judged: about what face models take
_ZOOMS = (0.7, 0.8, 0.9, 1, 1.1, 1.2)
_NEAR = 0.6  # face heights within which two boxes are of one face
_EASY = 32  # a search that sees a face this tall has missed none of half its area
_FACE, _SURE = 0.5, 0.75  # the detector's scores
_LEAD = 0.02  # by which one way up must outscore the others


class _Face(NamedTuple):
    centre: complex  # x + iy, from the middle of the picture, so that a quarter turn is a product
    height: float
    area: float
    scores: np.ndarray  # after 0 to 3 quarter turns anticlockwise

    def counts(self, turns: int) -> bool:
        """One that lies another way must be sure: three more chances would add false faces."""
        return bool(self.scores[turns] >= _FACE or self.scores.max() >= _SURE)


def describe_photo(describer: Describer, photo: Photo) -> Embeddings:
    """A face backend describes the face that stands out; any other, the whole picture."""
    if isinstance(photo, np.ndarray):
        label, image = "the photograph", as_bgr(photo)
    else:
        label, image = str(photo), _read(photo)
    subject, embeddings = Detections([[0, 0, *image.shape[1::-1]]]), {}
    for model in describer.models:
        shown = image, subject
        if isinstance(model.backend, FaceBackend):
            shown = upright_face(model.backend.detector, image, label)
        [embedding] = model.describe(*shown)
        if not embedding:
            raise InputError(f"{model.spec} cannot describe {label}: use a clearer photograph")
        embeddings[model.name] = embedding
    return embeddings


def _read(path: str | os.PathLike[str]) -> np.ndarray:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file: give the path of a photograph")
    if (image := read_image(path)) is None:
        raise InputError(f"{path} is not a picture that can be read: save it as JPEG or PNG")
    return image


def upright_face(
    detector: FaceDetector, image: np.ndarray, label: object
) -> tuple[np.ndarray, Detections]:
    """The picture, turned so that its main face is upright, and that face with its landmarks.

    A picture with a large face is also shrunk, so that a model's crop of it does not alias.
    """
    found = _search(detector, image)
    main = max((face for face in found if face.counts(0)), key=lambda f: f.area, default=None)
    if main is None:
        raise InputError(f"no face was found in {label}: use a clearer photograph")
    second, turns = np.argsort(main.scores)[-2:].tolist()
    others = [face.area for face in found if face is not main and face.counts(turns)]
    if main.area < 2 * max(others, default=0):
        raise InputError(f"{label} shows {len(others) + 1} faces: crop it to one")
    scale = min(_HEIGHT / main.height, 1)
    image = _turned(_scaled(image, scale), turns)
    face = _close_up(detector, image, main.centre * scale * (-1j) ** turns, main.height * scale)
    if not face or main.scores[turns] < max(main.scores[second] + _LEAD, _SURE if turns else 0):
        raise InputError(f"cannot tell which way up the face in {label} is: use a clearer one")
    return image, face


def _search(detector: FaceDetector, image: np.ndarray) -> list[_Face]:
    """Faces that lie any way up, from the largest to those too small to matter."""
    faces: list[_Face] = []
    for size in _SEARCHES:
        scale = size / max(image.shape[:2])
        small = _scaled(image, scale)
        places = []
        for turns in range(4):
            turned = _turned(small, turns)
            found = detector(turned, size)
            places += [
                (score, _from_middle(turned, box) * 1j**turns / scale, sizes(box).max() / scale)
                for box, score in zip(found.boxes, found.scores, strict=True)
                if score >= _FACE
            ]
        # The best first: a box found the wrong way up may lie beside its face.
        for _, centre, side in sorted(places, key=lambda place: -place[0]):
            if all(abs(centre - face.centre) > _NEAR * face.height for face in faces):
                faces += _judge(detector, image, centre, side)
        if scale >= 1 or any(f.scores.max() >= _SURE and f.height * scale >= _EASY for f in faces):
            break
    return faces


def _judge(detector: FaceDetector, image: np.ndarray, centre: complex, side: float) -> list[_Face]:
    """The face at this place, if it is one.

    The detector also fires on a face that is upside down, and gives it upright landmarks. Only its
    lower score tells.
    """
    window, _, scale = _window(image, centre, side)
    looks = [_central(detector, _turned(window, turns), _HEIGHT) for turns in range(4)]
    scores = np.array([look.scores.max(initial=0) for look in looks])
    if scores.max() < _FACE:
        return []
    turns = int(scores.argmax())
    [box] = looks[turns].boxes
    centre += _from_middle(window, box) * 1j**turns / scale
    return [_Face(centre, float(sizes(box).max()) / scale, float(areas(box)) / scale**2, scores)]


def _close_up(
    detector: FaceDetector, image: np.ndarray, centre: complex, side: float
) -> Detections:
    """The face at this place, in the picture's pixels: a mean of looks, as landmarks jitter."""
    points, scores = [], []
    for zoom in _ZOOMS:
        window, corner, scale = _window(image, centre, side / zoom)
        if (face := _central(detector, window, zoom * _HEIGHT)) and face.keypoints is not None:
            points.append(np.vstack([face.boxes.reshape(2, 2), face.keypoints[0]]) / scale + corner)
            scores.append(face.scores)
    if not points:
        return Detections()
    mean = np.mean(points, axis=0)
    return Detections([mean[:2].ravel()], np.mean(scores, axis=0), keypoints=[mean[2:]])


def _window(
    image: np.ndarray, centre: complex, side: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """A square of twice the side, black beyond the picture; its corner; and how it was scaled."""
    span = max(round(2 * side), 1)
    middle = np.array(image.shape[1::-1]) / 2 + [centre.real, centre.imag]
    corner = np.round(middle - span / 2)
    square = cv2.warpAffine(image, np.c_[np.eye(2), -corner], (span, span), flags=cv2.INTER_NEAREST)
    scale = 2 * _HEIGHT / span
    return _scaled(square, scale), corner, scale


def _central(detector: FaceDetector, window: np.ndarray, height: float) -> Detections:
    """The best face of about this height in the middle of a window, if any: not a neighbour's."""
    found = detector(window, len(window))
    near = np.hypot(*(centres(found.boxes) - len(window) / 2).T) < _NEAR * height
    found = found[near & (sizes(found.boxes).max(axis=1) > _NEAR * height)]
    return found[np.argsort(-found.scores)[:1]]


def _from_middle(image: np.ndarray, box: np.ndarray) -> complex:
    return complex(*(centres(box) - np.array(image.shape[1::-1]) / 2))


def _scaled(image: np.ndarray, scale: float) -> np.ndarray:
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def _turned(image: np.ndarray, turns: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(image, turns))
