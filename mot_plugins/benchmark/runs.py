"""Running trackers over a benchmark's videos, keeping each finished step so as to resume."""

import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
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
from mot_plugins.core.errors import InputError
from mot_plugins.core.files import replace_file
from mot_plugins.core.table import Table, format_rows
from mot_plugins.evaluation.table import read_table
from mot_plugins.pipeline import detectors
from mot_plugins.pipeline.loop import Pipeline
from mot_plugins.pipeline.tracker import Tracker
from mot_plugins.video.reader import open_source


@dataclass(frozen=True)
class Method:
    tracker: str
    reid: str | None = None

    def __str__(self) -> str:
        return self.tracker + (f" + {self.reid}" if self.reid else "")

    @cached_property
    def keys(self) -> dict[str, Any]:
        """The tracker's settings, as far as they are ours or the user's."""
        chosen = settings.choose(self.tracker, {})
        return chosen if isinstance(chosen, dict) else vars(chosen)

    @property
    def overrides(self) -> dict[str, Any]:
        # A memory file would carry people from one run into the next.
        forget = {"memory": None} if self.keys.get("memory") else {}
        return forget | ({"reid": self.reid} if self.reid else {})

    def check(self, device: str) -> None:
        """Fail now, and not after hours of detection, if something is missing."""
        with Tracker(self.tracker, device=device, **self.overrides) as tracker:
            if tracker.needs_features:
                raise InputError(
                    "benchmark keeps no detector features: use `track --reid detector`, then `eval`"
                )


def combinations(trackers: list[str], backends: list[str]) -> list[Method]:
    """Each tracker with each backend, or once if it takes none."""
    methods = []
    for tracker in trackers:
        takes = backends and "reid" in Method(tracker).keys
        methods += [Method(tracker, reid) for reid in backends] if takes else [Method(tracker)]
    return methods


@dataclass(frozen=True)
class Detected:
    """Everything that a video's detection pass leaves."""

    key: str  # changes with the video, the detector and an upgrade
    frames: list[Detections]
    size: tuple[int, int]
    names: dict[int, str]
    damage: str | None

    def table(self) -> Table:
        """The confident boxes, for fitting ground truth in a way that favours no tracker."""
        sure = [found[found.scores >= 0.5] for found in self.frames]
        frames = np.repeat(np.arange(1, len(sure) + 1), [len(found) for found in sure])
        boxes = np.concatenate([found.boxes for found in sure])
        return Table(frames, np.arange(len(frames)), boxes, np.ones(len(frames)))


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

    def detect(self, sequence: Sequence) -> Detected:
        video, file = sequence.video, None
        if self.detections:
            file = video.parent / self.detections.replace("{name}", video.stem)
        libraries = version("mot-plugins"), version("ultralytics")
        key = _digest(_stamp(video), _stamp(file or Path(self.detector)), libraries)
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
        backend = method.reid and _stamp(Path(method.reid.partition(":")[2] or method.reid))
        key = _digest(detected.key, str(method), method.keys, backend)
        path = self._path("tracks", sequence, key, ".txt")
        if not path.exists():
            with Pipeline(
                sequence.video,
                detections=dict(enumerate(detected.frames, 1)),
                names=detected.names,
                tracker=method.tracker,
                device=self.device,
                **method.overrides,
            ) as pipeline:
                steps = _progress(pipeline, f"{sequence.name}, {method}", len(detected.frames))
                lines = [format_rows(step.number, step.tracks) for step in steps]
            replace_file(path, "".join(lines).encode())
        return read_table(path, truth=False), path

    def _detect(self, sequence: Sequence, file: Path | None) -> bytes:
        device = resolve_device(self.device)
        if file:
            given = read_detections(file)
            detector = detectors.replay(given)
            names = detectors.guess_names(given, sequence.video, device)
        else:
            detector = detectors.open_detector(self.detector, device)
            names = detector.names
        frames = []
        with open_source(sequence.video) as reader:
            for frame in _progress(reader, f"{sequence.name}, detecting", reader.length):
                frames.append(detector.detect(frame))
        size = frame.image.shape[1::-1]
        about = {"size": size, "names": dict(names or {0: "object"}), "damage": reader.damage}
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
