"""What a user of `model.track` calls."""

from typing import Any

from mot_plugins.core.errors import InputError
from mot_plugins.integrations import yolo
from mot_plugins.pipeline.tracker import Tracker
from mot_plugins.store.people import People


def register() -> None:
    """Let `model.track` take `renn.yaml`, `odl.yaml` and `renn-paper.yaml`. Safe to call twice."""
    yolo.install(Tracker)


def identities(model: Any) -> People:
    """The people of the video that `model` is tracking, or tracked last."""
    return _trackers(model)[0].people


def release(model: Any) -> None:
    """Finish `model`'s trackers; save their memory file, and free it for other processes.

    A video that runs to its end does this by itself; a `break` or a loop over frames does not.
    """
    for tracker in _trackers(model):
        tracker.close()


def _trackers(model: Any) -> list[Tracker]:
    if trackers := yolo.trackers_of(model):
        return trackers
    raise InputError(
        "this model has tracked nothing with a tracker of ours: make this call after the first "
        "result of model.track(..., tracker='renn.yaml')"
    )
