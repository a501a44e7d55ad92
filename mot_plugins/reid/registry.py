"""Backends by name. A name picks from this table, so a config file alone never imports code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mot_plugins.core.classes import is_person
from mot_plugins.core.errors import InputError, suggest
from mot_plugins.models import hub

if TYPE_CHECKING:
    import torch

    from mot_plugins.reid.backend import Backend


@dataclass(frozen=True)
class Entry:
    usage: str
    summary: str
    maker: str  # a class in the module of the backend's name
    needs: Mapping[str, str]  # libraries, and the extra that brings each
    downloads: tuple[hub.Published, ...] = ()


_RUNTIME = {"onnxruntime": "cpu"}
BUILT_IN = {
    "sface": Entry("sface", "faces, by OpenCV's SFace", "SFace", _RUNTIME, (hub.SFACE, hub.YUNET)),
    "osnet": Entry("osnet", "people, by their clothes", "OSNet", _RUNTIME, (hub.OSNET,)),
    "odl": Entry("odl", "any object, with no weights", "OdlBackend", {}),
    "insightface": Entry(
        "insightface[:PACK|FILE]",
        "faces, by InsightFace",
        "InsightFaceBackend",
        {"insightface": "insightface"},
    ),
    "detector": Entry("detector", "a PyTorch YOLO model's own features", "DetectorBackend", {}),
    "ultralytics": Entry(
        "ultralytics:MODEL", "Ultralytics' re-ID models", "UltralyticsBackend", {}
    ),
    "timm": Entry("timm:NAME", "a pretrained timm network", "TimmBackend", {"timm": "timm"}),
    "onnx": Entry("onnx:FILE[?OPTIONS]", "your own ONNX model", "OnnxBackend", _RUNTIME),
}
_registered: dict[str, "Backend"] = {}


def register_backend(name: str, backend: "Backend") -> None:
    """Make your own object available as `reid: NAME`. It needs `describe(frame, detections)`."""
    if name in ("auto", *BUILT_IN) or not name or ":" in name:
        raise InputError(f"a backend cannot be named {name!r}: it is taken, empty or has a colon")
    if isinstance(backend, type) or not callable(getattr(backend, "describe", None)):
        raise InputError(f"a backend is an object with describe(frame, detections): {backend!r}")
    _registered[name] = backend


def choose(reid: str | Sequence[str], class_name: str | None) -> Sequence[str]:
    """The backends that the setting `reid` stands for, for boxes of one class."""
    if reid == "auto":
        return ("sface", "osnet") if class_name and is_person(class_name) else ("odl",)
    return (reid,) if isinstance(reid, str) else reid


def create(spec: str, device: "torch.device") -> "Backend":
    if spec in _registered:
        return _registered[spec]
    name, _, argument = spec.partition(":")
    if name not in BUILT_IN:
        valid = ["auto", *BUILT_IN, *_registered]
        raise InputError(f"reid: there is no backend {spec!r}: {suggest(name, valid)}")
    entry = BUILT_IN[name]
    if (":" not in entry.usage) if argument else entry.usage.startswith(f"{name}:"):
        raise InputError(f"reid: write {entry.usage}, not {spec!r}")
    maker = getattr(import_module(f"mot_plugins.reid.{name}"), entry.maker)
    return maker(device, argument) if argument else maker(device)


def readiness(entry: Entry) -> str:
    for library, extra in entry.needs.items():
        if not find_spec(library):
            return f"needs the [{extra}] extra"
    if not all(hub.find(model) for model in entry.downloads):
        return "downloads its model on first use"
    return "ready, given a model" if ":" in entry.usage else "ready"
