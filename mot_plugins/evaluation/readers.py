"""Ground truth and tracks from files: MOTChallenge, OTB, Music/BBT XML and BBT face tracks."""

import re
from array import array
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler

import numpy as np

from mot_plugins.core.boxes import from_xywh, sizes
from mot_plugins.core.errors import InputError
from mot_plugins.core.table import Table
from mot_plugins.evaluation.text import Rows, check_size, read_rows

MAX_MAT_BYTES = 64_000_000
MAX_IN_FRAME = 2_000

_PEDESTRIAN = 1
_DISTRACTORS = (2, 7, 8, 12)  # MOT16's person on a vehicle, static person, distractor, reflection


def read(path: Path, truth: bool) -> tuple[Table, Rows | None]:
    """The table, and for text and XML the rows behind it, so that a message can name a line."""
    if path.suffix.lower() == ".mat":
        return _face_tracks(path), None
    rows = _trajectories(path) if path.suffix.lower() == ".xml" else read_rows(path)
    if "frame" not in rows.columns:
        return _one_object(rows), rows
    if "id" not in rows.columns:
        raise InputError(f"{path}: the header names no column 'id'")
    table = _many_objects(rows)
    return (_set_aside(table, rows) if truth else table), rows


def checked_frames(rows: Rows) -> np.ndarray:
    frames = rows.whole("frame")
    rows.refuse(frames < 0, "the frame is negative")
    _, where, counts = np.unique(frames, return_inverse=True, return_counts=True)
    rows.refuse(
        counts[where] > MAX_IN_FRAME, f"this frame is over the limit of {MAX_IN_FRAME:,} boxes"
    )
    return frames


def checked_boxes(rows: Rows) -> np.ndarray:
    boxes = rows.boxes()
    rows.refuse(~np.isfinite(boxes.sum(axis=1)), "a value of the box is missing or not finite")
    rows.refuse(sizes(boxes).min(axis=1) < 0, "the box has a negative width or height")
    return boxes


def load_struct(path: Path, name: str) -> list[dict[str, Any]]:
    """A MATLAB file's struct array, as a dict for each element."""
    from scipy.io import loadmat

    check_size(path, MAX_MAT_BYTES)
    try:
        found = loadmat(path, simplify_cells=True, variable_names=[name]).get(name)
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise InputError(f"{path} cannot be read as a MATLAB file before v7.3: {error}") from error
    if not isinstance(found, dict | list):
        raise InputError(f"{path} holds no struct array named {name!r}")
    return [found] if isinstance(found, dict) else found


def _many_objects(rows: Rows) -> Table:
    scores = rows.columns.get("score", np.ones(len(rows.lines)))
    table = Table(checked_frames(rows), rows.whole("id"), checked_boxes(rows), scores)
    if len(table) > 1 and (table.ids == -1).all():
        rows.refuse(table.ids == -1, "every id is -1: these are detections, so track them first")
    if twice := table.repeat():
        first, second = twice
        raise InputError(
            f"{rows.path}, line {rows.lines[second]}: id {table.ids[first]} is repeated in frame "
            f"{table.frames[first]}, after line {rows.lines[first]}; an id has one box in a frame"
        )
    return table


def _set_aside(table: Table, rows: Rows) -> Table:
    scored = table.scores != 0
    distracts = np.zeros(len(table), bool)
    classes = rows.columns.get("class")
    # Other data sets use this column in their own ways, so go by it only where the flags agree.
    if classes is not None and (classes[scored] == _PEDESTRIAN).all():
        distracts = np.isin(classes, _DISTRACTORS)
    if scored.all():
        return table
    return replace(
        table[scored], unscored=table[~scored & ~distracts], distractors=table[distracts]
    )


def _one_object(rows: Rows) -> Table:
    """OTB: a box a frame. One of NaN or of no size means that the object is absent or lost."""
    boxes = rows.boxes()
    rows.refuse(np.isinf(boxes).sum(axis=1) > 0, "a value of the box is not finite")
    ones = np.ones(len(boxes), np.int64)
    frames = ones.cumsum()
    table = Table(frames, ones, boxes, ones.astype(float), annotated=frames)
    return table[sizes(boxes).min(axis=1) > 0]


