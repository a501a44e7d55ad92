"""A table's file, read and written."""

import os
from pathlib import Path

from mot_plugins.core.table import Table, format_rows
from mot_plugins.evaluation.readers import read


def read_table(path: str | os.PathLike[str], *, truth: bool = True) -> Table:
    """Read any supported format, in the file's own pixels and with its own step between frames.

    In ground truth, a MOTChallenge row with 0 in column 7 is set aside as unscored. Pass
    `truth=False` for a tracker's file, where that column is a confidence.
    """
    return read(Path(path), truth)[0]


def write_table(path: str | os.PathLike[str], table: Table) -> None:
    """Write a MOTChallenge file."""
    table = table.ordered()
    Path(path).write_text(format_rows(table.frames, table), "utf-8", newline="\n")
