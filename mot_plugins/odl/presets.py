"""What `ObjectTracker` is made of: our choices, and the paper's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mot_plugins.odl.encoders import Encoder, soft_threshold
from mot_plugins.odl.learners import Learner, odl
from mot_plugins.odl.online import Classifier, ReservoirSVM, RunningSVM

GRID = 32
SIDE = 12


@dataclass(frozen=True)
class Layout:
    """Where patches lie on and around a target. Arrays are (y, x)."""

    patch: int
    stride: int
    step: np.ndarray
    """Frame pixels from one patch to the next."""
    box: np.ndarray
    """Patches that the box covers."""
    search: np.ndarray
    """Patches by which the box may move in a frame."""
    train: np.ndarray
    """Patches within which negatives are taken."""


def resampled(size: np.ndarray) -> Layout:
    """Any target becomes about 12 x 12 patches in a region of 32 x 32, so all cost the same."""
    sides = np.clip(SIDE * np.sqrt(size / size[::-1]), SIDE * 2 / 3, SIDE * 3 / 2)
    box = 2 * np.rint(sides / 2).astype(int)
    margin = (GRID - box) // 2
    return Layout(4, 2, size / box, box, margin, margin)


def published(size: np.ndarray) -> Layout:
    """The frame's own pixels, with radii of 30 for search and 60 for training."""
    patch, stride = (6, 2) if size.prod() < 60**2 else (8, 4)
    box = np.maximum(np.rint((size - patch) / stride).astype(int) + 1, 4)
    step = np.full(2, stride)
    return Layout(patch, stride, step, box, 30 // step, 60 // step)


@dataclass(frozen=True)
class Preset:
    layout: Callable[[np.ndarray], Layout]
    colour: bool
    blur: float
    """In pixels. Without it, scores depend on where between patches the target lies."""
    floor: float
    atoms: int
    both_signs: bool
    """Whether each atom's opposite encodes too, which doubles the codes."""
    classifier: Callable[[np.random.Generator], Classifier]
    extended: bool
    """Whether to use what the paper lacks: the template, scale, a motion prior and loss."""
    update_dictionary: bool = True
    dictionary: Learner = odl
    encoder: Encoder = soft_threshold
    levels: tuple[int, ...] = (1, 2, 3)


PRESETS = {
    "default": Preset(
        resampled,
        colour=True,
        blur=0.7,
        floor=100,
        atoms=16,
        both_signs=True,
        classifier=RunningSVM,
        extended=True,
        update_dictionary=False,
    ),
    "paper": Preset(
        published,
        colour=False,
        blur=0,
        floor=10,
        atoms=100,
        both_signs=False,
        classifier=ReservoirSVM,
        extended=False,
    ),
}
