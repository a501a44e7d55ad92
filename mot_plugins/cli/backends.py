"""`mot-plugins backends`: the re-identification backends, and whether each is ready."""

import argparse
from typing import Any


def add_command(commands: Any) -> None:
    parser = commands.add_parser("backends", help="list the re-identification backends")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from mot_plugins.reid.registry import BUILT_IN, readiness

    print(f"{'auto':25}{'sface and osnet for people, else odl':42}the default")
    for entry in BUILT_IN.values():
        print(f"{entry.usage:25}{entry.summary:42}{readiness(entry)}")
    return 0
