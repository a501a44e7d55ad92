"""Describing the one subject of a photograph."""

import os
from pathlib import Path

import numpy as np

from mot_plugins.core.boxes import areas
from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError
from mot_plugins.core.frames import as_bgr, read_image
from mot_plugins.reid.describer import Describer
from mot_plugins.reid.faces import FaceBackend

Photo = str | os.PathLike[str] | np.ndarray


def describe_photo(describer: Describer, photo: Photo) -> np.ndarray:
    """A face backend describes the face that stands out; any other, the whole picture."""
    if isinstance(photo, np.ndarray):
        label, image = "the photograph", as_bgr(photo)
    else:
        label, image = str(photo), _read(photo)
    subject = Detections([[0, 0, *image.shape[1::-1]]])
    if isinstance(describer.backend, FaceBackend):
        subject = _main_face(describer.backend, image, label)
    [view] = describer(image, subject)
    if not view:
        raise InputError(f"{describer.spec} cannot describe {label}: use a clearer photograph")
    return view.vector


def _read(path: str | os.PathLike[str]) -> np.ndarray:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file: give the path of a photograph")
    if (image := read_image(path)) is None:
        raise InputError(f"{path} is not a picture that can be read: save it as JPEG or PNG")
    return image


def _main_face(backend: FaceBackend, image: np.ndarray, label: object) -> Detections:
    # A portrait's face fills the picture, and is found only at a small scale.
    for size in (320, 640, 1280):
        faces = backend.detector(image, size)
        faces = faces[faces.scores >= 0.5]
        if len(faces):
            order = np.argsort(-areas(faces.boxes))
            largest = areas(faces.boxes[order[:2]])
            if len(faces) > 1 and largest[0] < 2 * largest[1]:
                raise InputError(f"{label} shows {len(faces)} faces: crop it to one")
            return faces[order[:1]]
    raise InputError(f"no face was found in {label}: use a clearer photograph")
