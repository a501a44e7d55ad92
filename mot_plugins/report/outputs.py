"""The folder of results. A file takes its name only once it is whole, and never an input's."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mot_plugins.core.classes import Names
from mot_plugins.core.detections import Tracks
from mot_plugins.core.errors import InputError
from mot_plugins.core.files import drafting
from mot_plugins.core.table import Namer, Table, class_names, format_rows
from mot_plugins.report.appearances import Video, write_appearances, write_ids
from mot_plugins.report.page import write_report
from mot_plugins.store.recording import Recording
from mot_plugins.video.drawing import draw_tracks
from mot_plugins.video.reader import Frame, Reader
from mot_plugins.video.writer import Writer

TRACKS = "tracks.txt"
IDS = "ids.csv"
VIDEO = "annotated.mp4"
REPORT = "report.html"
APPEARANCES = "appearances.csv"
MERGES = "merges.csv"
PARTIAL = "PARTIAL.txt"

_NAMES = (TRACKS, IDS, VIDEO, REPORT, APPEARANCES, MERGES, PARTIAL)
_ROWS_AT_ONCE = 10_000


class Outputs:
    """Nothing in `folder` changes until a result is saved, and `written` lists those."""

    def __init__(self, folder: Path, inputs: Iterable[str | os.PathLike[str] | None] = ()) -> None:
        self.folder = folder
        self.written: list[str] = []
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file: --out takes a folder")
        targets = [path for name in _NAMES for path in (folder / name, self._draft(name))]
        for given in map(Path, filter(None, inputs)):
            if any(_same(given, target) for target in targets):
                raise InputError(f"the results would overwrite {given}: choose another --out")

    @contextmanager
    def saving(self, name: str) -> Iterator[Path]:
        """A draft to write to, which replaces `name` unless there is an error."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with drafting(self.folder / name, self._draft(name)) as draft:
            yield draft
        self.written += [name] * (name not in self.written)

    @contextmanager
    def journal(
        self, reader: Reader, name: Namer, video: bool, names: Names | None = None
    ) -> Iterator[Callable[[Frame, Tracks], None]]:
        """A function that writes each frame's rows, and its picture if `video`, as they come."""
        with ExitStack() as stack:
            # The video is closed last, so that a failure there costs no rows.
            writer = stack.enter_context(self._writer(reader)) if video else None
            rows = stack.enter_context(self.saving(TRACKS))
            file = stack.enter_context(rows.open("w", newline="\n"))

            def write(frame: Frame, tracks: Tracks) -> None:
                file.write(format_rows(frame.number, tracks))
                file.flush()
                if writer:
                    classes = class_names(tracks, names or {})
                    writer.write(draw_tracks(frame.image, tracks, name, classes), frame.time)

            yield write

    def save_tracks(self, table: Table) -> None:
        with self.saving(TRACKS) as path, path.open("w", newline="\n") as file:
            for start in range(0, len(table), _ROWS_AT_ONCE):
                part = table[start : start + _ROWS_AT_ONCE]
                file.write(format_rows(part.frames, part))

    def save_video(
        self, reader: Reader, frames: Iterable[Frame], recording: Recording, name: Namer
    ) -> int:
        """Draw a recording on the frames of `reader`, and count them."""
        rows_of, classes, count = recording.table.by_frame(), recording.class_names(), 0
        (self.folder / VIDEO).unlink(missing_ok=True)  # it would not match the new tracks
        with self._writer(reader) as writer:
            for frame in frames:
                image = draw_tracks(frame.image, rows_of(frame.number), name, classes)
                writer.write(image, frame.time)
                count += 1
        return count

    def save_merges(self, merges: Mapping[int, int] | None) -> None:
        """None says that the other files have them applied."""
        lines = (f"{young},{old}\n" for young, old in sorted((merges or {}).items()))
        self._save_text(MERGES, None if merges is None else "id,merged_into\n" + "".join(lines))

    def mark_partial(self, reason: str | None) -> None:
        self._save_text(PARTIAL, reason and f"{_notice(reason)}\n")

    def save_report(
        self, title: str, recording: Recording, name: Namer, video: bool, partial: str | None
    ) -> None:
        """The page, and lists of ids and appearances. `video` says that there is one to play."""
        videos = [Video.of(recording, title, self.folder / VIDEO if video else None)]
        with self.saving(IDS) as path:
            write_ids(path, videos[0], name)
        with self.saving(APPEARANCES) as path:
            write_appearances(path, videos, name)
        with self.saving(REPORT) as path:
            write_report(path, title, videos, name, notice=_notice(partial))

    def stale(self) -> list[str]:
        """Results in the folder that this run has not replaced."""
        return [n for n in _NAMES if n not in self.written and (self.folder / n).exists()]

    def _save_text(self, name: str, text: str | None) -> None:
        if text is None:
            (self.folder / name).unlink(missing_ok=True)  # an earlier run's would now mislead
            return
        with self.saving(name) as path:
            path.write_text(text, "utf-8", "replace")

    @contextmanager
    def _writer(self, reader: Reader) -> Iterator[Writer]:
        with self.saving(VIDEO) as path, Writer(path, reader) as writer:
            yield writer

    def _draft(self, name: str) -> Path:
        return self.folder / name.replace(".", ".unfinished.")


def _notice(partial: str | None) -> str | None:
    return partial and f"These results are partial: {partial}."


def _same(one: Path, other: Path) -> bool:
    if os.path.exists(one) and other.exists():  # noqa: PTH110 (a long URL makes Path.exists raise)
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
