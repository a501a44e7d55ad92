"""The options that `track`, `index` and `benchmark` share."""

import argparse
from typing import Any

from mot_plugins.core.errors import InputError


def add_choices(parser: Any) -> None:
    add = parser.add_argument
    add(
        "--classes",
        type=comma_list,
        metavar="NAME,...",
        help="keep only these classes, by name or number; with --detections, what the boxes are",
    )
    add("--imgsz", type=int, metavar="N", help="the long side, in pixels, at which to detect")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="replace a key of the tracker's YAML file; may be repeated",
    )


def set_keys(args: argparse.Namespace) -> dict[str, Any]:
    """What `--set` gave."""
    keys = dict(args.set)
    for key in ("reid", "memory"):
        if key in keys and getattr(args, key, None):
            raise InputError(f"--set {key} clashes with --{key}: give only one of them")
    return keys


def comma_list(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
    if not names:
        raise argparse.ArgumentTypeError("expected names between commas")
    return names


def _setting(text: str) -> tuple[str, Any]:
    import yaml

    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, such as min_score=0.4, not {text!r}")
    try:
        return key.strip(), yaml.safe_load(value)
    except (yaml.YAMLError, ValueError):  # the second is for a date that does not exist
        raise argparse.ArgumentTypeError(f"the value of {key} is not YAML: {value!r}") from None
