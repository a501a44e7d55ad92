"""Describing the one subject of a photograph."""

import os
from pathlib import Path

import numpy as np

from mot_plugins.boxes import areas
from mot_plugins.detections import Detections
from mot_plugins.errors import InputError
from mot_plugins.frames import as_bgr, read_image
from mot_plugins.reid.describer import Describer
from mot_plugins.reid.faces import FaceBackend

Photo = str | os.PathLike[str] | np.ndarray


def describe_photo(describer: Describer, photo: Photo) -> np.ndarray:
    """A face backend describes the face that stands out; any other, the whole picture."""
    label = "the photograph" if isinstance(photo, np.ndarray) else photo
    if not isinstance(photo, np.ndarray) and not Path(photo).is_file():
        raise InputError(f"{photo} is not a file: give the path of a photograph")
    image = as_bgr(photo) if isinstance(photo, np.ndarray) else read_image(photo)
    if image is None:
        raise InputError(f"{label} is not a picture that can be read: save it as JPEG or PNG")
    subject = Detections([[0, 0, *image.shape[1::-1]]])
    if isinstance(describer.backend, FaceBackend):
        subject = _main_face(describer.backend, image, label)
    [view] = describer(image, subject)
    if not view:
        raise InputError(f"{describer.spec} cannot describe {label}: use a clearer photograph")
    return view.vector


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
