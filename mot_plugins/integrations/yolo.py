"""Everything that relies on Ultralytics' internals, and nothing else."""

import weakref
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from ultralytics.cfg import entrypoint
from ultralytics.engine.results import Boxes, Results
from ultralytics.nn.modules.head import Detect
from ultralytics.nn.tasks import torch_safe_load
from ultralytics.trackers import track as callbacks
from ultralytics.trackers.utils.reid import ReID
from ultralytics.utils import ARGV, LOGGER, ROOT, YAML, IterableSimpleNamespace, ops
from ultralytics.utils.checks import check_yaml
from ultralytics.utils.downloads import attempt_download_asset

from mot_plugins.adapters.ultralytics import from_ultralytics
from mot_plugins.core import settings
from mot_plugins.core.detections import Detections, Tracks
from mot_plugins.core.errors import InputError, SetupError, suggest
from mot_plugins.models import runtime

if TYPE_CHECKING:
    from mot_plugins.pipeline.tracker import Tracker


class Plugin:
    """One of our trackers, as Ultralytics calls it. It makes one for each stream."""

    make_tracker: ClassVar[Callable[..., "Tracker"]]
    # Read when no row is returned: this makes Ultralytics hide detections that have no id.
    tracked_stracks = (SimpleNamespace(is_activated=False),)

    def __init__(self, args: Any) -> None:
        keys = dict(vars(args))
        self._device = keys.pop("device", None) or "cpu"
        self._settings = settings.complete(keys)
        self._tracker: Tracker | None = None
        self._used = False
        self._predictor: Any = None
        self._carried: list[Tracks] | None = None  # of each frame in a batch

    @property
    def tracker(self) -> "Tracker":
        return self._tracker or self._start()

    @classmethod
    def setup_predictor(cls, predictor: Any) -> None:
        try:
            cls._set_up(predictor)
        except BaseException:
            del predictor.trackers  # or a retry with `persist` would go on without them set up
            raise

    @staticmethod
    def _set_up(predictor: Any) -> None:
        asked = str(predictor.args.device).lower().lstrip("[")
        # Ultralytics moves an ONNX model to the CPU with only a warning.
        if (asked.startswith("cuda") or asked[:1].isdigit()) and predictor.device.type == "cpu":
            raise SetupError(runtime.NO_CUDA)
        first = predictor.trackers[0]
        for plugin in _plugins(predictor):
            if not plugin._tracker:
                people = first._tracker.people if first._tracker else None
                plugin._start(names=predictor.model.names, people=people)
            plugin._predictor = weakref.proxy(predictor)
            plugin._carried = []
        automatic = getattr(first._settings, "reid", None) == "auto"
        if automatic and not hasattr(predictor, "_told_reid"):  # a frame loop would repeat it
            predictor._told_reid = True
            LOGGER.info(f"mot-plugins: reid: auto takes {first.tracker.reid}")
        if first.tracker.needs_features:
            _hook_features(predictor)
        for event, callback in (
            ("on_predict_postprocess_end", _carry),
            ("on_predict_end", _finish),
        ):
            if callback not in predictor.callbacks[event]:
                predictor.add_callback(event, callback)

    @classmethod
    def compute_frame_extras(cls, predictor: Any) -> list[Results]:
        """Each of these reaches `update` as `dets_del`, which is how it gets keypoints."""
        return list(predictor.results)

    def update(
        self, found: Any, image: np.ndarray, feats: Any = None, dets_del: Results | None = None
    ) -> np.ndarray:
        """Rows of box, id, score, class and the detection's index."""
        self._used = True
        if dets_del is not None:
            detections = from_ultralytics(dets_del)
        else:
            detections = Detections(found.xyxy, found.conf, found.cls, features=feats)
        tracks = self.tracker.update(detections, image)
        if self._carried is not None:
            self._carried.append(tracks[tracks.indices < 0])
        tracks = tracks[tracks.indices >= 0]
        oriented = hasattr(found, "xywhr")
        boxes = np.asarray(found.xywhr)[tracks.indices] if oriented else tracks.boxes
        return np.column_stack([_rows(boxes, tracks), tracks.indices]).astype(np.float32)

    def reset(self) -> None:
        # It is also called on each image of a folder, and on a camera's first frame.
        if self._used and (self._predictor is None or self._predictor.dataset.mode == "video"):
            self.tracker.reset()

    def _start(self, **options: Any) -> "Tracker":
        self._tracker = type(self).make_tracker(self._settings, device=self._device, **options)
        return self._tracker


def install(make_tracker: Callable[..., "Tracker"]) -> None:
    Plugin.make_tracker = make_tracker
    callbacks.TRACKER_MAP.update(dict.fromkeys(settings.KINDS, Plugin))
    callbacks.check_yaml = _find_yaml


def trackers_of(model: Any) -> list["Tracker"]:
    return [plugin.tracker for plugin in _plugins(model.predictor)]


def expose_features(model: Any) -> None:
    """Make the results of `model.predict` carry the detector's features, as `feats`."""
    model.add_callback("on_predict_start", _hook_features)


def fit_size(model: Any, imgsz: int, device: torch.device) -> int:
    """The size that `model` will take for `imgsz`. Ultralytics would warn of it on every frame."""
    model.predict(np.zeros((64, 64, 3), np.uint8), imgsz=64, device=device, verbose=False)
    backend = model.predictor.model
    size, used = imgsz + -imgsz % int(backend.stride), max(model.predictor.imgsz)
    if hasattr(backend, "imgsz") and not getattr(backend, "dynamic", False) and used != size:
        raise InputError(f"imgsz: this detector was exported for {used} pixels, and no other size")
    return size


