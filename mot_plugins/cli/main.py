"""The `mot-plugins` entry point."""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from mot_plugins.core.errors import InputError, SetupError
from mot_plugins.video.urls import without_password

# Each is a module here with `add_command(commands)`, which sets `run(args) -> exit status`.
COMMANDS = [
    "demo",
    "track",
    "follow",
    "index",
    "find",
    "eval",
    "benchmark",
    "yolo",
    "memory",
    "backends",
]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_password(message))  # it may quote a misplaced URL


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="mot-plugins", description="Track people and objects with one id each.")
    parser.add_argument("--version", action="version", version=version("mot-plugins"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        import_module(f"mot_plugins.cli.{name}").add_command(commands)
    args = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mot_plugins").setLevel(logging.INFO)
    try:
        return args.run(args)
    except (InputError, SetupError, OSError) as error:
        print(f"mot-plugins: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mot-plugins: interrupted", file=sys.stderr)
        return 130