class _Trajectories(ContentHandler):
    """Collects the rows of Zhang et al.'s XML."""

    _locator: Any

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.person: float | None = None
        self.root = ""
        self.lines, self.values = array("q"), array("d")

    def startElement(self, name: str, attrs: Any) -> None:
        line = self._locator.getLineNumber()
        self.root = self.root or name
        if self.root != "Video" or (name == "Frame" and self.person is None):
            raise InputError(f"{self.path}, line {line}: expected <Video><Trajectory><Frame>")
        try:
            if name == "Trajectory":
                self.person = float(attrs["obj_id"])
            elif name == "Frame":
                box = [float(attrs[key]) for key in ("x", "y", "width", "height")]
                self.values.extend([float(attrs["frame_no"]), self.person or 0, *box])
                self.lines.append(line)
        except KeyError as error:
            raise InputError(f"{self.path}, line {line}: <{name}> has no {error}") from None
        except ValueError as error:
            raise InputError(f"{self.path}, line {line}: {error}") from None

    def endElement(self, name: str) -> None:
        if name == "Trajectory":
            self.person = None


def _trajectories(path: Path) -> Rows:
    from defusedxml import DefusedXmlException, sax

    check_size(path)
    handler = _Trajectories(path)
    try:
        with path.open("rb") as file:
            sax.parse(file, handler)
    except DefusedXmlException:
        line = handler._locator.getLineNumber()
        raise InputError(f"{path}, line {line}: XML entities are not expanded; remove it") from None
    except SAXParseException as error:
        line = error.getLineNumber()
        raise InputError(f"{path}, line {line}: broken XML, {error.getMessage()}") from None
    columns = np.frombuffer(handler.values).reshape(-1, 6).T
    names = ("frame", "id", "x", "y", "w", "h")
    return Rows(
        path, np.frombuffer(handler.lines, np.int64), dict(zip(names, columns, strict=True))
    )


def _face_tracks(path: Path) -> Table:
    """Bäuml et al.'s tracks. Those that the .ids file does not name are not scored."""
    tracks = load_struct(path, "FaceTracks")
    names = _track_names(path)
    people = {name: person for person, name in enumerate(sorted(set(names.values())), 1)}
    parts = [Table.from_tracks([])]
    try:
        for track in tracks:
            frames = np.atleast_1d(track["frames"]).astype(np.int64) + 1  # published from 0
            boxes = np.column_stack([np.atleast_1d(track[key]) for key in "xywh"]).astype(float)
            person = people.get(names.get(int(track["trackerId"]), ""), 0)
            ids, scores = np.full(len(frames), person), np.ones(len(frames))
            parts.append(Table(frames, ids, from_xywh(boxes.reshape(len(frames), 4)), scores))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: each of FaceTracks needs a trackerId, and frames, x, y, w and h of one length"
        ) from error
    table = Table.join(parts)
    named = table[table.ids > 0]
    if twice := named.repeat():
        name, frame = list(people)[named.ids[twice[0]] - 1], named.frames[twice[0]]
        raise InputError(f"{path}: its .ids file puts {name} in frame {frame} twice")
    return replace(named, distractors=table[table.ids == 0])


def _track_names(tracks: Path) -> dict[int, str]:
    name = tracks.stem.removesuffix(".facetracks") + ".ids"
    places = [tracks.with_name(name), tracks.absolute().parent.parent / "ids" / name]
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise InputError(f"{tracks} needs {name}, which names its tracks: put it beside the file")
    check_size(path, MAX_MAT_BYTES)
    names: dict[int, str] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        line = line.strip(",;\t ")
        if found := re.fullmatch(r'"?(\d{1,15})(?:\.0*)?"?[,;\s]+"?(.+?)"?', line):
            if names.setdefault(int(found[1]), found[2]) != found[2]:
                raise InputError(f"{path}, line {number}: track {found[1]} has two names")
        elif line and (names or line.isdigit()):
            raise InputError(f"{path}, line {number}: expected a track's number and a name")
    if not names:
        raise InputError(f"{path} names no tracks: expected lines such as '7 sheldon', in UTF-8")
    return names
