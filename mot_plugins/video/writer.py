"""H.264 and AAC in an MP4, which every browser plays."""

import os
from collections import deque
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from mot_plugins.video.reader import DEFAULT_RATE, Reader

_TICK = Fraction(1, 90_000)
_SAMPLE_RATE = 48_000
# The fastest preset, with the three tools put back that save the most bytes for their time.
_X264 = {"preset": "ultrafast", "crf": "24", "x264-params": "cabac=1:deblock=0,0:subme=1"}
_BT601 = 6  # FFmpeg's number for the matrix that OpenCV converts with


class Writer:
    """Writes frames at their own times. The first frame sets the size, and makes the file.

    Args:
        like: the reader that the frames come from, whose pixel shape and sound are kept.
        rate: frames a second, when there is no such reader.
    """

    def __init__(
        self, path: str | os.PathLike[str], like: Reader | None = None, rate: float = DEFAULT_RATE
    ) -> None:
        self._like = like
        self._rate = like.rate if like else rate
        self._container = av.open(
            str(Path(path).absolute()), "w", format="mp4", options={"movflags": "+faststart"}
        )
        self._video: av.VideoStream | None = None
        self._sound: _Sound | None = None
        self._count = 0

    def write(self, image: np.ndarray, time: float | None = None) -> None:
        """Add a BGR image, `time` seconds from the start, or else at the steady rate."""
        video = self._video = self._video or self._start(image)
        codec = video.codec_context
        planes = cv2.cvtColor(_fit(image, codec.width, codec.height), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(np.asarray(planes, np.uint8), format="yuv420p")
        frame.pts = round((self._count / self._rate if time is None else time) / _TICK)
        frame.time_base = _TICK
        self._count += 1
        self._mux(video.encode(frame))
        if self._sound:
            self._container.mux(self._sound.encode())

    def close(self) -> None:
        with self._container:
            if self._video:
                self._mux(self._video.encode(None))
            if self._sound:
                self._container.mux(self._sound.encode() + self._sound.stream.encode(None))
            self._video = self._sound = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, image: np.ndarray) -> av.VideoStream:
        height, width = image.shape[:2]
        video = self._container.add_stream(
            "libx264",
            rate=Fraction(self._rate).limit_denominator(1001),
            options=_X264,
        )
        assert isinstance(video, av.VideoStream)
        codec = video.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2  # as 4:2:0 demands
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", _BT601, ColorRange.MPEG
        codec.time_base = video.time_base = _TICK
        codec.thread_type = "FRAME"
        if self._like:
            codec.sample_aspect_ratio = self._like.pixel_aspect
            if self._like.sound is not None:
                stream = self._container.add_stream("aac", rate=_SAMPLE_RATE, layout="stereo")
                self._sound = _Sound(self._like.sound, stream)
        return video

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = round(1 / self._rate / _TICK)  # only the last frame's is used
            self._container.mux(packet)


class _Sound:
    """Encodes the sound that a reader has collected, whatever its format."""

    def __init__(self, waiting: deque[av.AudioFrame], stream: av.AudioStream) -> None:
        self.stream = stream
        self._waiting = waiting
        self._kind: tuple[str, str, int] | None = None
        self._resampler = av.AudioResampler()
        self._reached = 0  # samples

    def encode(self) -> list[av.Packet]:
        packets = []
        while self._waiting:
            frame = self._waiting.popleft()
            kind = (frame.format.name, frame.layout.name, frame.sample_rate)
            if kind != self._kind:  # broadcasts switch between stereo and surround
                self._kind = kind
                self._resampler = av.AudioResampler("fltp", "stereo", _SAMPLE_RATE)
            for part in self._resampler.resample(frame):
                start = round((part.time or 0) * _SAMPLE_RATE)
                if start < self._reached - _SAMPLE_RATE // 20:
                    continue  # it would play over sound that is already written
                part.pts, part.time_base = max(start, self._reached), Fraction(1, _SAMPLE_RATE)
                self._reached = part.pts + part.samples
                packets += self.stream.encode(part)
        return packets


def _fit(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Pad an image to the video's size, scaling it first if the source has changed size."""
    rows, columns = image.shape[:2]
    if (columns, rows) == (width, height):
        return image
    border = cv2.BORDER_REPLICATE
    if (columns + columns % 2, rows + rows % 2) != (width, height):
        scale = min(width / columns, height / rows)
        columns, rows = max(int(columns * scale), 1), max(int(rows * scale), 1)
        image, border = cv2.resize(image, (columns, rows)), cv2.BORDER_CONSTANT
    return cv2.copyMakeBorder(image, 0, height - rows, 0, width - columns, border)
