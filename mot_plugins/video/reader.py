"""Frames with their numbers and times, from a video, a folder of images, a camera or a URL."""

import os
import re
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from mot_plugins.core.errors import InputError
from mot_plugins.core.frames import read_image
from mot_plugins.video.urls import is_url, without_password

Source = str | int | os.PathLike[str]

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".m2ts", ".m2v", ".m4v", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".rm", ".rmvb", ".ts"),
    *(".vob", ".webm", ".wmv", ".y4m"),
}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
DEFAULT_RATE = 30.0  # for a source that states none, such as a folder of images
PATIENCE = 10.0  # seconds of silence after which a stream counts as lost


@dataclass(frozen=True)
class Frame:
    number: int  # from 1
    time: float  # seconds from the start of the source, always rising
    image: np.ndarray  # BGR uint8, upright


class Reader:
    """An open source. Iterate over it once, and close it. `open_source` makes one."""

    name: str  # for people; never holds a password
    path: Path | None = None  # None for a live source, which cannot be read a second time
    rate = DEFAULT_RATE  # frames a second, on average
    length: int | None = None  # frames expected, where the source says
    pixel_aspect = Fraction(1)
    sound: deque[av.AudioFrame] | None = None  # fills as frames are read, for a Writer to drain
    damage: str | None = None  # once read to the end: what was missing, if anything

    @property
    def live(self) -> bool:
        return self.path is None

    def __iter__(self) -> Iterator[Frame]:
        number = 0
        for number, (seconds, image) in enumerate(self._pictures(), 1):
            yield Frame(number, seconds, image)
        if not number:
            raise InputError(f"{self.name} holds no frame that can be decoded")

    def _pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_source(source: Source, *, sound: bool = False, threads: bool = True) -> Reader:
    """Open a video file, a folder of images, a camera by its number, or a URL.

    Args:
        sound: collect the sound as well, for a Writer.
        threads: let the decoder use several cores.
    """
    text = str(source)
    if is_url(text):
        return _Video(text, sound, threads)
    path = Path(text)
    if isinstance(source, int) or (text.isdecimal() and not path.exists()):
        return _Camera(int(text))
    if path.is_dir():
        return _Folder(path)
    if not path.exists():
        # A URL that went through Path() has lost a slash, and still holds its password.
        shown = without_password(re.sub(r"^(\w\w+):/*", r"\1://", text)) if "@" in text else text
        raise InputError(f"{shown} does not exist: give a video, a folder of images or a URL")
    return _Video(path, sound, threads)


