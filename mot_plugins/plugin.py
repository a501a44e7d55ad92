"""What a user of `model.track` calls."""

from typing import Any

from mot_plugins import yolo
from mot_plugins.errors import InputError
from mot_plugins.people import People
from mot_plugins.trackers.tracker import Tracker


def register() -> None:
    """Let `model.track` take `renn.yaml`, `odl.yaml` and `renn-paper.yaml`. Safe to call twice."""
    yolo.install(Tracker)


def identities(model: Any) -> People:
    """The people of the video that `model` is tracking, or tracked last."""
    trackers = yolo.trackers_of(model)
    if not trackers:
        raise InputError(
            "this model has tracked nothing with a tracker of ours: call identities(model) "
            "after the first result of model.track(..., tracker='renn.yaml')"
        )
    return trackers[0].people
