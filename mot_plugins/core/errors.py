"""Errors that a user can mend. The command line prints each as one line."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral
from types import ModuleType


class InputError(ValueError):
    """A file, setting or argument is wrong."""


class SetupError(RuntimeError):
    """A package, model or device is missing, or a file is in use."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SetupError(
            f"{error.name} is not installed: install mot-plugins with its [{extra}] extra"
        ) from error


def suggest(word: str, valid: Iterable[str]) -> str:
    """End an error message with the nearest valid word, or else with all of them."""
    valid = list(valid)
    nearest = get_close_matches(word, valid, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(valid)}"


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    if isinstance(value, Integral) and low <= int(value) and (high is None or int(value) <= high):
        return int(value)
    span = f"from {low}" if high is None else f"from {low} to {high}"
    raise InputError(f"{name} must be a whole number {span}, not {value!r}")
