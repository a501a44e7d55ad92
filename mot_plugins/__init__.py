"""Tracker plugins for Ultralytics YOLO that keep one id per person."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

# Python started in a clone finds this folder first, but adapters and configs lie in the install.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from mot_plugins.adapters.insightface import from_insightface as from_insightface
    from mot_plugins.adapters.supervision import from_supervision as from_supervision
    from mot_plugins.adapters.supervision import to_supervision as to_supervision
    from mot_plugins.adapters.ultralytics import from_ultralytics as from_ultralytics
    from mot_plugins.adapters.yunet import face_detector as face_detector
    from mot_plugins.detections import Detections as Detections
    from mot_plugins.detections import Tracks as Tracks
    from mot_plugins.errors import InputError as InputError
    from mot_plugins.errors import SetupError as SetupError
    from mot_plugins.indexing import index as index
    from mot_plugins.library.search import find as find
    from mot_plugins.odl.tracker import ObjectTracker as ObjectTracker
    from mot_plugins.people import People as People
    from mot_plugins.pipeline import track as track
    from mot_plugins.plugin import identities as identities
    from mot_plugins.plugin import register as register
    from mot_plugins.plugin import release as release
    from mot_plugins.reid.registry import register_backend as register_backend
    from mot_plugins.settings import config as config
    from mot_plugins.trackers.tracker import Tracker as Tracker

# Public names load on first use, so that importing the package costs nothing.
_HOMES = {
    "Detections": "detections",
    "InputError": "errors",
    "ObjectTracker": "odl.tracker",
    "People": "people",
    "SetupError": "errors",
    "Tracker": "trackers.tracker",
    "Tracks": "detections",
    "config": "settings",
    "face_detector": "adapters.yunet",
    "find": "library.search",
    "from_insightface": "adapters.insightface",
    "from_supervision": "adapters.supervision",
    "from_ultralytics": "adapters.ultralytics",
    "identities": "plugin",
    "index": "indexing",
    "register": "plugin",
    "register_backend": "reid.registry",
    "release": "plugin",
    "to_supervision": "adapters.supervision",
    "track": "pipeline",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
