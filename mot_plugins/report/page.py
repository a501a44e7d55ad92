"""report.html: one page that holds everything but the videos themselves."""

import os
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, FileSystemLoader

from mot_plugins.core import classes
from mot_plugins.core.colours import colour
from mot_plugins.core.table import Namer, nameless
from mot_plugins.report.appearances import Video

_THUMBNAILS = 3
_BRIEF, _WEAK = 2, 0.6  # seconds and mean score: under both, an id is most often a false detection


def write_report(
    path: str | os.PathLike[str],
    title: str,
    videos: Iterable[Video],
    name: Namer = nameless,
    *,
    notice: str | None = None,
    evaluation: dict[str, Any] | None = None,
) -> dict[int, str]:
    """Write the page for one video, or for a library with a shared cast.

    Args:
        videos: read once, one at a time, so a generator keeps a large library out of memory.
        name: gives an id's name, or None.
        notice: a line to show above everything, such as that the results are partial.
        evaluation: a comparison with ground truth, from `report.mistakes.describe`.

    Returns:
        Each id's class where known: the one that it has in most of the videos.
    """
    path = Path(path)
    listed: list[dict[str, Any]] = []
    pictures: dict[int, list[tuple[int, float, bytes]]] = {}
    believed: set[int] = set()
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for video in videos:
        spans, edges = video.appearances(), video.edges()
        listed.append(
            {
                "name": video.name,
                "url": video.file and _link(video.file, path.parent),
                "duration": round(float(edges[-1]), 3),
                "cuts": [round(float(edges[cut - 1]), 3) for cut in video.cuts],
                "spans": {i: [[round(t, 3) for t in s] for s in own] for i, own in spans.items()},
            }
        )
        ids, rows, counts = np.unique(video.table.ids, return_inverse=True, return_counts=True)
        scores = dict(
            zip(ids.tolist(), np.bincount(rows, video.table.scores) / counts, strict=True)
        )
        for identity, own in spans.items():
            seconds = sum(end - start for start, end in own)
            if seconds >= _BRIEF or scores[identity] >= _WEAK:
                believed.add(identity)
            # Each video's best picture comes before any second best, and longer roles first.
            offered = enumerate(video.thumbnails.get(identity, ()))
            kept = pictures.get(identity, []) + [(rank, -seconds, jpeg) for rank, jpeg in offered]
            pictures[identity] = sorted(kept)[:_THUMBNAILS]
        for identity, class_name in video.classes.items():
            votes[identity][class_name] += 1
    known = {identity: own.most_common(1)[0][0] for identity, own in votes.items()}
    people = [
        {
            "id": identity,
            "name": name(identity),
            "title": classes.title(identity, known.get(identity)),
            "class": known.get(identity),
            "human": classes.is_person(known.get(identity)),
            "doubtful": identity not in believed and not name(identity),
            "colour": css_colour(identity),
            "pictures": [b64encode(jpeg).decode() for *_, jpeg in kept],
        }
        for identity, kept in sorted(pictures.items())
    ]
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    data = {"videos": listed, "people": people, "evaluation": evaluation}
    page = templates.get_template("page.html").render(title=title, notice=notice, data=data)
    path.write_text(page, "utf-8", "replace")
    return known


def css_colour(identity: int) -> str:
    return f"#{bytes(colour(identity)).hex()}"


def _link(file: Path, folder: Path) -> str:
    """Relative where possible, so that the page and its videos can be moved together."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(file, folder)).as_posix()))
    except ValueError:  # on another of Windows' drives
        return file.absolute().as_uri()
