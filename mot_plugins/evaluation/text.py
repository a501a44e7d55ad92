"""Rows of numbers from a text file, however a program or a spreadsheet saved them."""

import csv
import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from mot_plugins.core.boxes import from_xywh
from mot_plugins.core.errors import InputError

MAX_BYTES = 256_000_000

MOT = ("frame", "id", "x", "y", "w", "h", "score", "class", "visibility", "z")
OTB = ("x", "y", "w", "h")

# What headers call each column, in lower case without spaces or punctuation.
_HEADINGS = {
    "frame": "frame frames frameid frameno framenumber framenum frameidx frameindex",
    "id": "id trackid trackerid track objectid objid targetid identity personid",
    "x": "x x1 xmin left bbleft bboxleft bboxx",
    "y": "y y1 ymin top bbtop bboxtop bboxy",
    "w": "w width bbwidth bboxwidth bboxw",
    "h": "h height bbheight bboxheight bboxh",
    "x2": "x2 xmax right",
    "y2": "y2 ymax bottom",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "score": "score conf confidence flag",
    "class": "class classid",
}
_COLUMNS = {word: name for name, words in _HEADINGS.items() for word in words.split()}
_LAYOUTS = (OTB, ("x", "y", "x2", "y2"), ("cx", "cy", "w", "h"))
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_COMMENT = re.compile(r"```|#(?![A-Z/0]+[!?]|N/A)")  # and not a spreadsheet's error, as #DIV/0!
_GROUPED = re.compile(r"[-+]?\d{1,3}(,\d{3})+\.\d+")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Rows:
    """A file's columns by name, and the line on which each row stood."""

    path: Path
    lines: np.ndarray
    columns: dict[str, np.ndarray]

    def refuse(self, wrong: np.ndarray, reason: str) -> None:
        """Raise at the first row that is wrong."""
        if wrong.any():
            raise InputError(f"{self.path}, line {self.lines[wrong.argmax()]}: {reason}")

    def whole(self, name: str) -> np.ndarray:
        values = self.columns[name]
        self.refuse(values != np.round(values), f"the {name} is not a whole number")
        self.refuse(abs(values) >= 2**53, f"the {name} is too large")
        return values.astype(np.int64)

    def boxes(self) -> np.ndarray:
        layout = next(names for names in _LAYOUTS if set(names) <= set(self.columns))
        boxes = np.stack([self.columns[name] for name in layout], axis=1)
        if "cx" in layout:
            boxes[:, :2] -= boxes[:, 2:] / 2
        return boxes if "x2" in layout else from_xywh(boxes)


def check_size(path: Path, limit: int = MAX_BYTES) -> None:
    if not path.exists() or path.is_dir():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 10**6} MB: split it")


def read_rows(path: Path) -> Rows:
    """Read MOTChallenge or OTB rows, by the header if there is one and else by position."""
    check_size(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = _content(path, file)
        above: list[tuple[int, str]] = []
        for first in lines:
            if _is_data(first[1]):
                return _parse(path, above, first, lines)
            above.append(first)
            if len(above) > 20:
                break
    if above and not _header(re.split(r"[,;\t ]+", above[-1][1])):
        number, line = above[0]
        raise InputError(f"{path}, line {number}: expected rows of numbers, not {line[:40]!r}")
    return Rows(path, np.zeros(0, np.int64), dict.fromkeys(MOT[:7], np.zeros(0)))


def _content(path: Path, file: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file, 1):
        if "\0" in line:
            raise InputError(f"{path}, line {number}: this is not UTF-8 text; save it as that")
        if len(line) > 10_000:
            raise InputError(f"{path}, line {number}: longer than the limit of 10,000 characters")
        line = line.strip(" \n\x1a\ufeff")
        if line.strip(',;\t "\xa0'):
            yield number, line


def _is_data(line: str) -> bool:
    cells = re.findall(r'[^,;|\s"]+', line)
    numbers = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
    numeric = 2 * sum(numbers) > len(cells) > 1 or (len(cells) > 5 and all(numbers[:2]))
    unnamed_header = len(cells) > 5 and cells == [str(n) for n in range(len(cells))]  # by pandas
    return numeric and not _COMMENT.match(line) and not unnamed_header


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.split(separator)


def _header(cells: Sequence[str]) -> dict[str, int]:
    """The place of each known column, or nothing if these headings do not name a box."""
    places: dict[str, int] = {}
    for place, cell in enumerate(cells):
        word = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower())
        # Beside bb_left and bb_top, MOTChallenge's x and y are a position in the world.
        if word in _COLUMNS and not (word in ("x", "y") and word in places):
            places[_COLUMNS[word]] = place
    return places if any(set(names) <= set(places) for names in _LAYOUTS) else {}


