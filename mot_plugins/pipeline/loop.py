"""The loop from a source to tracks: decode, detect, track."""

import logging
import os
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from mot_plugins.adapters.files import read_detections
from mot_plugins.core.classes import Classes, Names
from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.devices import resolve_device
from mot_plugins.core.errors import whole_number
from mot_plugins.core.settings import Choice, RennSettings, choose
from mot_plugins.pipeline.detectors import Detector, guess_names, open_detector, replay
from mot_plugins.pipeline.tracker import Tracker
from mot_plugins.store.people import People
from mot_plugins.video.ahead import ahead
from mot_plugins.video.reader import Frame, Reader, Source, open_source

if TYPE_CHECKING:
    from ultralytics import YOLO

log = logging.getLogger(__name__)

FileName = str | os.PathLike[str]


@dataclass(frozen=True)
class Step(Frame):
    """A frame, with what the tracker made of it."""

    tracks: Tracks  # with the ids as given on this frame
    cut: bool  # this frame begins a new shot
    people: People  # one object for the whole run: what is learned later shows in it too
    names: Names = field(default_factory=dict)  # of the classes in `tracks`, where known


class Pipeline:
    """A source, a detector and a tracker, opened together. Iterate over it once, and close it.

    Args:
        source: a video, a folder of images, a camera's number or a URL.
        detector: `face`, YOLO weights, or a loaded YOLO model.
        detections: a detections file, or `Detections` by frame number, in place of the detector.
        names: class names, where the detector's own are missing or wrong. `{0: "face"}` for faces.
        classes: names or numbers of the classes to keep. For detections that have no `names`, the
            one name that says what they are.
        imgsz: the long side, in pixels, to which the detector scales a frame.
        tracker: `renn`, `odl`, `renn-paper`, one of Ultralytics' trackers, or a YAML file.
        detect_every: run the detector on every Nth frame only, and track between.
        sound: have `reader` collect the sound, which a Writer must then take from it.
        overlap: decode and detect on threads of their own. The result is the same.
        people: another tracker's, to share its identities.
        settings: any key of the tracker's YAML file, such as `reid` or `memory`.
    """

    reader: Reader
    detector: Detector
    tracker: Tracker
    names: Names  # of the chosen classes

    def __init__(
        self,
        source: Source,
        *,
        detector: "FileName | YOLO" = "face",
        detections: FileName | Mapping[int, Detections] | None = None,
        names: Names | None = None,
        classes: Classes | None = None,
        imgsz: int | None = None,
        tracker: FileName | Choice = "renn",
        device: str | int = "cpu",
        detect_every: int = 1,
        sound: bool = False,
        overlap: bool = True,
        people: People | None = None,
        **settings: Any,
    ) -> None:
        self._every, self._overlap = whole_number("detect_every", detect_every, 1), overlap
        self._last_replayed = 0
        where, chosen = resolve_device(device), choose(tracker, settings)
        if detect_every > 1 and isinstance(chosen, RennSettings) and chosen.base == "overlap":
            chosen = replace(chosen, base="odl")  # which sees the objects between detections
        with ExitStack() as stack:
            self.reader = stack.enter_context(open_source(source, sound=sound, threads=overlap))
            if detections is not None:
                if not isinstance(detections, Mapping):
                    detections = read_detections(detections)
                self.detector = replay(detections, names=names, classes=classes, imgsz=imgsz)
                self._last_replayed = max(detections, default=0)
                names = self.detector.names
                if names is None and getattr(chosen, "reid", None) == "auto":
                    names = guess_names(detections, self.reader.path, where)
            else:
                self.detector = open_detector(
                    detector, where, names=names, classes=classes, imgsz=imgsz
                )
                names = self.detector.names
            self.names = names or {}
            self.tracker = Tracker(chosen, names=names or None, device=where, people=people)
            stack.callback(self.tracker.close)
            if self.tracker.needs_features and self.detector.model:
                from mot_plugins.integrations.yolo import expose_features  # which loads Ultralytics

                expose_features(self.detector.model)
            self._stack = stack.pop_all()

    def __iter__(self) -> Iterator[Step]:
        for frame, detections in self._detected():
            tracks = self.tracker.update(detections, frame.image)
            cut, people = self.tracker.cut, self.tracker.people
            yield Step(frame.number, frame.time, frame.image, tracks, cut, people, self.names)
        self.tracker.close()
        if frame.number < self._last_replayed and not self.reader.damage:
            log.warning(
                "The detections go on to frame %d, but %s ends at %d: do they belong together?",
                self._last_replayed,
                self.reader.name,
                frame.number,
            )

    def close(self) -> None:
        """Stop the threads, save the tracker's memory if it has a file, and release the source."""
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _detected(self) -> Iterator[tuple[Frame, Detections | None]]:
        if not self._overlap:
            return map(self._detect, self.reader)
        at_once = self.detector.at_once
        pool = ThreadPoolExecutor(at_once)
        self._stack.callback(pool.shutdown, cancel_futures=True)
        jobs = ahead((pool.submit(self._detect, frame) for frame in self.reader), at_once + 3)
        return (job.result() for job in self._stack.enter_context(closing(jobs)))

    def _detect(self, frame: Frame) -> tuple[Frame, Detections | None]:
        skipped = (frame.number - 1) % self._every
        return frame, None if skipped else self.detector.detect(frame)


def track(source: Source, **options: Any) -> Generator[Step, None, None]:
    """Track through a source, yielding a `Step` for each frame. `Pipeline` lists the options.

    A source that turns out to be damaged or cut short ends with a warning in the log.
    """
    with Pipeline(source, **options) as pipeline:
        yield from pipeline
        if pipeline.reader.damage:
            log.warning("The tracks are partial: %s", pipeline.reader.damage)
