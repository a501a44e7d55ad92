"""Tracker plugins for Ultralytics YOLO that keep one id per person."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from mot_plugins.store import after_library_edit

# Python started in a clone finds this folder first, but adapters and configs lie in the install.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from mot_plugins.adapters.insightface import from_insightface as from_insightface
    from mot_plugins.adapters.supervision import from_supervision as from_supervision
    from mot_plugins.adapters.supervision import to_supervision as to_supervision
    from mot_plugins.adapters.ultralytics import from_ultralytics as from_ultralytics
    from mot_plugins.adapters.yunet import face_detector as face_detector
    from mot_plugins.core.detections import Detections as Detections
    from mot_plugins.core.detections import Tracks as Tracks
    from mot_plugins.core.errors import InputError as InputError
    from mot_plugins.core.errors import SetupError as SetupError
    from mot_plugins.core.settings import config as config
    from mot_plugins.library.indexing import index as index
    from mot_plugins.library.search import find as find
    from mot_plugins.odl.tracker import ObjectTracker as ObjectTracker
    from mot_plugins.pipeline.loop import track as track
    from mot_plugins.pipeline.plugin import identities as identities
    from mot_plugins.pipeline.plugin import register as register
    from mot_plugins.pipeline.plugin import release as release
    from mot_plugins.pipeline.tracker import Tracker as Tracker
    from mot_plugins.reid.registry import register_backend as register_backend
    from mot_plugins.store.people import People as People

# Public names load on first use, so that importing the package costs nothing.
_HOMES = {
    "Detections": "core.detections",
    "InputError": "core.errors",
    "ObjectTracker": "odl.tracker",
    "People": "store.people",
    "SetupError": "core.errors",
    "Tracker": "pipeline.tracker",
    "Tracks": "core.detections",
    "config": "core.settings",
    "face_detector": "adapters.yunet",
    "find": "library.search",
    "from_insightface": "adapters.insightface",
    "from_supervision": "adapters.supervision",
    "from_ultralytics": "adapters.ultralytics",
    "identities": "pipeline.plugin",
    "index": "library.indexing",
    "register": "pipeline.plugin",
    "register_backend": "reid.registry",
    "release": "pipeline.plugin",
    "to_supervision": "adapters.supervision",
    "track": "pipeline.loop",
}
__all__ = list(_HOMES)

after_library_edit.append(
    lambda shelf: import_module(f"{__name__}.library.summaries").publish(shelf)
)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
