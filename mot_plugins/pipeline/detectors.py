"""Where the loop's detections come from: the face detector, a YOLO model, or a file."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from mot_plugins.adapters.ultralytics import from_ultralytics
from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.boxes import iou, sizes
from mot_plugins.core.classes import Classes, Names, choose_classes, only_class
from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError, SetupError, whole_number
from mot_plugins.models.runtime import onnx_runtime
from mot_plugins.video.reader import Frame, open_source
from mot_plugins.video.urls import without_password

if TYPE_CHECKING:
    from ultralytics import YOLO

log = logging.getLogger(__name__)

FACES = {0: "face"}
_MIN_SCORE = 0.1  # as in `model.track`: weak detections still continue tracks
_SIZES = 32, 8192  # from one cell of a detector's grid to 8K video


@dataclass(frozen=True)
class Detector:
    detect: Callable[[Frame], Detections]
    names: Names | None  # of the classes that it keeps
    model: "YOLO | None" = None
    at_once: int = 1  # frames that may be detected at the same time


def open_detector(
    weights: "str | os.PathLike[str] | YOLO",
    device: torch.device,
    *,
    names: Names | None = None,
    classes: Classes | None = None,
    imgsz: int | None = None,
) -> Detector:
    """`weights` is `face`, a file of YOLO's, or a loaded model. The rest are as for `Pipeline`."""
    size = None if imgsz is None else whole_number("imgsz", imgsz, *_SIZES)
    if weights == "face":
        names = choose_classes(classes, names or FACES, "the face detector")
        find = FaceDetector(device)
        # In large pictures it is by far the slowest stage, so it needs more than one core.
        return Detector(
            lambda frame: find(frame.image, size), names, at_once=min(torch.get_num_threads(), 8)
        )
    model = _load(os.fspath(weights), device) if isinstance(weights, str | os.PathLike) else weights
    if model.task not in ("detect", "segment", "pose", "obb"):
        raise InputError(f"a {model.task} model gives no boxes: use a detection model")
    names = choose_classes(classes, names or model.names, "the detector")
    options: dict[str, Any] = {"conf": _MIN_SCORE, "device": device, "verbose": False}
    if classes is not None:
        options["classes"] = list(names)
    if size:
        from mot_plugins.integrations.yolo import fit_size  # which loads Ultralytics

        options["imgsz"] = fit_size(model, size, device)

    def detect(frame: Frame) -> Detections:
        results: Any = model.predict(frame.image, **options)
        return from_ultralytics(results[0])

    return Detector(detect, names, model)


def replay(
    detections: Mapping[int, Detections],
    *,
    names: Names | None = None,
    classes: Classes | None = None,
    imgsz: int | None = None,
) -> Detector:
    """`classes` chooses among `names`; if there are none, it says what all the boxes are."""
    if imgsz is not None:
        raise InputError("imgsz is for a detector, and replayed detections need none: leave it out")
    nothing, kept = Detections(), None
    if names:
        names = choose_classes(classes, names, "names")
        kept = None if classes is None else list(names)
    elif classes is not None:
        numbers = {0}.union(*(found.classes.tolist() for found in detections.values()))
        names = dict.fromkeys(numbers, only_class(classes))

    def detect(frame: Frame) -> Detections:
        found = detections.get(frame.number, nothing)
        return found if kept is None else found[np.isin(found.classes, kept)]

    return Detector(detect, names)


def guess_names(
    detections: Mapping[int, Detections], source: Path | None, device: torch.device
) -> Names | None:
    """A detections file names no class, so look at a few of its boxes to see if they are faces."""
    try:
        faces = source is not None and _are_faces(detections, source, device)
    except SetupError:
        faces, kind = False, "plain objects, since the face model is not to be had"
    else:
        kind = "faces" if faces else "plain objects"
    advice = "say what they are with --classes, such as person or face"
    log.info("Taking the replayed boxes for %s; %s", kind, advice)
    return FACES if faces else None


def _are_faces(detections: Mapping[int, Detections], source: Path, device: torch.device) -> bool:
    sample = _sample(detections)
    if not sample:
        return False
    widths, heights = sizes(np.concatenate(list(sample.values()))).T
    if not 0.7 < np.median(heights / widths) < 1.9:
        return False
    find = FaceDetector(device)
    votes: list[bool] = []
    with open_source(source) as reader:
        for frame in islice(reader, max(sample)):
            if frame.number in sample:
                faces = find(frame.image)
                overlaps = iou(sample[frame.number][:, None], faces.boxes[faces.scores > 0.5])
                votes += [any(row > 0.4) for row in overlaps]
    return sum(votes) > len(votes) / 2


def _sample(detections: Mapping[int, Detections]) -> dict[int, np.ndarray]:
    """Confident boxes from a dozen early frames, which cost little to decode."""
    early = islice(sorted(detections.items()), 120)
    found = {n: d[sizes(d.boxes).min(axis=1) > 1] for n, d in early}
    scores = [score for frame in found.values() for score in frame.scores]
    floor = np.median(scores) if scores else 0
    confident = [(n, d.boxes[d.scores >= floor][:3]) for n, d in found.items()]
    confident = [(number, boxes) for number, boxes in confident if len(boxes)]
    return dict(confident[:: 1 + len(confident) // 12])


def _load(weights: str, device: torch.device) -> "YOLO":
    from ultralytics import YOLO

    if weights.endswith(".onnx"):
        onnx_runtime()  # or else Ultralytics would install one of its own choice
    try:
        model = YOLO(weights)
        model.predict(np.zeros((64, 64, 3), np.uint8), device=device, verbose=False)
    except Exception as error:  # each format fails in its own way, and some only when first run
        reason = str(error).strip().partition("\n")[0]
        message = f"cannot load the detector {weights} ({reason}): give 'face' or YOLO weights"
        raise InputError(without_password(message)) from None
    return model