class _Video(Reader):
    def __init__(self, source: Path | str, sound: bool, threads: bool) -> None:
        self.name = without_password(str(source))
        if isinstance(source, Path):
            self.path = source if source.is_file() else None  # a pipe is read once
            source = str(source.absolute())  # FFmpeg would take "12:30.mp4" for a protocol
        options = {"rtsp_flags": "prefer_tcp"} if source.lower().startswith("rtsp") else {}
        try:
            self._container = av.open(
                source, timeout=PATIENCE if self.live else None, container_options=options
            )
        except av.FFmpegError as error:
            # The error itself quotes the whole URL.
            raise InputError(f"cannot open {self.name}: {_reason(error, opening=True)}") from None
        streams = self._container.streams
        videos = [
            s for s in streams.video if av.stream.Disposition.attached_pic not in s.disposition
        ]
        # FFmpeg offers to render any .txt file as a terminal's screen.
        if not videos or not videos[0].codec_context or self._container.format.name == "tty":
            self.close()
            raise InputError(f"{self.name} holds no video that can be decoded")
        self._video = videos[0]
        # Each frame decoded in parallel is a frame of delay, which a live source should not have.
        self._video.codec_context.thread_type = "SLICE" if self.live else "AUTO"
        self._video.codec_context.thread_count = 0 if threads else 1
        self.rate = _plausible(float(self._video.average_rate or self._video.guessed_rate or 0))
        aspect = self._video.sample_aspect_ratio or Fraction(1)
        self.pixel_aspect = self._aspect = Fraction(aspect.numerator, aspect.denominator)
        self._start = (self._container.start_time or 0) / av.time_base
        self._origin = self._start  # moves when the clock jumps back
        self._duration = (self._container.duration or 0) / av.time_base
        self.length = self._video.frames or round(self._duration * self.rate) or None
        self._audio = next((s for s in streams.audio if sound and s.codec_context), None)
        self.sound = deque() if self._audio else None

    def _pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        converter = VideoReformatter()
        step = 1 / self.rate
        last = -step
        # AVI stores only the order of decoding, and FFmpeg's guesses from it come out shuffled.
        timed = self._container.format.name != "avi"
        for frame in self._decode():
            stamp = frame.pts if timed else frame.dts
            seconds = last + step
            if stamp is not None and frame.time_base:
                clock = float(stamp * frame.time_base)
                if clock - self._origin < last - 1 or (last < 0 and not timed):
                    self._origin = clock - seconds  # as where two recordings were joined
                seconds = max(clock - self._origin, last + 1e-3, 0)
            last = seconds
            image = converter.reformat(frame, format="bgr24", threads=1).to_ndarray()
            turns = round(frame.rotation / 90) % 4
            if turns % 2:
                self.pixel_aspect = 1 / self._aspect
            yield seconds, np.ascontiguousarray(np.rot90(image, turns))

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Every frame that can be had, going on past damage, and noting it."""
        reached, seen = 0.0, time.monotonic()
        try:
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    reached = max(reached, end - self._start)
                if packet.size and packet.stream is self._video:
                    yield from self._decode_packet(packet)
                    seen = time.monotonic()
                elif self.live and time.monotonic() - seen > PATIENCE:
                    raise TimeoutError(0, f"no picture for {PATIENCE:g} s")
                elif packet.size and packet.stream is self._audio:
                    self._keep_sound(packet)
        except (av.FFmpegError, TimeoutError) as error:
            self.damage = f"{self.name} broke off after {reached:.1f} s: {_reason(error)}"
        else:
            # Some containers count their duration from zero and some from their start.
            if 0 < reached < self._duration - max(self._start, 0) - 0.25 - 2 / self.rate:
                self.damage = f"{self.name} ends after {reached:.1f} of {self._duration:.1f} s"
        last = av.Packet()  # an empty one drains the decoder
        last.time_base = self._video.time_base or Fraction(1)
        yield from self._decode_packet(last)

    def _decode_packet(self, packet: av.Packet) -> list[av.VideoFrame]:
        try:
            frames = self._video.decode(packet)
        except av.FFmpegError:
            frames, broken = [], True
        else:
            broken = packet.is_corrupt or any(frame.is_corrupt for frame in frames)
        if broken:
            self.damage = self.damage or f"{self.name} is damaged or cut short"
        return frames

    def _keep_sound(self, packet: av.Packet) -> None:
        assert self._audio and self.sound is not None
        try:
            frames = self._audio.decode(packet)
        except av.FFmpegError:
            return  # a gap in the sound is no reason to stop tracking
        for frame in frames:
            if frame.time is not None:
                frame.pts = round((frame.time - self._origin) * frame.sample_rate)
                frame.time_base = Fraction(1, frame.sample_rate)
                self.sound.append(frame)

    def close(self) -> None:
        self._container.close()


def _plausible(rate: float) -> float:
    """Cameras and streams may report nothing, or the 90 kHz of their clock."""
    return rate if 0 < rate <= 1000 else DEFAULT_RATE


def _reason(error: av.FFmpegError | OSError, opening: bool = False) -> str:
    if opening and isinstance(error, av.InvalidDataError):
        return "it is no video, or it was cut short before its index was written"
    if isinstance(error, av.ExitError):
        return f"no answer for {PATIENCE:g} s"
    return str(error.strerror)


class _Folder(Reader):
    def __init__(self, folder: Path) -> None:
        self.name, self.path = str(folder), folder
        files = (file for file in folder.iterdir() if not file.name.startswith("."))
        images = (file for file in files if file.suffix.lower() in IMAGE_SUFFIXES)
        self._files = sorted(images, key=_natural)
        self.length = len(self._files)
        if not self._files:
            raise InputError(
                f"{folder} holds no images: give a video or the folder of its frames, "
                "or use `mot-plugins index` for a folder of videos"
            )

    def _pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        for index, file in enumerate(self._files):
            image = read_image(file)
            if image is None:
                # Skipping it would put every later frame out of step with its annotations.
                self.damage = f"{file} is not a readable image, so reading stopped there"
                if not index:
                    raise InputError(self.damage)
                return
            yield index / self.rate, image


def _natural(file: Path) -> tuple[list[int | str], str]:
    """A sort key that puts 2.jpg before 10.jpg."""
    parts = re.split(r"(\d+)", file.stem.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], file.name


class _Camera(Reader):
    """Through OpenCV, which numbers cameras in the same way on every system."""

    def __init__(self, index: int) -> None:
        self.name = f"camera {index}"
        self._capture = cv2.VideoCapture(index)
        if not self._capture.isOpened():
            raise InputError(f"cannot open {self.name}: is it connected, and free?")
        self.rate = _plausible(self._capture.get(cv2.CAP_PROP_FPS))

    def _pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        start, seconds = None, -1.0
        while True:
            found, image = self._capture.read()
            if not found:
                self.damage = f"{self.name} stopped sending frames"
                return
            now = time.monotonic()
            start = now if start is None else start
            seconds = max(now - start, seconds + 1e-3)
            yield seconds, image

    def close(self) -> None:
        self._capture.release()
