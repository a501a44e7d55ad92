"""Any ONNX model that turns an image into a vector."""

from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import torch

from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError, suggest
from mot_plugins.core.files import digest
from mot_plugins.models import runtime
from mot_plugins.reid import crops

_KEYS = ("order", "mean", "std", "size")
_EXAMPLE = "onnx:model.onnx?order=rgb&mean=127.5&std=127.5"


class OnnxBackend:
    """`argument` is `FILE?order=rgb&mean=M&std=S&size=HxW`. What it leaves out is ImageNet's."""

    def __init__(self, device: torch.device, argument: str) -> None:
        name, _, query = argument.partition("?")
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"reid: there is no file '{name}': write it as {_EXAMPLE}")
        options = dict(parse_qsl(query, keep_blank_values=True))
        for key in options.keys() - set(_KEYS):
            raise InputError(f"reid: onnx has no option {key!r}: {suggest(key, _KEYS)}")
        self._session = runtime.open_session(path, device)
        self._input = self._session.get_inputs()[0]
        try:
            self._rgb = {"rgb": True, "bgr": False}[options.get("order", "rgb").lower()]
            self._mean = _channels(options.get("mean"), crops.IMAGENET_MEAN)
            self._std = _channels(options.get("std"), crops.IMAGENET_STD)
        except (KeyError, ValueError) as error:
            raise InputError(f"reid: cannot read '{query}': write it as {_EXAMPLE}") from error
        if min(self._std) <= 0:
            raise InputError(f"reid: std must be above 0, not {options['std']}")
        shape = self._input.shape
        if len(shape) != 4 or shape[1] != 3 or self._input.type != "tensor(float)":
            raise InputError(f"reid: {name} must take float32 of shape (N, 3, H, W), not {shape}")
        size = options["size"].split("x") if "size" in options else map(str, shape[2:])
        sides = [int(side) if side.isdecimal() else 0 for side in size]
        fixed = [side if isinstance(side, int) else None for side in shape[2:]]
        if len(sides) != 2 or any(
            not a or b not in (a, None) for a, b in zip(sides, fixed, strict=True)
        ):
            raise InputError(f"reid: {name} takes {shape}: give a size=HEIGHTxWIDTH that fits")
        self._size = (sides[0], sides[1])
        self.fingerprint = f"{digest(path)} {self._rgb} {self._mean} {self._std} {self._size}"

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        images = crops.batch(frame, detections.boxes, self._size, self._mean, self._std, self._rgb)
        # A graph with a fixed batch gets that many images each time.
        step = self._input.shape[0] if isinstance(self._input.shape[0], int) else len(images)
        parts = [
            self._session.run(None, {self._input.name: np.resize(part, (step, *part.shape[1:]))})[0]
            for part in np.split(images, range(step, len(images), step))
        ]
        return np.concatenate(parts)[: len(images)].reshape(len(images), -1)


def _channels(text: str | None, default: tuple[float, ...]) -> list[float]:
    values = default if text is None else [float(value) for value in text.split(",")]
    return np.broadcast_to(values, 3).tolist()
