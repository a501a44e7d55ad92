"""Descriptors with no weights: a frozen dictionary, soft threshold, and pooling over bands.

The pipeline is the ODL paper's, changed where telling objects apart needs it. A patch keeps its
colour, which contrast normalisation would remove. Patches like the box's surroundings count for
less. The pyramid's cells are horizontal bands, which stay the same when an object turns round.
"""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from mot_plugins.detections import Detections
from mot_plugins.errors import InputError
from mot_plugins.odl.dictionary import learn
from mot_plugins.odl.patches import extract, resample

ATOMS = 128
PATCH, STRIDE = 3, 2
BOX = (24, 8)
"""Rows and columns of patches that a box is scaled to."""
MARGIN = (0, 3)
"""Patches of surroundings on each side of it."""
BANDS = 12
WIDTH = 0.04
"""How far below a patch's best response, as a cosine, an atom still answers."""
SCALE = 1.2
ROUNDS = 8


def windows(
    frame: np.ndarray, boxes: np.ndarray, box: tuple[int, int], margin: tuple[int, int]
) -> np.ndarray:
    """The pixels of `box` (rows, columns) patches over each box, and of `margin` more around."""
    inner = np.array(box) * STRIDE
    outer = inner + 2 * STRIDE * np.array(margin) + PATCH - STRIDE
    grow = (boxes[:, 2:] - boxes[:, :2]) * ((outer / inner - 1) / 2)[::-1]
    return resample(frame, boxes + np.hstack([-grow, grow]), (int(outer[0]), int(outer[1])))


class OdlBackend:
    """Describes any kind of object by its colours and their layout."""

    def __init__(self, device: torch.device) -> None:
        self._atoms = _dictionary().to(device)

    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        if not len(detections):
            return np.zeros((0, BANDS * len(self._atoms)), np.float32)
        return self.pool(self.encode(windows(frame, detections.boxes, BOX, MARGIN))).cpu().numpy()

    def state(self) -> dict[str, np.ndarray]:
        return {"atoms": self._atoms.cpu().numpy().copy()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        if "atoms" not in state or state["atoms"].shape != self._atoms.shape:
            raise InputError("the saved odl dictionary is of another version: start a new memory")
        self._atoms = torch.tensor(state["atoms"]).to(self._atoms)

    def encode(self, pixels: np.ndarray) -> Tensor:
        """Codes (n, rows, columns, atoms), from 0 to 1, of n `windows`."""
        patches = _patches(torch.from_numpy(pixels).to(self._atoms.device))
        responses = patches @ (self._atoms.T / WIDTH)
        return responses.sub_(responses.amax(-1, keepdim=True) - 1).relu_()

    def pool(self, codes: Tensor) -> Tensor:
        """Unit descriptors from the codes of windows of `BOX` and `MARGIN`."""
        rows, columns = BOX
        down = torch.linspace(-1, 1, rows, device=codes.device)
        across = torch.linspace(-1, 1, columns, device=codes.device)
        central, nearby = (-1.5 * across**2).exp(), (-5 * (down[:, None] - down) ** 2).exp()
        shares = codes / codes.sum(-1, keepdim=True)
        inside = shares[:, :, MARGIN[1] : -MARGIN[1]]
        within = nearby @ (central @ inside) / central.sum()
        around = nearby @ (shares.sum(2) - inside.sum(2)) / (2 * MARGIN[1])
        own = (within + 1e-3) / (within + 3 * around + 2e-3)
        weights = central * (inside @ own[..., None])[..., 0] ** 2
        lines = (weights[..., None, :] @ codes[:, :, MARGIN[1] : -MARGIN[1]])[..., 0, :]
        bands = lines.unflatten(1, (BANDS, -1)).amax(2)
        return normalize(bands.sqrt().flatten(1), dim=1)


def _patches(pixels: Tensor) -> Tensor:
    """Each patch's colour and texture, as a unit vector: an atom then answers to those near it."""
    light = ((pixels.float() + 16) / 96).log_()
    # Brightness, red against green, and yellow against blue.
    opponents = light @ light.new_tensor([[1 / 3, 0, -3], [1 / 3, -3, 1.5], [1 / 3, 3, 1.5]])
    patches = extract(opponents, PATCH, STRIDE).unflatten(-1, (-1, 3))
    colour = patches.mean(-2)
    texture = (patches[..., 0] - colour[..., :1]) * (2 / PATCH)
    return normalize(
        torch.cat([colour, texture, torch.full_like(colour[..., :1], 1.4)], -1), dim=-1
    )


@cache
def _dictionary() -> Tensor:
    """Atoms learned from a generated picture, so the same for every video and every process."""
    random = np.random.default_rng(0)
    picture = np.zeros((256, 256, 3), np.uint8)
    # Discs that hide each other have the edges of real scenes. Most things are dark and dull.
    for x, y, size, light, vivid in random.random((3000, 5)):
        colour = (255 * light**2 + 10) * np.exp(random.normal(0, 0.2 * vivid, 3)) - 10
        cv2.circle(picture, (int(256 * x), int(256 * y)), int(3 + 10 * size**2), colour, -1)
    patches = _patches(torch.from_numpy(cv2.GaussianBlur(picture, (0, 0), 0.7))).flatten(0, 1)
    generator = torch.Generator().manual_seed(0)
    return normalize(learn(patches * SCALE, ATOMS, generator, ROUNDS).atoms, dim=1)
