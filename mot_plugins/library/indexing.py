"""From a folder of videos to a library: track each apart, then link them in order of name."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import as_completed
from contextlib import AbstractContextManager, closing
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cv2
import joblib
import torch

from mot_plugins.adapters.files import read_detections
from mot_plugins.core.classes import Classes, Names, count_objects
from mot_plugins.core.devices import resolve_device
from mot_plugins.core.errors import InputError, SetupError, whole_number
from mot_plugins.core.settings import Choice, RennSettings, choose
from mot_plugins.identity.linking import link
from mot_plugins.library import scanning
from mot_plugins.library.summaries import publish
from mot_plugins.library.workers import Submit, on_processes, on_ray
from mot_plugins.pipeline.detectors import guess_names, open_detector, replay
from mot_plugins.pipeline.loop import FileName, Pipeline
from mot_plugins.reid import registry
from mot_plugins.reid.backend import Backend
from mot_plugins.reid.describer import Describer
from mot_plugins.store import file
from mot_plugins.store.file import Contents
from mot_plugins.store.people import People
from mot_plugins.store.recording import record
from mot_plugins.store.result import Result
from mot_plugins.store.shelf import Shelf
from mot_plugins.store.store import Store, store_for

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]
Pool = Callable[[], AbstractContextManager[Submit]]
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Summary:
    videos: int  # in the library
    people: int
    tracked: int  # videos, by this run
    failed: dict[str, str]  # by path: why a video is left out
    damaged: dict[str, str]  # by path: why a video is there only in part
    appearances: Path
    report: Path
    objects: dict[str, int] = field(default_factory=dict)  # by class: ids that are not people


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It reads the video, and writes to no shared disk."""

    path: str
    options: dict[str, Any]  # of `Pipeline`
    empty: Contents  # a memory with nobody in it, which holds the worker to our backend
    backends: dict[str, Backend]  # those that were registered from Python