def _places(where: str, width: int, headers: list[dict[str, int]]) -> dict[str, int]:
    named = next((header for header in reversed(headers) if header), {})
    if named and (width == 4 or {"frame", "id"} <= set(named)):
        return named
    if named:  # a box under known headings, beside a frame and an id under others
        taken = {name: place for name, place in named.items() if place < 2}
        if taken.items() <= {"frame": 0, "id": 1}.items():
            return {"frame": 0, "id": 1} | named
        if "frame" in named:
            return named
        raise InputError(f"{where}: the header above names no column 'frame'")
    if width == 4:
        return {name: place for place, name in enumerate(OTB)}
    if width < 6:
        raise InputError(f"{where}: a short row of {width} values; expected {','.join(MOT[:6])}")
    # Of nine columns, as in MOT16's ground truth, the eighth is a class; of ten, it is a position.
    return {
        name: place for place, name in enumerate(MOT[: 8 if width in (8, 9) else min(width, 7)])
    }


def _width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _parse(
    path: Path,
    above: list[tuple[int, str]],
    first: tuple[int, str],
    rest: Iterator[tuple[int, str]],
) -> Rows:
    separator = next((s for s in ";\t|, " if _width(_split(first[1], s)) >= 4), ",")
    if separator == "," and re.search(r"\d +\d", first[1]):  # spaces, with decimal commas
        separator = " "
    cells = _split(first[1], separator)
    indent = next(place for place, cell in enumerate(cells) if cell.strip())
    width = _width(cells) - indent
    headers = [_header(_split(line.lstrip("# "), separator)[indent:]) for _, line in above]
    places = _places(f"{path}, line {first[0]}", width, headers)
    places = {name: at for name, at in places.items() if at < width or name not in MOT[6:]}
    if "class" in places and not _NUMBER.fullmatch(cells[places["class"] + indent].strip()):
        del places["class"]  # a name, where only MOT16's numbers have a meaning
    needed = max(places.values()) + 1
    wanted = [place + indent for place in places.values()]

    numbers, values, commas = array("q"), array("d"), _DecimalCommas(path)
    for number, line in chain([first], rest):
        if _COMMENT.match(line) or (above and line == above[-1][1]):
            continue
        cells = _split(line, separator)
        found = _width(cells) - indent
        if found < needed or (found > width and not 7 <= width < found <= len(MOT)):
            raise InputError(
                f"{path}, line {number}: a {'short' if found < needed else 'long'} row of "
                f"{found} values; expected {max(width, needed)}, as {', '.join(places)}"
            )
        try:
            values.extend([float(cells[place]) for place in wanted])
        except ValueError:
            values.extend([commas.read(cells[place], number) for place in wanted])
        if "." in line and not commas.point:
            commas.point = number
        numbers.append(number)
    commas.check()
    columns = np.frombuffer(values).reshape(-1, len(places)).T
    return Rows(path, np.frombuffer(numbers, np.int64), dict(zip(places, columns, strict=True)))


@dataclass
class _DecimalCommas:
    """Reads 379,9 as 379.9, and refuses a file where a comma might mark thousands."""

    path: Path
    point: int = 0  # the first line with a decimal point
    first: str = ""  # where the first comma is
    certain: bool = False

    def read(self, cell: str, line: int) -> float:
        cell = re.sub(r"[\xa0\u202f]", "", cell.strip())
        where = f"{self.path}, line {line}: {cell[:40]!r}"
        if _GROUPED.fullmatch(cell):
            cell = cell.replace(",", "")
        if "," in cell:
            self.first = self.first or where
            self.certain |= not _THOUSANDS.fullmatch(cell)
        try:
            return (
                float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if cell else math.nan
            )
        except ValueError:
            advice = "; remove its thousands separator" if "," in cell and "." in cell else ""
            raise InputError(f"{where} is not a plain number{advice}") from None

    def check(self) -> None:
        if self.first and (self.point or not self.certain):
            raise InputError(
                f"{self.first} may have a decimal comma or a thousands separator; "
                "save the file with decimal points and no separators"
            )
