"""An id's colour, which is the same in every video and page."""

import colorsys

_GOLDEN = 0.618034


def colour(identity: int) -> tuple[int, int, int]:
    """Red, green and blue in 0..255. Ids close in number differ in hue, or else in shade."""
    saturation, value = ((0.8, 1.0), (0.95, 0.75), (0.45, 1.0))[identity // 5 % 3]
    red, green, blue = colorsys.hsv_to_rgb(identity * _GOLDEN % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)
