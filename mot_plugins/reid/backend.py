"""What a re-identification backend is."""

from typing import Protocol, runtime_checkable

import numpy as np

from mot_plugins.core.detections import Detections


@runtime_checkable
class Backend(Protocol):
    def describe(self, frame: np.ndarray, detections: Detections) -> np.ndarray:
        """Give an (N, D) descriptor for the N detections of a BGR uint8 frame.

        Only a descriptor's direction is used. A row of zeros means "cannot describe this one".
        """


@runtime_checkable
class Learned(Protocol):
    """A backend whose descriptors depend on arrays that it learned. A memory file keeps them."""

    def state(self) -> dict[str, np.ndarray]: ...

    def restore(self, state: dict[str, np.ndarray]) -> None: ...
