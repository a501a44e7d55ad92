"""`ObjectTracker`: OpenCV's interface, and the checks on what it is given."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from mot_plugins.core.devices import resolve_device
from mot_plugins.core.errors import InputError, suggest, whole_number
from mot_plugins.core.frames import check_frame
from mot_plugins.odl.encoders import Encoder
from mot_plugins.odl.learners import Learner
from mot_plugins.odl.online import Classifier
from mot_plugins.odl.patches import resample
from mot_plugins.odl.presets import PRESETS
from mot_plugins.odl.target import MIN_SIDE, ExtendedTarget, Target

MAX_ATOMS = 256
MAX_LEVELS = 4
MIN_FRAME = 8  # pixels
MIN_CONTRAST = 2  # grey levels


class ObjectTracker:
    """Follows one object from a box on one frame. Boxes are x, y, width, height.

    `preset` is "default" or "paper". The other parts replace the preset's own: `dictionary` is
    from `odl.learners`, `encoder` from `odl.encoders`, and `classifier` from `odl.online` or
    `odl.struck`. With `images`, the dictionary is learned from them and not from the first frame.
    """

    confidence: float
    """How like the target the last box looked, from 0 to 1."""

    def __init__(
        self,
        preset: str = "default",
        *,
        seed: int = 0,
        device: str = "cpu",
        dictionary: Learner | None = None,
        images: Sequence[np.ndarray] = (),
        update_dictionary: bool | None = None,
        atoms: int | None = None,
        encoder: Encoder | None = None,
        levels: int | None = None,
        classifier: Callable[[np.random.Generator], Classifier] | None = None,
    ) -> None:
        if preset not in PRESETS:
            raise InputError(f"there is no preset {preset!r}: {suggest(str(preset), PRESETS)}")
        parts: dict[str, Any] = {
            "dictionary": dictionary,
            "encoder": encoder,
            "classifier": classifier,
        }
        for name, part in parts.items():
            if part is not None and not callable(part):
                raise InputError(f"{name} takes a part from mot_plugins.odl, not {part!r}")
        parts["update_dictionary"] = update_dictionary
        if atoms is not None:
            parts["atoms"] = whole_number("atoms", atoms, 2, MAX_ATOMS)
        if levels is not None:
            parts["levels"] = tuple(range(1, whole_number("levels", levels, 1, MAX_LEVELS) + 1))
        self._preset = replace(PRESETS[preset], **{k: v for k, v in parts.items() if v is not None})
        self._seed = whole_number("seed", seed, 0, 2**63 - 1)
        self._device = resolve_device(device)
        self._images = [check_frame(image, "each of images", MIN_FRAME) for image in images]
        self._target: Target | None = None
        self.confidence = 0.0

    @torch.inference_mode()
    def init(self, frame: np.ndarray, box: Sequence[float]) -> None:
        """Start on `box`, forgetting any earlier target. What lies outside the frame is cut off."""
        corners = _checked_box(check_frame(frame, side=MIN_FRAME), box)
        start, end = corners[1::-1], corners[:1:-1]
        kind = ExtendedTarget if self._preset.extended else Target
        self._target = kind(
            self._preset,
            frame,
            (start + end) / 2,
            end - start,
            self._images,
            self._seed,
            self._device,
        )
        self._shape = frame.shape[:2]
        self.confidence = 1.0

    @torch.inference_mode()
    def update(self, frame: np.ndarray) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the target is in the next frame, and its box, or else where it was last seen."""
        if self._target is None:
            raise InputError("call init(frame, box) before update(frame)")
        if check_frame(frame, side=MIN_FRAME).shape[:2] != self._shape:
            raise InputError(
                f"the frame is {frame.shape[1]}x{frame.shape[0]}, but the first was "
                f"{self._shape[1]}x{self._shape[0]}: resize it, or call init again"
            )
        found, score = self._target.follow(frame)
        self.confidence = min(max(score, 0.0), 1.0)
        size = np.rint(self._target.size)
        y, x, height, width = map(round, [*(self._target.centre - size / 2), *size])
        return found, (x, y, width, height)


def _checked_box(frame: np.ndarray, box: Sequence[float]) -> np.ndarray:
    """The corners of the part of `box` that is in the frame."""
    try:
        x, y, w, h = np.asarray_chkfinite(box, dtype=float).reshape(4).tolist()
    except (TypeError, ValueError) as error:
        raise InputError(f"a box is four finite numbers x, y, width, height, not {box}") from error
    name = f"the box {x:g},{y:g},{w:g},{h:g}"
    if min(w, h) < MIN_SIDE:
        raise InputError(f"{name} is too small: width and height must be {MIN_SIDE} pixels or more")
    height, width = frame.shape[:2]
    corners = np.clip([x, y, x + w, y + h], 0, [width, height] * 2)
    size = corners[2:] - corners[:2]
    if size.min() < MIN_SIDE - 1e-6:
        raise InputError(f"{name} is outside the {width}x{height} frame: give x,y,width,height")
    # A plain object can be followed by its outline, so look a little past the box.
    around = corners + np.concatenate([-size, size]) / 8
    if _contrast(frame, around) < MIN_CONTRAST:
        raise InputError(f"{name} is on a flat area: draw it around something that can be seen")
    return corners


def _contrast(frame: np.ndarray, corners: np.ndarray) -> float:
    """The spread of a box's pixels without noise and even shading, which cannot be followed."""
    blocks = resample(frame, corners[None], (64, 64)).reshape(16, 4, 16, 4, -1)
    coarse = blocks.mean((1, 3)).reshape(256, -1)
    plane = np.c_[np.ones(256), *np.divmod(np.arange(256), 16)]
    return float((coarse - plane @ np.linalg.lstsq(plane, coarse)[0]).std(0).max())
