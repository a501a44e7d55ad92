"""Constant-velocity Kalman filters for many boxes at once."""

import numpy as np

from mot_plugins.core.boxes import centres, sizes

Noise = float | np.ndarray
"""One value, or one each for centre x, centre y, width and height."""


def _measure(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres(boxes), sizes(boxes)], axis=-1)


class Motion:
    """One row per track. Centre x, centre y, width and height are filtered independently.

    Each noise is a standard deviation per frame, as a share of the box's size.

    Args:
        jitter: of a measured box.
        drift: of a move that the velocity does not explain.
        acceleration: of a change in velocity.
        speed: of a new track's unknown velocity.
    """

    def __init__(self, jitter: Noise, drift: Noise, acceleration: Noise, speed: Noise) -> None:
        self._jitter, self._drift, self._acceleration = jitter**2, drift**2, acceleration**2
        self._speed = speed**2
        # Value, velocity, their variances and their covariance; the last three in box sizes.
        self._state = np.zeros((5, 0, 4))

    @property
    def boxes(self) -> np.ndarray:
        value = self._state[0]
        half = np.maximum(value[:, 2:], 1) / 2
        return np.concatenate([value[:, :2] - half, value[:, :2] + half], axis=1)

    def add(self, boxes: np.ndarray) -> None:
        """Append a row for each box."""
        state = np.zeros((5, len(boxes), 4))
        state[0], state[2], state[3] = _measure(boxes), self._jitter, self._speed
        self._state = np.concatenate([self._state, state], axis=1)

    def keep(self, rows: np.ndarray) -> None:
        self._state = self._state[:, rows]

    def predict(self) -> None:
        value, velocity, value_var, velocity_var, covariance = self._state
        value += velocity
        value_var += 2 * covariance + velocity_var + self._drift
        covariance += velocity_var
        velocity_var += self._acceleration

    def errors(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each box is from each track, in box sizes, and the variance expected of that.

        The shapes are (tracks, boxes, 4) and (tracks, 1, 4).
        """
        value, measured = self._state[0][:, None], _measure(boxes)
        size = np.maximum(value[..., 2:], 1)
        moves = (measured[:, :2] - value[..., :2]) / np.sqrt(size * measured[:, 2:])
        errors = np.concatenate([moves, np.log(measured[:, 2:] / size)], axis=-1)
        return errors, self._state[2][:, None] + self._jitter

    def warp(self, matrix: np.ndarray) -> None:
        """Move every track with the picture, by a (2, 3) similarity transform."""
        linear, moving = matrix[:, :2], self._state[:2]
        moving[..., :2] = moving[..., :2] @ linear.T
        moving[..., 2:] *= np.hypot(*linear[0])
        moving[0, :, :2] += matrix[:, 2]

    def slow(self, rows: np.ndarray, share: float) -> None:
        """Keep only `share` of these tracks' velocity."""
        self._state[1, rows] *= share
        self._state[3, rows] *= share**2
        self._state[4, rows] *= share

    def stir(self, drift: float, acceleration: float, turn: float) -> None:
        """Add noise to the centres that is the same in pixels across and down.

        `drift` and `acceleration` are shares of a box's shorter side, and `turn` of its speed.
        """
        size = np.maximum(self._state[0, :, 2:], 1) ** 2
        side = size.min(axis=1, keepdims=True)
        speed = np.square(self._state[1, :, :2]).sum(axis=1, keepdims=True)
        self._state[2, :, :2] += drift**2 * side / size
        self._state[3, :, :2] += (acceleration**2 * side + turn**2 * speed) / size

    def correct(self, rows: np.ndarray, boxes: np.ndarray, jitter: Noise | None = None) -> None:
        """Take in measured boxes. `jitter` replaces the usual one, and may have a row for each."""
        noise = self._jitter if jitter is None else jitter**2
        state = self._state[:, rows]
        value, velocity, value_var, velocity_var, covariance = state
        total = value_var + noise
        error = (_measure(boxes) - value) / total
        value += value_var * error
        velocity += covariance * error
        velocity_var -= covariance**2 / total
        covariance *= noise / total
        value_var *= noise / total
        self._state[:, rows] = state