def builtin_defaults(kind: str) -> dict[str, Any]:
    """The keys of one of Ultralytics' trackers."""
    return YAML.load(ROOT / "cfg" / "trackers" / f"{kind}.yaml")


def run_command_line(words: list[str], rename: Callable[[str], str]) -> None:
    """Ultralytics' `yolo` command. A stream's URL passes through `rename` to name its files."""
    argv, clean = ARGV[:], ops.clean_str
    # Under any other name, Ultralytics saves nothing and keeps every frame in memory.
    ARGV[:] = ["yolo", *words]
    ops.clean_str = lambda s: clean(rename(s))
    try:
        entrypoint()
    finally:
        ARGV[:], ops.clean_str = argv, clean


def load_reid(model: str, device: torch.device) -> tuple[str, Callable[..., list[Any]]]:
    """The file of one of Ultralytics' models, downloaded if need be, and its encoder."""
    if Path(model).suffix not in (".pt", ".onnx") or "://" in model:
        raise InputError(f"reid: write ultralytics:MODEL with a .pt or .onnx file, not {model!r}")
    if model.endswith(".onnx"):
        runtime.onnx_runtime()  # or else Ultralytics would install one of its own choice
    try:
        path = attempt_download_asset(str(Path(model).expanduser()))
        if model.endswith(".pt"):
            torch_safe_load(path, safe_only=True)  # refuses a checkpoint that would run code
        encoder = ReID(path, device=device)
    except Exception as error:  # each kind of wrong file fails in its own way
        raise InputError(f"reid: cannot load {model}: {' '.join(str(error).split())}") from error
    if not encoder.is_pt:
        runtime.check_provider(encoder.model.session, device)
    return path, encoder


class BuiltinLinker:
    """One of Ultralytics' trackers as a `Linker`. It holds its boxes still between detections."""

    def __init__(self, keys: Mapping[str, Any], device: torch.device) -> None:
        kind = keys["tracker_type"]
        defaults = builtin_defaults(kind)
        for key in keys.keys() - defaults.keys():
            raise InputError(
                f"{kind} has no setting {key}: {keys[key]!r}; {suggest(key, defaults)}"
            )
        for key, value in keys.items():
            if not isinstance(value, str | None if isinstance(defaults[key], str) else Real):
                raise InputError(f"{key} must be like {defaults[key]!r}, not {value!r}")
        args = IterableSimpleNamespace(**{**defaults, **keys, "device": device})
        try:
            self.tracker: Any = callbacks.TRACKER_MAP[kind](args=args)
        except ValueError as error:
            raise InputError(f"{kind}: {error}") from error
        self._last = Tracks.empty()
        self._offset = self._highest = 0

    def end_shot(self) -> None:
        self.tracker.reset()  # which counts ids from 1 again
        self._last, self._offset = Tracks.empty(), self._highest

    def update(self, detections: Detections | None, frame: np.ndarray) -> Tracks:
        if detections is None:
            last = self._last
            return Tracks(last.boxes, last.ids, last.scores, last.classes, np.full(len(last), -1))
        data = np.column_stack([detections.boxes, detections.scores, detections.classes])
        rows = self.tracker.update(Boxes(data.astype(np.float32), frame.shape[:2]), frame)
        rows = np.asarray(rows, np.float32).reshape(-1, 8)
        ids, classes, indices = rows[:, [4, 6, 7]].T.astype(np.int64)
        self._last = Tracks(rows[:, :4], ids + self._offset, rows[:, 5], classes, indices)
        self._highest = int(self._last.ids.max(initial=self._highest))
        return self._last


def _find_yaml(file: Any, *args: Any, **options: Any) -> str:
    path = str(settings.shipped(file) or check_yaml(file, *args, **options))
    keys = settings.read(path)
    if keys["tracker_type"] in settings.KINDS:
        settings.complete(keys)  # here, as Ultralytics goes on to overwrite a key named device
    return path


def _plugins(predictor: Any) -> list[Plugin]:
    return [each for each in getattr(predictor, "trackers", ()) if isinstance(each, Plugin)]


def _rows(boxes: np.ndarray, tracks: Tracks) -> np.ndarray:
    return np.column_stack([boxes, tracks.ids, tracks.scores, tracks.classes])


def _carry(predictor: Any) -> None:
    """Add the boxes that have no detection. Other tasks would need a mask or keypoints for them."""
    carried = []
    for plugin in _plugins(predictor):
        carried += plugin._carried or []
        plugin._carried = []
    for result, tracks in zip(predictor.results, carried, strict=False):
        if len(tracks) and predictor.args.task == "detect":
            seen = torch.as_tensor(result.boxes.data)
            extra = torch.as_tensor(_rows(tracks.boxes, tracks), dtype=torch.float32).to(
                seen.device
            )
            result.update(boxes=torch.cat([seen, extra]) if len(seen) else extra)


def _finish(predictor: Any) -> None:
    """Free the memory file when a source ends. In a loop over frames, each frame is a source."""
    if predictor.args.mode == "track" and not (
        predictor.source_type.from_img or predictor.source_type.tensor
    ):
        for plugin in _plugins(predictor):
            plugin.tracker.close()


def _hook_features(predictor: Any) -> None:
    layers = getattr(getattr(predictor.model, "model", None), "model", None)
    head = layers[-1] if isinstance(layers, torch.nn.Sequential) else None
    if not isinstance(head, Detect) or head.end2end:
        raise InputError(
            "reid: detector needs a PyTorch YOLO model that uses NMS: choose another backend"
        )

    def keep(module: torch.nn.Module, inputs: tuple[Any, ...]) -> None:
        predictor._feats = list(inputs[0])  # Ultralytics then picks each detection's

    if hasattr(predictor, "_hook"):
        predictor._hook.remove()
    predictor._hook = head.register_forward_pre_hook(keep)
