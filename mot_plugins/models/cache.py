"""Rewritten models, kept in the user's cache: making them is a third of the time to start."""

import hashlib
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import torch
from platformdirs import user_cache_path

from mot_plugins.core.files import digest, replace_file
from mot_plugins.models import hub, runtime

Name = Literal["yunet", "sface", "osnet"]
_SOURCES = {"yunet": hub.YUNET, "sface": hub.SFACE, "osnet": hub.OSNET}
# The modules whose code shapes a model. The first has the function of its name.
_RECIPES = {"yunet": ["graphs"], "sface": ["graphs"], "osnet": ["osnet", "graphs"]}


def model_file(name: Name) -> Path:
    return _kept(name, _source(name))


def shared_session(name: Name, device: torch.device) -> Any:
    """One session for all cameras and videos.

    These networks are too small to split, so a run takes one core: make several at once.
    """
    return _session(name, _source(name), device)


def _source(name: Name) -> Path:
    runtime.onnx_runtime()  # before any download; and Ultralytics would install one of its choice
    return hub.fetch(_SOURCES[name])


@lru_cache(maxsize=4)
def _session(name: Name, source: Path, device: torch.device) -> Any:
    try:
        model: Path | bytes = _kept(name, source)
    except OSError:  # a container's home may be read-only
        model = _rewrite(name, source)
    return runtime.open_session(model, device, threads=1)


def _kept(name: Name, source: Path) -> Path:
    """The file is named by what it was made from, and by its own checksum."""
    folder = user_cache_path("mot-plugins", ensure_exists=True)
    recipes = [Path(__file__).with_name(f"{module}.py") for module in _RECIPES[name]]
    stem = "-".join([name, *(digest(path)[:12] for path in (source, *recipes))])
    for path in folder.glob(f"{stem}-*.onnx"):
        if path.stem.endswith(digest(path)[:12]):
            return path
    model = _rewrite(name, source)
    path = folder / f"{stem}-{hashlib.sha256(model).hexdigest()[:12]}.onnx"
    replace_file(path, model)
    return path


def _rewrite(name: Name, source: Path) -> bytes:
    return getattr(import_module(f"mot_plugins.models.{_RECIPES[name][0]}"), name)(source)
