"""`mot-plugins yolo`: Ultralytics' own command line, with our trackers and without passwords."""

import argparse
import os
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TextIO

from mot_plugins.core.errors import InputError, SetupError
from mot_plugins.video.urls import passwords, without_password


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "yolo",
        help="run Ultralytics' command line with these trackers registered",
        description="Example: mot-plugins yolo track model=face source=a.mp4 tracker=renn.yaml",
    )
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="ARGUMENT",
        help="as for `yolo`; model=face is the built-in face detector",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    secrets = {secret for word in args.words for secret in passwords(word)}
    # OpenCV and its FFmpeg quote URLs straight to the terminal, where no filter reaches.
    os.environ.update(OPENCV_LOG_LEVEL="SILENT", OPENCV_FFMPEG_LOGLEVEL="-8")
    # Ultralytics' logger takes its stream on import, so that comes inside.
    with (
        redirect_stdout(_Scrubbed(sys.stdout, secrets)),
        redirect_stderr(_Scrubbed(sys.stderr, secrets)),
    ):
        try:
            _run_ultralytics(args.words)
        except (InputError, SetupError, OSError, SyntaxError) as error:
            print(f"mot-plugins: {error}", file=sys.stderr)
            return 1
        except Exception:
            traceback.print_exc()
            return 1
    return 0


def _run_ultralytics(words: list[str]) -> None:
    from mot_plugins.adapters.yunet import face_detector
    from mot_plugins.integrations.yolo import run_command_line
    from mot_plugins.pipeline.plugin import register

    register()
    words = [f"model={face_detector()}" if word == "model=face" else word for word in words]
    run_command_line(words, rename=without_password)


class _Scrubbed:
    """A text stream that leaves passwords out."""

    def __init__(self, stream: TextIO, secrets: set[str]) -> None:
        self._stream = stream
        self._secrets = sorted(secrets, key=len, reverse=True)

    def write(self, text: str) -> int:
        text = without_password(text)
        for secret in self._secrets:  # some errors quote only a piece of the URL
            text = text.replace(f"{secret}@", "***@").replace(f"={secret}", "=***")
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
