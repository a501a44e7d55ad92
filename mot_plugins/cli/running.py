"""What the commands that work through a video share: a folder, a progress bar, a clean stop."""

import re
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from mot_plugins.video.urls import without_password

if TYPE_CHECKING:
    from mot_plugins.report.outputs import Outputs

T = TypeVar("T")

INCOMPLETE = 3  # the exit status when a source was damaged or left out


def add_source(parser: Any) -> None:
    parser.add_argument(
        "source", metavar="VIDEO", help="a video, a folder of images, a camera's number or a URL"
    )


def add_output(parser: Any) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where to write (default: a new folder in runs/)"
    )


def new_folder(name: str) -> Path:
    """A path in runs/ that holds no earlier results."""
    stem = re.sub(r"[^\w-]+", "-", Path(without_password(name)).stem).strip("-")[:60] or "video"
    paths = (Path("runs", stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"


def census(people: int, objects: Mapping[str, int]) -> str:
    """Such as `6 people, 2 car ids`, which needs no plural of a class's name."""
    parts = [counted(people, "person", "people")] if people or not objects else []
    return ", ".join(parts + [counted(number, f"{name} id") for name, number in objects.items()])


def progress_bar(items: Iterable[Any] | None, label: str, total: int | None, **options: Any) -> Any:
    from tqdm import tqdm

    # In a log file, a line a minute is enough.
    return tqdm(items, label, total, mininterval=0.1 if sys.stderr.isatty() else 60, **options)


class Stop:
    """While entered, Ctrl-C and SIGTERM end the loop that is running, and not the program."""

    def __init__(self) -> None:
        self._received: list[int] = []
        self._heeded = 0

    def __enter__(self) -> Self:
        numbers = (signal.SIGINT, signal.SIGTERM)
        self._before = {number: signal.signal(number, self._receive) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    @property
    def reason(self) -> str | None:
        return "the run was interrupted" if self._heeded else None

    @property
    def status(self) -> int:
        """The exit status that a shell gives for the signal, or 0 if none cut a loop short."""
        return 128 + self._received[0] if self._heeded else 0

    def watch(self, frames: Iterable[T], label: str, total: int | None) -> Iterator[T]:
        """The frames under a progress bar, up to the next signal."""
        with progress_bar(None, label, total, unit=" frames") as bar:
            for frame in frames:
                yield frame
                bar.update()
                if len(self._received) > self._heeded:
                    self._heeded += 1
                    return
            bar.total = bar.n  # a container's own count is often a little off

    def _receive(self, number: int, _: object) -> None:
        self._received.append(number)
        if len(self._received) > self._heeded + 2:  # whatever holds the loop up is not letting go
            raise KeyboardInterrupt


def summarise(outputs: "Outputs", partial: str | None, stop: Stop) -> int:
    """Say what was written, and give the exit status."""
    print(f"Wrote {outputs.folder}: {', '.join(sorted(outputs.written))}")
    if stale := outputs.stale():
        print(f"Left there by an earlier run: {', '.join(stale)}")
    if partial:
        print(f"mot-plugins: the results are partial: {partial}", file=sys.stderr)
    return stop.status or (INCOMPLETE if partial else 0)
