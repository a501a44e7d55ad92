"""A library's list of appearances and its report."""

import logging
from itertools import starmap

from mot_plugins.core.files import drafting
from mot_plugins.report.appearances import Video, write_appearances
from mot_plugins.report.page import write_report
from mot_plugins.store.shelf import Shelf

log = logging.getLogger(__name__)


def publish(shelf: Shelf) -> dict[int, str]:
    """Write both anew. Gives the class of each id in them, where it is known."""
    classes = {}
    lost, linked = set(shelf.lost()), {name for _, name, _ in shelf.linked()}
    if lost == linked:
        shelf.withdraw()
    else:
        shelf.prepare()
        with drafting(shelf.appearances) as draft:
            write_appearances(draft, starmap(Video.of, shelf.videos(unreadable=lost)), shelf.name)
        absent = sorted({*shelf.names().values()} - linked | lost)
        listed = ", ".join(absent[:10]) + ", ..." * (len(absent) > 10)
        notice = f"Not indexed ({len(absent):,}): {listed}" if absent else None
        with drafting(shelf.report) as draft:
            videos = starmap(Video.of, shelf.videos(unreadable=lost))
            classes = write_report(draft, shelf.title, videos, shelf.name, notice=notice)
    if lost:
        log.warning(
            "The results of %d videos are damaged or missing: put %s back, or run index again",
            len(lost),
            shelf.folder,
        )
    return classes
