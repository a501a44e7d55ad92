"""Descriptors with no weights: a frozen dictionary, soft threshold, and pooling over bands.

The pipeline is the ODL paper's, changed where telling objects apart needs it. A patch keeps its
colour, which contrast normalisation would remove. Patches like the box's surroundings count for
less. The pyramid's cells are horizontal bands, which stay the same when an object turns round;
each line of patches is summed, and a band is the maximum over its lines.
"""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from mot_plugins.core.detections import Detections
from mot_plugins.core.errors import InputError
from mot_plugins.odl.dictionary import learn
from mot_plugins.odl.patches import extract, resample

ATOMS = 96
PATCH, STRIDE = 3, 2
BOX = (24, 8)  # rows and columns of patches that a box is scaled to
MARGIN = (0, 4)  # patches of surroundings on each side of it
LEVELS = (3, 8)  # bands in each level of the pyramid
WIDTH = 0.02  # how far below a patch's best response, as a cosine, an atom still answers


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

    stranger_distance = 0.9  # faces lie about so far apart, and pedestrians farther
    needs_detail = False  # colours survive blur

    def __init__(self, device: torch.device) -> None:
        self._atoms = _dictionary().to(device)

    @torch.inference_mode()
    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        if not len(detections):
            return np.zeros((0, sum(LEVELS) * len(self._atoms)), np.float32)
        pixels = windows(frame, detections.boxes, BOX, MARGIN)
        descriptors = pool(self.encode(pixels), MARGIN[1]).cpu().numpy()
        descriptors[(pixels == pixels[:, :1, :1]).all((1, 2, 3))] = 0  # nothing is there to see
        return descriptors

    def state(self) -> dict[str, np.ndarray]:
        return {"atoms": self._atoms.cpu().numpy().copy()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        if "atoms" not in state or state["atoms"].shape != self._atoms.shape:
            raise InputError("the saved odl dictionary is of another version: start a new memory")
        self._atoms = torch.tensor(state["atoms"]).to(self._atoms)

    def encode(self, pixels: np.ndarray) -> Tensor:
        """Codes (n, rows, columns, atoms), from 0 to 1, of n `windows`.

        The soft threshold is set by each patch's own best response, so that a code depends on
        nothing else in the batch, and a colour far from every atom still has one.
        """
        responses = _patches(pixels, self._atoms.device) @ (self._atoms.T / WIDTH)
        return responses.sub_(responses.amax(-1, keepdim=True) - 1).relu_()


def pool(codes: Tensor, margin: int) -> Tensor:
    """Unit descriptors from codes that have `margin` columns of surroundings on each side."""
    inside = codes[:, :, margin:-margin]
    lines = (_foreground(codes, margin)[..., None, :] @ inside)[..., 0, :]
    levels = []
    for bands in LEVELS:
        cells = lines.unflatten(1, (bands, -1)).amax(2).sqrt()
        # Halfway to equal bands: one that is mostly background should still count for less.
        cells /= (torch.linalg.vector_norm(cells, dim=2, keepdim=True) + 1e-6).sqrt()
        # The foot of a box holds the most ground and shadow, and is hidden most often.
        levels.append(cells * torch.linspace(1, 0.8, bands, device=codes.device)[:, None])
    return normalize(torch.cat(levels, 1).flatten(1), dim=1)


def _foreground(codes: Tensor, margin: int) -> Tensor:
    """A weight for each patch in the box: high if central, and unlike those beside the box."""
    _, rows, columns, _ = codes.shape
    central, nearby = _spatial_weights(rows, columns - 2 * margin, codes.device)
    shares = codes / codes.sum(-1, keepdim=True)
    inside = shares[:, :, margin:-margin]
    within = nearby @ (central @ inside) / central.sum() + 1e-4
    around = nearby @ (shares[:, :, :margin] + shares[:, :, -margin:]).mean(2) / 2 + 1e-4
    own = within / (within + 1.5 * around)
    return central * (inside @ own[..., None])[..., 0] ** 3


@cache
def _spatial_weights(rows: int, columns: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """How central each column is, and how near each row is to each other."""
    down, across = (torch.linspace(-1, 1, count, device=device) for count in (rows, columns))
    return (-(across**2)).exp(), (-5 * (down[:, None] - down) ** 2).softmax(1)


def _patches(pixels: np.ndarray, device: torch.device) -> Tensor:
    """Each patch's colour and texture, as a unit vector: an atom then answers to those near it."""
    light = torch.from_numpy(pixels).to(device).float().add_(16).div_(96).log_()
    patches = extract(light, PATCH, STRIDE) @ _projection(device)
    patches[..., -1] = 1.4  # a constant, so that a vector's direction also tells its length
    return patches.div_(torch.linalg.vector_norm(patches, dim=-1, keepdim=True))


@cache
def _projection(device: torch.device) -> Tensor:
    """From a patch's BGR pixels to its mean colour, each pixel's brightness above it, and a 0."""
    count = PATCH**2
    # Brightness; red against green and yellow against blue, stressed as light changes them less.
    opponents = torch.tensor([[1 / 3, 0, -3], [1 / 3, -3, 1.5], [1 / 3, 3, 1.5]])
    texture = (torch.eye(count) - 1 / count).repeat_interleave(3, 0) * 2.5 / count
    parts = [opponents.repeat(count, 1) / count, texture, torch.zeros(3 * count, 1)]
    return torch.cat(parts, 1).to(device)


@cache
def _dictionary() -> Tensor:
    """Atoms learned from a generated picture, so the same for every video and every process."""
    random = np.random.default_rng(0)
    picture = np.zeros((256, 256, 3), np.uint8)
    # Discs that hide each other have the edges of real scenes. Most things are dark and dull.
    for x, y, size, light, vivid in random.random((3000, 5)):
        colour = (255 * light**2 + 10) * np.exp(random.normal(0, 0.5 * vivid, 3)) - 10
        cv2.circle(picture, (int(256 * x), int(256 * y)), int(3 + 10 * size**2), colour, -1)
    patches = _patches(cv2.GaussianBlur(picture, (0, 0), 0.7), torch.device("cpu")).flatten(0, 1)
    generator = torch.Generator().manual_seed(0)
    # The lasso's penalty is set for patches of about this length.
    return normalize(learn(5 * patches, ATOMS, generator, rounds=16).atoms, dim=1)
