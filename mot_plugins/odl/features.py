"""The feature pipeline for one target: where patches are cut, and the dictionary they meet."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from mot_plugins.core.frames import as_bgr
from mot_plugins.odl.dictionary import BATCH, OnlineDictionary, draw, leading_atoms
from mot_plugins.odl.patches import extract, normalise, resample
from mot_plugins.odl.presets import Layout, Preset
from mot_plugins.odl.pyramid import Pyramid
from mot_plugins.odl.region import Region

MIN_ATOM_OVERLAP = 0.9
GENERAL_PATCHES = 100_000


class Features:
    """Encodes regions of frames. Pairs are in the order (y, x); `step` is in frame pixels."""

    def __init__(
        self, preset: Preset, layout: Layout, generator: torch.Generator, device: torch.device
    ) -> None:
        self._preset, self._layout = preset, layout
        self._generator, self._device = generator, device
        self._pyramid = Pyramid((int(layout.box[0]), int(layout.box[1])), preset.levels)
        self._leading: set[int] | None = None

    def start(
        self, frame: np.ndarray, centre: np.ndarray, step: np.ndarray, images: Sequence[np.ndarray]
    ) -> None:
        """Learn the dictionary: from `images`, or else from the target and its surroundings."""
        local = self._cut(frame, centre, step, self._layout.train // 2).flatten(0, 1)
        general = [
            draw(
                self._patches(image).flatten(0, 1), GENERAL_PATCHES // len(images), self._generator
            )
            for image in images
        ]
        source = torch.cat(general) if general else local
        atoms = self._preset.dictionary(source, self._preset.atoms, self._generator)
        self._dictionary = OnlineDictionary(atoms.to(local))
        # Codes of about unit size let one gamma serve every encoder.
        self._gain = 0.75 / max(float(self._encode(local).max()), 1e-6)

    def region(
        self, frame: np.ndarray, centre: np.ndarray, step: np.ndarray, margin: np.ndarray
    ) -> Region:
        self._latest = self._cut(frame, centre, step, margin)
        return Region(self._encode(self._latest) * self._gain, self._pyramid, margin)

    def adapt(self, region: Region, target: np.ndarray) -> None:
        """Update the dictionary from the latest region, if the target's leading atoms changed."""
        top, left = np.rint(region.margin + target).astype(int)
        rows, columns = self._pyramid.box
        leading = leading_atoms(region.codes[top : top + rows, left : left + columns])
        if self._leading and len(leading & self._leading) < MIN_ATOM_OVERLAP * len(leading):
            self._dictionary.update(draw(self._latest.flatten(0, 1), BATCH, self._generator))
        self._leading = leading

    def _cut(
        self, frame: np.ndarray, centre: np.ndarray, step: np.ndarray, margin: np.ndarray
    ) -> Tensor:
        layout = self._layout
        pixels = (layout.box + 2 * margin - 1) * layout.stride + layout.patch
        half = pixels * step / (2 * layout.stride)
        corners = np.concatenate([(centre - half)[::-1], (centre + half)[::-1]])
        return self._patches(resample(frame, corners[None], tuple(pixels.tolist()))[0])

    def _patches(self, image: np.ndarray) -> Tensor:
        image = as_bgr(image)
        if not self._preset.colour:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if self._preset.blur:
            image = cv2.GaussianBlur(image, (3, 3), self._preset.blur)
        pixels = torch.from_numpy(np.atleast_3d(image).copy()).to(self._device)
        patches = extract(pixels, self._layout.patch, self._layout.stride)
        return normalise(patches, self._preset.floor)

    def _encode(self, patches: Tensor) -> Tensor:
        atoms = self._dictionary.atoms
        if self._preset.both_signs:
            atoms = torch.cat([atoms, -atoms])
        return self._preset.encoder(patches, atoms)
