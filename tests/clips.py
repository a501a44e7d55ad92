"""Small videos and a loopback server, for the tests of reading, writing and the command line."""

import base64
import threading
from contextlib import contextmanager
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import av
import cv2
import numpy as np


def ramp(count, width=64, height=48):
    """Flat frames whose brightness tells which is which."""
    return [np.full((height, width, 3), 20 + 4 * index, np.uint8) for index in range(count)]


def encode(path, images, times=None, *, rotation=0, beep_at=None, codec="libx264", crf=23):
    """Write a video without the project's own writer. It is silent but for 0.2 s from `beep_at`."""
    options = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as file:
        video = file.add_stream(codec, rate=25, options={"crf": str(crf)})
        video.codec_context.height, video.codec_context.width = images[0].shape[:2]
        tick = video.codec_context.time_base = Fraction(1, 1000 if times else 25)
        if rotation:
            video.set_display_rotation(rotation)
        times = times or [index / 25 for index in range(len(images))]
        packets = []
        if beep_at is not None:
            audio = file.add_stream("aac", rate=22050, layout="mono")
            clock = np.arange(round(times[-1] * 22050)) / 22050
            wave = np.sin(clock * 3000) * (clock > beep_at) * (clock < beep_at + 0.2) / 2
            sound = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
            sound.sample_rate, sound.pts = 22050, 0
            packets += audio.encode(sound) + audio.encode(None)
        for image, time in zip(images, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts, frame.time_base = round(time / tick), tick
            packets += video.encode(frame)
        packets += video.encode(None)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def truncate(path, share=0.7):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path


@contextmanager
def camera(content, login, stall=False):
    """Serve `content` to whoever gives `login`, and yield the host and port."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] == f"Basic {base64.b64encode(login).decode()}"
            self.send_response(200 if allowed else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            if not stall:
                self.send_header("Content-Length", str(len(content) * allowed))
            self.end_headers()
            if allowed:
                self.wfile.write(content)
                if stall:
                    over.wait(30)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            over.set()
            server.shutdown()


def scenes(order, length=8):
    """A shot of each numbered object, on a background of its own: images, and a det.txt."""
    images, rows = [], []
    for shot, which in enumerate(order):
        random = np.random.default_rng(which)
        background = cv2.resize(random.integers(0, 255, (3, 4, 3), np.uint8), (160, 120))
        texture = cv2.resize(random.integers(0, 255, (9, 4, 3), np.uint8), (24, 60))
        for step in range(length):
            left = 20 + 60 * (shot % 2) + step
            images.append(background.copy())
            images[-1][40:100, left : left + 24] = texture
            rows.append(f"{len(images)},-1,{left},40,24,60,0.9\n")
    return images, "".join(rows)


def portrait():
    """A photograph of two men, 1280x720, which Ultralytics ships."""
    folder = Path(find_spec("ultralytics").origin).parent
    return cv2.imread(str(folder / "assets" / "zidane.jpg"))