def track_video(job: Job) -> bytes | Exception:
    """The work for one video, wherever it runs: its encoded result, or what went wrong."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    people = People()
    people.store.contents = contents = deepcopy(job.empty)  # Ray hands arrays over read-only
    for name, backend in job.backends.items():
        registry.register_backend(name, backend)
    try:
        with Pipeline(job.path, overlap=False, people=people, **job.options) as pipeline:
            result = Result(
                record(pipeline, pipeline.tracker.people.resolve), contents, pipeline.reader.damage
            )
    except (InputError, SetupError, OSError) as error:
        return error  # if raised, Ray would put its traceback into the message
    except Exception as error:  # whatever one video does to a decoder, the rest go on
        return RuntimeError(repr(error))
    result.complete()
    return result.encode()


def index(
    folder: FileName,
    memory: FileName,
    *,
    workers: int | None = None,
    ray: str | None = None,
    detector: FileName = "face",
    detections: str | None = None,
    classes: Classes | None = None,
    imgsz: int | None = None,
    tracker: FileName | Choice = "renn",
    device: str | int = "cpu",
    detect_every: int = 1,
    progress: Progress = lambda items, *_: items,
    **settings: Any,
) -> Summary:
    """Track the videos under `folder` that the library `memory` lacks, and add their people to it.

    Args:
        workers: local processes, of one thread each. By default one for each core, or one on a GPU.
        ray: the address of a Ray cluster, to use in their place.
        detections: each video's detections file, from its own folder, such as `{stem}.txt`.
        progress: wraps each long loop, given its items, a label and their number.
        settings: any key of the tracker's YAML file. The rest are as for `track`.
    """
    whole_number("detect_every", detect_every, 1)
    if workers is not None:
        whole_number("workers", workers, 1)
    chosen = choose(tracker, settings)
    if not isinstance(chosen, RennSettings):
        kind = chosen["tracker_type"] if isinstance(chosen, dict) else chosen.tracker_type
        raise InputError(f"a library needs the memory of renn, which {kind} lacks")
    pool, device = _pool(workers, ray, str(device))
    root, store = Path(folder).expanduser().resolve(), store_for(memory)
    assert store.path
    paths, failed = scanning.list_videos(root)
    weights = str(Path(detector).absolute() if Path(detector).is_file() else detector)
    options: dict[str, Any] = {"device": device, "detect_every": detect_every}
    if detections is None:
        # Loading the detector here tells of a bad one once, and downloads once.
        names = open_detector(weights, _CPU, classes=classes, imgsz=imgsz).names or {}
        kept = None if classes is None else list(names.values())
        options |= {"detector": weights, "classes": kept, "imgsz": imgsz}
    else:
        said = replay({}, classes=classes, imgsz=imgsz).names
        names = options["names"] = said or _guess(chosen, detections, paths) or {}
    store.refresh()
    chosen = replace(chosen, reid=store.contents.reid_for(chosen.reid, names), memory=None)
    describer = Describer(chosen.reid, names, _CPU)
    options |= asdict(chosen)

    with store.editing() as contents:
        contents.bind(describer, memory)
        listed = progress(paths, "Listing", len(paths))
        contents.files = scanning.survey(root, listed, contents.files, failed)
        here = {path: contents.files[path] for path in map(str, paths) if path not in failed}
        shelf = Shelf(store.path, contents)
        finished = shelf.check({each.key for each in here.values()})
    store.open()
    with closing(store):
        if store.contents is not contents:
            raise SetupError(f"{memory} was changed by another process: run index again")
        # Copies of one video are tracked once.
        todo = {each.key: path for path, each in reversed(here.items()) if each.key not in finished}
        # The largest go first, so that no worker is left alone with one at the end.
        queue = sorted(todo.values(), key=lambda path: -here[path].size)
        jobs = [_job(path, options, detections, describer, contents) for path in queue]
        errors = {}
        with closing(_outcomes(pool, jobs)) as outcomes:
            for path, outcome in progress(outcomes, "Tracking", len(jobs)):
                if not scanning.is_unchanged(path, here[path]):
                    outcome = "it changed while it was being tracked"
                if isinstance(outcome, str):
                    errors[here[path].key] = outcome
                    continue
                with store.lock:
                    if not contents.library:  # from here on, `forget` must look in its folder
                        contents.make_library()
                        store.save(reserve=False)
                    shelf.write(here[path].key, outcome)
                    finished[here[path].key] = shelf.read(here[path].key).damage
        failed |= {path: errors[each.key] for path, each in here.items() if each.key in errors}
        damaged = {path: why for path, each in here.items() if (why := finished.get(each.key))}
        with store.lock:
            keys = [each.key for each in here.values() if each.key in finished]
            _link(store, shelf, keys, chosen.min_separation, progress)
            kinds = publish(shelf)
            objects = count_objects(map(kinds.get, contents.gallery.identities))
            videos, ids = shelf.count()
            counts = videos, ids - sum(objects.values()), len(jobs) - len(errors)
            return Summary(*counts, failed, damaged, shelf.appearances, shelf.report, objects)


def _pool(workers: int | None, ray: str | None, device: str) -> tuple[Pool, str]:
    """How to start the workers, and what they call their device."""
    if ray is None:
        count = workers or (joblib.cpu_count() if resolve_device(device) == _CPU else 1)
        return partial(on_processes, track_video, count), str(resolve_device(device))
    if workers or device not in ("cpu", "cuda"):
        raise InputError("Ray shares out the work: give no workers, and the device cpu or cuda")
    return partial(on_ray, track_video, ray, device == "cuda"), device


def _guess(settings: RennSettings, detections: str, paths: list[Path]) -> Names | None:
    """What the replayed boxes are, if the backend depends on it."""
    if settings.reid != "auto":
        return None
    errors = []
    for path in paths:
        try:
            if len(found := read_detections(_beside(path, detections))):
                return guess_names(found, path, _CPU)
        except (InputError, OSError) as error:
            errors.append(error)
    raise InputError(f"no video has detections that can be used: {[*errors, 'all are empty'][0]}")


def _beside(video: Path, detections: str) -> Path:
    return video.parent / str(detections).replace("{stem}", video.stem)


def _job(
    path: str, options: dict[str, Any], detections: str | None, describer: Describer, ours: Contents
) -> Job:
    empty = Contents(
        backends={x.name: x.spec for x in describer.models}, learned=ours.learned, library=True
    )
    own = [x for x in describer.models if x.spec.partition(":")[0] not in registry.BUILT_IN]
    options = options | {"detections": detections and _beside(Path(path), detections)}
    return Job(path, options, empty, {model.spec: model.backend for model in own})


def _outcomes(pool: Pool, jobs: list[Job]) -> Generator[tuple[str, bytes | str], None, None]:
    """As each finishes: a video's path, and its encoded result or else why it has none."""
    if not jobs:
        return
    with pool() as submit:
        futures = {submit(job): job.path for job in jobs}
        for future in as_completed(futures):
            outcome = future.exception() or future.result()
            if isinstance(outcome, SetupError | PicklingError):  # every video would fail so
                raise SetupError(f"the workers cannot run: {outcome}") from outcome
            if isinstance(outcome, BaseException):
                yield futures.pop(future), " ".join(str(outcome).split()) or repr(outcome)
            else:
                yield futures.pop(future), outcome


def _link(
    store: Store, shelf: Shelf, keys: list[str], separation: float, progress: Progress
) -> None:
    contents = store.contents
    keys = [key for key in dict.fromkeys(keys) if key not in contents.linked]
    try:
        for key in progress(keys, "Linking", len(keys)):
            result = shelf.read(key)
            contents.make_library()
            video = result.contents.gallery
            contents.linked[key] = link(contents.gallery, video, result.ids, separation)
    except BaseException:
        assert store.path
        store.contents = file.read(store.path)  # or closing would save half of a video's people
        raise
    if keys:
        store.save()  # before any new id is shown
