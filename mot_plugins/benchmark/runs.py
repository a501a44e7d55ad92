"""Running trackers over a benchmark's videos, keeping each finished step so as to resume."""

import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mot_plugins.adapters.files import read_detections
from mot_plugins.benchmark.suite import Sequence
from mot_plugins.core import settings
from mot_plugins.core.detections import Detections
from mot_plugins.core.devices import resolve_device
from mot_plugins.core.errors import InputError, suggest
from mot_plugins.core.files import replace_file
from mot_plugins.core.table import Table, format_rows
from mot_plugins.evaluation.table import read_table
from mot_plugins.integrations.yolo import builtin_defaults
from mot_plugins.pipeline import detectors
from mot_plugins.pipeline.loop import Pipeline
from mot_plugins.pipeline.tracker import Tracker
from mot_plugins.video.reader import open_source


@dataclass(frozen=True)
class Method:
    tracker: str
    reid: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the keys of the tracker's file

    def __str__(self) -> str:
        return self.tracker + (f" + {self.reid}" if self.reid else "")

    @cached_property
    def keys(self) -> dict[str, Any]:
        """Every setting that the tracker has, as it is run."""
        backend = {"reid": self.reid} if self.reid else {}
        chosen = settings.choose(self.tracker, {**self.changes, **backend})
        if isinstance(chosen, dict):
            return builtin_defaults(chosen["tracker_type"]) | chosen
        # A memory file would carry people from one run into the next.
        return {key: None if key == "memory" else value for key, value in vars(chosen).items()}

    def check(self, device: str) -> None:
        """Fail now, and not after hours of detection, if something is missing."""
        with Tracker(self.keys, device=device) as tracker:
            if tracker.needs_features:
                raise InputError(
                    "benchmark keeps no detector features: use `track --reid detector`, then `eval`"
                )


def combinations(
    trackers: list[str], backends: list[str], changes: Mapping[str, Any]
) -> list[Method]:
    """Each tracker with each backend, or once if it takes none, and with the keys that it has."""
    if changes.get("memory"):
        raise InputError("benchmark takes no memory file, which would carry people between runs")
    known = {tracker: Method(tracker).keys for tracker in trackers}
    valid = dict.fromkeys(key for keys in known.values() for key in keys)
    for key in changes.keys() - valid.keys():
        raise InputError(f"no tracker here has a setting {key}: {suggest(key, valid)}")
    methods = []
    for tracker, keys in known.items():
        own = {key: value for key, value in changes.items() if key in keys}
        takes = backends if "reid" in keys else []
        methods += [Method(tracker, reid, own) for reid in takes] or [Method(tracker, None, own)]
    return methods


@dataclass(frozen=True)
class Detected:
    """Everything that a video's detection pass leaves."""

    key: str  # changes with the video, the detector, its options and an upgrade
    frames: list[Detections]
    size: tuple[int, int]
    names: dict[int, str]
    damage: str | None

    def table(self) -> Table:
        """The confident boxes, for fitting ground truth in a way that favours no tracker."""
        sure = self._sure()
        frames = np.repeat(np.arange(1, len(sure) + 1), [len(found) for found in sure])
        boxes = np.concatenate([found.boxes for found in sure])
        return Table(frames, np.arange(len(frames)), boxes, np.ones(len(frames)))

    def classes(self) -> list[str]:
        """The known classes of the confident boxes, the commonest first."""
        counts = Counter(number for found in self._sure() for number in found.classes.tolist())
        return [self.names[number] for number, _ in counts.most_common() if number in self.names]

    def _sure(self) -> list[Detections]:
        return [found[found.scores >= 0.5] for found in self.frames]


