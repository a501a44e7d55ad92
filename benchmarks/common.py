"""What every benchmark needs: the data folder and a table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

os.environ["YOLO_OFFLINE"] = "1"


def data_folder() -> Path:
    if "MOT_PLUGINS_DATA" not in os.environ:
        raise SystemExit("set MOT_PLUGINS_DATA to the folder of evaluation data")
    return Path(os.environ["MOT_PLUGINS_DATA"])


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print rows as Markdown, ready for docs/benchmarks.md."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n{title}\n")
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), flush=True)
