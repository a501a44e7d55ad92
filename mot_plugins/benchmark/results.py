"""A benchmark's table: our rows, with the paper's published ones beside them."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mot_plugins.evaluation.comparison import LABELS
from mot_plugins.evaluation.metrics import pool
from mot_plugins.report.appearances import as_text

Row = dict[str, Any]

_HEADINGS = {
    "mota": "MOTA",
    "motp": "MOTP",
    "ids_paper": "IDS (paper)",
    "ids": "IDS (all)",
    "idf1": "IDF1",
    "hota": "HOTA",
    "purity": "purity",
    "issued": "ids",
    "people": "people",
}
_PUBLISHED = (
    "published rows used other face detectors and descriptors, which move MOTA and MOTP more "
    "than tracking does, and hold only for the original video"
)
_OFFLINE = "an offline method, which sees the whole video first"
_LEGEND = "Our ids are scored as given live. IDS (paper) leaves out a new id after an absence.\n"
_SOURCE = (
    'Rows marked * are published: Tables 1 and 2 of "Memory Based Online Learning of Deep\n'
    'Representations from Video Streams".\n'
)


def measured(
    video: str, method: str, classes: list[str], scores: Row, tracks: Path, caveats: list[str]
) -> Row:
    row = {"video": video, "method": method, "source": "measured", "classes": classes}
    return row | scores | {"tracks": str(tracks), "caveats": caveats}


def complete(rows: list[Row]) -> list[Row]:
    """Add each video's published rows, and pool each method that ran on every video."""
    videos = list(dict.fromkeys(row["video"] for row in rows))
    table = [row for video in videos for row in (*rows, *_published()) if row["video"] == video]
    for method in dict.fromkeys(row["method"] for row in rows):
        own = [row for row in rows if row["method"] == method]
        if len(own) == len(videos) > 1:
            pooled = {"video": "all, pooled", "method": method, "source": "measured"}
            classes, caveats = _union(own, "classes"), _union(own, "caveats")
            table.append(pooled | {"classes": classes} | pool(own) | {"caveats": caveats})
    return table


def as_markdown(rows: list[Row]) -> str:
    keys = [key for key in _HEADINGS if any(key in row for row in rows)]
    caveats = _union(rows, "caveats")
    lines = [["video", "method", "class", *(_HEADINGS[key] for key in keys), "not comparable"]]
    for row in rows:
        names = row["video"], row["method"] + " *" * (row["source"] == "published")
        classes = ", ".join(row["classes"])
        figures = (format(row[key], LABELS[key][1]) if key in row else "" for key in keys)
        marks = " ".join(f"({caveats.index(caveat) + 1})" for caveat in row["caveats"])
        lines.append([*map(_escaped, (*names, classes)), *figures, marks])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<", "<", "<", *">" * len(keys), "<"]
    lines.insert(1, ["-" * (w - 1) + "-:"[s == ">"] for w, s in zip(widths, sides, strict=True)])
    padded = (
        " | ".join(f"{cell:{s}{w}}" for cell, s, w in zip(line, sides, widths, strict=True))
        for line in lines
    )
    notes = "".join(f"\n- ({n}) {_escaped(caveat)}" for n, caveat in enumerate(caveats, 1))
    legend = _LEGEND + _SOURCE * any(row["source"] == "published" for row in rows)
    return "".join(f"| {line} |\n" for line in padded) + f"\n{legend}{notes}\n"


def write_results(folder: Path, rows: list[Row]) -> list[str]:
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    for row in rows:
        cells = row | {"classes": ", ".join(row["classes"]), "caveats": ". ".join(row["caveats"])}
        writer.writerow({key: as_text(c) if isinstance(c, str) else c for key, c in cells.items()})
    files = {
        "results.json": json.dumps(rows, indent=1),
        "results.csv": sheet.getvalue(),
        "results.md": as_markdown(rows),
    }
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8", "replace", newline="")
    return list(files)


def _union(rows: list[Row], key: str) -> list[str]:
    return list(dict.fromkeys(each for row in rows for each in row[key]))


def _published() -> Iterable[Row]:
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            yield {
                "video": row["video"],
                "method": row["method"],
                "source": "published",
                "classes": ["face"],
                "mota": float(row["mota"]),
                "motp": float(row["motp"]),
                "ids_paper": int(row["ids"]),
                "caveats": [_PUBLISHED, *[_OFFLINE] * (row["mode"] == "offline")],
            }


def _escaped(text: str) -> str:
    return text.replace("|", "\\|").replace("<", "\\<")