@dataclass(frozen=True)
class Runner:
    """Detects and tracks, or reads what an earlier run left in `folder`.

    Args:
        detections: a file to replay, relative to each video's folder; {name} is the video's stem.
    """

    folder: Path
    detector: str = "face"
    detections: str | None = None
    device: str = "cpu"
    classes: list[str] | None = None
    imgsz: int | None = None

    def check(self) -> None:
        """Tell once of a wrong class or size, and not for each video."""
        if self.classes or self.imgsz is not None:
            self._open({} if self.detections else None)

    def detect(self, sequence: Sequence) -> Detected:
        video, file = sequence.video, None
        if self.detections:
            file = video.parent / self.detections.replace("{name}", video.stem)
        libraries = version("mot-plugins"), version("ultralytics")
        source = _stamp(file or Path(self.detector))
        key = _digest(_stamp(video), source, self.classes, self.imgsz, libraries)
        path = self._path("detections", sequence, key, ".npz")
        if not path.exists():
            replace_file(path, self._detect(sequence, file))
        with np.load(path) as saved:
            about = json.loads(saved["about"].item())
            columns = {name: saved[name] for name in saved.files if name != "about"}
        ends = columns.pop("counts").cumsum()
        whole = Detections(**columns)
        frames = [whole[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        names = {int(number): name for number, name in about["names"].items()}
        return Detected(key, frames, tuple(about["size"]), names, about["damage"])

    def track(self, sequence: Sequence, detected: Detected, method: Method) -> tuple[Table, Path]:
        """The ids as given live, since the paper's method is online, and the file they are in."""
        specs = np.ravel(method.keys.get("reid", [])).tolist()  # one backend, or a list
        weights = [_stamp(Path(spec.partition(":")[2] or spec)) for spec in specs]
        key = _digest(detected.key, str(method), method.keys, weights)
        path = self._path("tracks", sequence, key, ".txt")
        if not path.exists():
            with Pipeline(
                sequence.video,
                detections=dict(enumerate(detected.frames, 1)),
                names=detected.names,
                tracker=method.keys,
                device=self.device,
            ) as pipeline:
                steps = _progress(pipeline, f"{sequence.name}, {method}", len(detected.frames))
                lines = [format_rows(step.number, step.tracks) for step in steps]
            replace_file(path, "".join(lines).encode())
        return read_table(path, truth=False), path

    def _open(self, given: Mapping[int, Detections] | None) -> detectors.Detector:
        if given is not None:
            return detectors.replay(given, classes=self.classes, imgsz=self.imgsz)
        device = resolve_device(self.device)
        return detectors.open_detector(
            self.detector, device, classes=self.classes, imgsz=self.imgsz
        )

    def _detect(self, sequence: Sequence, file: Path | None) -> bytes:
        given = read_detections(file) if file else None
        detector = self._open(given)
        names = detector.names
        if given is not None and not names:
            names = detectors.guess_names(given, sequence.video, resolve_device(self.device))
        frames = []
        with open_source(sequence.video) as reader:
            for frame in _progress(reader, f"{sequence.name}, detecting", reader.length):
                frames.append(detector.detect(frame))
        size = frame.image.shape[1::-1]
        about = {"size": size, "names": dict(names or {}), "damage": reader.damage}
        columns: dict[str, Any] = {"counts": [len(found) for found in frames]}
        filled = [found for found in frames if len(found)] or [Detections()]
        for name in ("boxes", "scores", "classes", "keypoints"):
            if getattr(filled[0], name) is not None:
                columns[name] = np.concatenate([getattr(found, name) for found in filled])
        content = io.BytesIO()
        np.savez(content, about=json.dumps(about), **columns)
        return content.getvalue()

    def _path(self, kind: str, sequence: Sequence, key: str, suffix: str) -> Path:
        (self.folder / kind).mkdir(parents=True, exist_ok=True)
        return self.folder / kind / f"{sequence.name}-{key}{suffix}"


def _progress(frames: Any, label: str, total: int | None) -> Iterator[Any]:
    return iter(tqdm(frames, label, total, leave=False, unit=" frames", disable=None))


def _stamp(path: Path) -> object:
    """Changes when the file does. Something that is no file goes by its name."""
    if path.is_dir():
        return [_stamp(file) for file in sorted(path.iterdir()) if file.is_file()]
    return (path.name, path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else str(path)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
