"""Boxes and labels on a frame."""

from collections.abc import Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mot_plugins.core.colours import colour
from mot_plugins.core.detections import Tracks
from mot_plugins.core.table import Namer, Table, nameless

Colour = tuple[int, int, int]  # blue, green, red


def draw_tracks(
    image: np.ndarray,
    tracks: Tracks | Table,
    name: Namer = nameless,
    classes: Mapping[int, str] | None = None,
) -> np.ndarray:
    """A copy of `image` with each box, its id, name and class (by id), in the id's own colour."""
    image = image.copy()
    height, width = image.shape[:2]
    line = max(2, _text_size(image) // 10)
    corners = np.clip(tracks.boxes, 0, [width - 1, height - 1] * 2).round().astype(int).tolist()
    rows = list(zip(tracks.ids.tolist(), corners, strict=True))
    for identity, (left, top, right, bottom) in rows:
        cv2.rectangle(image, (left, top), (right, bottom), colour(identity)[::-1], line)
    for identity, (left, top, _, _) in rows:  # last, so that no box crosses a label
        who, what = name(identity), classes and classes.get(identity)
        text = f"{identity} {who} ({what})" if who and what else f"{identity} {who or what or ''}"
        draw_label(image, text, left - line // 2, top, colour(identity)[::-1])
    return image


def draw_label(image: np.ndarray, text: str, left: int, bottom: int, background: Colour) -> None:
    """Write `text` on a patch of colour, moved inside the picture if it would stick out."""
    patch = _label(text, background, _text_size(image))[: image.shape[0], : image.shape[1]]
    rows, columns = patch.shape[:2]
    top = min(max(bottom - rows, 0), image.shape[0] - rows)
    left = min(max(left, 0), image.shape[1] - columns)
    image[top : top + rows, left : left + columns] = patch


def _text_size(image: np.ndarray) -> int:
    return max(12, min(image.shape[:2]) // 28)


@lru_cache(maxsize=512)
def _label(text: str, background: Colour, size: int) -> np.ndarray:
    text = " ".join(text.split())
    text = text if len(text) <= 50 else f"{text[:49]}…"
    font, margin = _font(size), size // 4
    patch = Image.new(
        "RGB", (round(font.getlength(text)) + 2 * margin, sum(font.getmetrics())), background
    )
    ink = "black" if np.dot(background, (0.11, 0.59, 0.3)) > 125 else "white"
    ImageDraw.Draw(patch).text((margin, 0), text, ink, font)
    return np.asarray(patch)


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which Matplotlib ships: OpenCV 4 and Pillow have no accents of their own."""
    spec = find_spec("matplotlib")  # importing it would take longer than drawing a short video
    assert spec and spec.origin
    fonts = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(fonts / "DejaVuSans-Bold.ttf", size)
