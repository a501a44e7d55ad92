"""Tracker settings: read from YAML, completed from the shipped defaults, and checked."""

import atexit
import math
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import Field, asdict, dataclass, field, fields
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import yaml

from mot_plugins.core.errors import InputError, suggest

ULTRALYTICS_TRACKERS = ("botsort", "bytetrack", "deepocsort", "fasttrack", "ocsort", "tracktrack")


def _within(low: float, high: float = math.inf) -> Any:
    return field(metadata={"range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The YAML files in `configs` hold each key's default and meaning."""

    tracker_type: str
    min_score: float = _within(0, 1)


@dataclass(frozen=True, kw_only=True)
class OdlSettings(Settings):
    max_gap: int = _within(0, 10_000)


@dataclass(frozen=True, kw_only=True)
class MemorySettings(Settings):
    capacity: int = _within(10, 10_000_000)


@dataclass(frozen=True, kw_only=True)
class PaperSettings(MemorySettings):
    reid: str
    max_ratio: float = _within(0.1, 0.99)


@dataclass(frozen=True, kw_only=True)
class RennSettings(MemorySettings):
    reid: str | list[str] = field(metadata={"several": True})
    min_separation: float = _within(0, 10)
    base: str = field(metadata={"choices": ("overlap", "odl", *ULTRALYTICS_TRACKERS)})
    memory: str | None
    forget_after: float | None = _within(0)


Choice = Settings | dict[str, Any]  # ours, checked; or the keys of one of Ultralytics' trackers
KINDS: dict[str, type[Settings]] = {
    "renn": RennSettings,
    "odl": OdlSettings,
    "renn-paper": PaperSettings,
}


def shipped(tracker: str | os.PathLike[str]) -> Path | None:
    """Our own file for a name such as `renn` or `renn.yaml`, unless the user has one so named."""
    name = str(tracker).removesuffix(".yaml")
    if name not in KINDS or Path(tracker).is_file():
        return None
    return _defaults_file(name)


def read(tracker: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys of a tracker's YAML file, given by name or by path."""
    path = shipped(tracker) or Path(tracker)
    if not path.is_file():
        raise InputError(f"no tracker or file is named '{tracker}': {suggest(path.stem, KINDS)}")
    try:
        keys = yaml.safe_load(path.read_bytes())
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as that") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(keys, dict) or "tracker_type" not in keys:
        raise InputError(f"{path} names no tracker: add a line such as 'tracker_type: renn'")
    return keys


def complete(keys: Mapping[str, Any]) -> Settings:
    """Check `keys`, and fill in the defaults of the tracker that they name."""
    kind = str(keys["tracker_type"])
    if kind not in KINDS:
        raise InputError(f"tracker_type: {kind!r} is not one of ours: {suggest(kind, KINDS)}")
    known = {item.name: item for item in fields(KINDS[kind])}
    values = read(_defaults_file(kind))
    for key, value in keys.items():
        if key not in known:
            raise InputError(f"{kind} has no setting {key}: {value!r}; {suggest(str(key), known)}")
        values[key] = _checked(known[key], value)
    return KINDS[kind](**values)


def load(tracker: str | os.PathLike[str], **overrides: Any) -> Settings:
    return complete(read(tracker) | overrides)


def choose(tracker: str | os.PathLike[str] | Choice, overrides: Mapping[str, Any]) -> Choice:
    """Any tracker, ours or Ultralytics', by name, by file or by its settings."""
    if isinstance(tracker, Settings):
        keys = asdict(tracker)
    elif isinstance(tracker, dict):
        keys = tracker
    elif (name := str(tracker).removesuffix(".yaml")) in ULTRALYTICS_TRACKERS and not Path(
        tracker
    ).is_file():
        keys = {"tracker_type": name}
    else:
        keys = read(tracker)
    keys = {**keys, **overrides}
    return keys if keys["tracker_type"] in ULTRALYTICS_TRACKERS else complete(keys)


def config(tracker: str | os.PathLike[str] = "renn", **overrides: Any) -> str:
    """Write a tracker's settings, with `overrides`, to a YAML file for `model.track(tracker=...)`.

    The file lasts as long as this process.
    """
    text = yaml.safe_dump(asdict(load(tracker, **overrides)), sort_keys=False)
    path = _scratch() / f"{hash(text) % 2**64:x}.yaml"
    # Another thread may be reading a file of the same name and text.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
    return str(Path(draft.name).replace(path))


def _defaults_file(kind: str) -> Path:
    return Path(str(files("mot_plugins.configs") / f"{kind}.yaml"))


def _checked(item: Field[Any], value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if "several" in item.metadata and isinstance(value, list | tuple):
        if not value or "auto" in value or not all(isinstance(x, str) and x for x in value):
            raise InputError(f"a list for {item.name} names backends, and not auto: {value!r}")
        return list(dict.fromkeys(value))
    kinds: Any = item.type
    if type(None) in get_args(kinds) and str(value).lower() == "none":  # YAML reads none as text
        return None
    if "range" in item.metadata:
        low, high = item.metadata["range"]
        whole = kinds is int
        with suppress(TypeError, ValueError):
            number = float(str(value))  # YAML reads 1e5 as text too
            if low <= number <= high and (number.is_integer() or not whole):
                return int(number) if whole else number
        kind = "a whole number" if whole else "a number"
        span = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
        raise InputError(f"{item.name} must be {kind} {span}, not {value!r}")
    if not isinstance(value, str) or not value:
        raise InputError(f"{item.name} must be text, not {value!r}")
    if value not in item.metadata.get("choices", [value]):
        raise InputError(
            f"{item.name} cannot be {value!r}: {suggest(value, item.metadata['choices'])}"
        )
    return value


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="mot-plugins-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
