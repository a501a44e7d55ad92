import threading
import traceback
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from clips import camera, encode, ramp, truncate

from mot_plugins import InputError
from mot_plugins.video import reader as reader_module
from mot_plugins.video.ahead import ahead
from mot_plugins.video.reader import open_source
from mot_plugins.video.urls import without_password
from mot_plugins.video.writer import Writer

pytestmark = pytest.mark.filterwarnings("error")  # users would see them at every run

UNEVEN = [0, 0.04, 0.08, 0.5, 0.52, 1.3, 1.34, 1.38]


def read(source):
    with open_source(source) as reader:
        return list(reader), reader


def noise(count):
    return list(np.random.default_rng(0).integers(0, 255, (count, 48, 64, 3), np.uint8))


def copy(source, target):
    with open_source(source, sound=True) as reader, Writer(target, reader) as writer:
        for frame in reader:
            writer.write(frame.image, frame.time)
    return target


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "h264"])
def test_every_frame_comes_in_order_with_its_time(tmp_path, suffix):
    frames, reader = read(encode(tmp_path / f"été 12:30 100%d.{suffix}", ramp(30)))
    assert [frame.number for frame in frames] == list(range(1, 31))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(30) / 25, abs=1e-3)
    assert (np.diff([frame.image.mean() for frame in frames]) > 0).all()
    assert reader.damage is None


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = encode(tmp_path / "old.mkv", ramp(3))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert len(read(path)[0]) == 3


def test_uneven_times_are_read_and_written(tmp_path):
    source = encode(tmp_path / "in.mp4", ramp(8), UNEVEN)
    for video in (source, copy(source, tmp_path / "out.mp4")):
        frames, reader = read(video)
        assert [frame.time for frame in frames] == pytest.approx(UNEVEN, abs=1e-3)
        assert reader.damage is None


def test_time_goes_on_rising_where_two_recordings_are_joined(tmp_path):
    path = encode(tmp_path / "a.ts", ramp(40))
    path.write_bytes(path.read_bytes() * 2)
    assert [frame.time for frame in read(path)[0]] == pytest.approx(np.arange(80) / 25, abs=1e-3)


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_a_phone_video_comes_upright_as_opencv_shows_it(tmp_path, rotation):
    image = np.zeros((48, 64, 3), np.uint8)
    image[:16, :16] = 255
    path = encode(tmp_path / "phone.mp4", [image] * 3, rotation=rotation)
    shown = cv2.VideoCapture(str(path)).read()[1]
    assert shown[0, 0, 0] < 50
    assert np.abs(read(path)[0][-1].image.astype(int) - shown).mean() < 3


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_truncated_file_gives_its_first_frames_and_says_so(tmp_path, suffix):
    frames, reader = read(truncate(encode(tmp_path / f"cut.{suffix}", noise(50))))
    assert 20 < len(frames) < 45
    assert f"cut.{suffix}" in reader.damage


def test_what_is_no_video_is_refused_by_name(tmp_path):
    (tmp_path / "det.txt").write_text("1,-1,10,10,20,20,1\n" * 200)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "bare").mkdir()
    for name in ("det.txt", "empty.mp4", "bare", "absent.mp4"):
        with pytest.raises(InputError, match=name):
            read(tmp_path / name)


def test_images_come_in_natural_order_until_a_broken_one(tmp_path):
    for name, image in zip(["f1.png", "F2.PNG", "f10.png", "f12.png"], ramp(4), strict=True):
        cv2.imwrite(str(tmp_path / name), image)
    for name in ("._f1.png", "notes.txt", "f11.png"):
        (tmp_path / name).write_text("not a picture")
    frames, reader = read(tmp_path)
    assert [frame.image.mean() for frame in frames] == [20, 24, 28]
    assert "f11.png" in reader.damage


def test_a_camera_is_live_and_timed_by_the_clock(tmp_path, monkeypatch):
    path, capture = str(encode(tmp_path / "a.mp4", ramp(5))), cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: capture(path) if index else capture())
    frames, reader = read("1")
    assert reader.live and len(frames) == 5 and "camera 1 stopped" in reader.damage
    assert frames[0].time == 0 and (np.diff([frame.time for frame in frames]) > 0).all()
    with pytest.raises(InputError, match="camera 0"):
        read(0)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://ann:s3cret@cam:554/a", "rtsp://cam:554/a"),
        ("rtsp://ann:s3@c/r#e t@cam/a", "rtsp://cam/a"),
        ("http://cam/a?user=ann&pwd=s3cret&n=1", "http://cam/a?user=ann&pwd=***&n=1"),
        ("rtsp://cam/user=ann&Password=s3cret", "rtsp://cam/user=ann&Password=***"),
        ("clips/me@home key=1.mp4", "clips/me@home key=1.mp4"),
    ],
)
def test_a_password_is_left_out_of_a_name(url, shown):
    assert without_password(url) == shown


def test_a_stream_gets_its_password_and_errors_do_not(tmp_path):
    with camera(encode(tmp_path / "a.ts", ramp(10)).read_bytes(), b"ann:s3cret") as host:
        frames, reader = read(f"http://ann:s3cret@{host}/live")
        assert len(frames) == 10 and reader.live and reader.name == f"http://{host}/live"
        wrong = f"http://bob:s3cret@{host}/live"
        for source, cause in ((wrong, "401"), (Path(wrong), "does not exist")):
            with pytest.raises(InputError, match=cause) as caught:
                read(source)
            assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_a_stream_that_stalls_ends_with_what_came(tmp_path, monkeypatch):
    monkeypatch.setattr(reader_module, "PATIENCE", 0.5)
    content = encode(tmp_path / "a.ts", noise(200)).read_bytes()
    with camera(content[: len(content) * 3 // 4], b"ann:pw", stall=True) as host:
        frames, reader = read(f"http://ann:pw@{host}/live")
    assert len(frames) > 100 and "no answer" in reader.damage


def test_a_stream_whose_picture_stops_ends_though_its_sound_goes_on(tmp_path, monkeypatch):
    content = encode(tmp_path / "a.mkv", ramp(2), [0, 60], beep_at=1).read_bytes()
    clock = count(step=0.1)
    monkeypatch.setattr(reader_module, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with camera(content, b"ann:pw") as host:
        frames, reader = read(f"http://ann:pw@{host}/live")
    assert len(frames) == 1 and "no picture" in reader.damage


def test_the_sound_is_kept_in_step_and_the_format_suits_browsers(tmp_path):
    output = copy(encode(tmp_path / "in.mp4", ramp(50), beep_at=1.0), tmp_path / "out.mp4")
    with av.open(str(output)) as file:
        video, audio = (stream.codec_context for stream in file.streams)
        assert (video.name, video.pix_fmt, audio.name) == ("h264", "yuv420p", "aac")
        loud = [frame.time for frame in file.decode(audio=0) if frame.to_ndarray().max() > 0.1]
    assert (loud[0], loud[-1]) == pytest.approx((1.0, 1.2), abs=0.04)
    content = output.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_odd_and_changing_sizes_keep_their_colours(tmp_path):
    with Writer(tmp_path / "out.mp4") as writer:
        for shape in ((721, 1281), (50, 30)):
            writer.write(np.full((*shape, 3), (40, 200, 90), np.uint8))
    for frame in read(tmp_path / "out.mp4")[0]:
        assert frame.image.shape == (722, 1282, 3)
        assert frame.image[20, 20].tolist() == pytest.approx([40, 200, 90], abs=4)


def test_reading_ahead_keeps_order_and_errors_and_leaves_no_thread():
    def items():
        yield from range(10)
        raise InputError("the eleventh")

    threads, seen = threading.active_count(), []
    with pytest.raises(InputError, match="eleventh"):
        for item in ahead(items()):
            seen.append(item)
    assert seen == list(range(10))
    source = iter(range(100))
    assert next(ahead(source, depth=3)) == 0
    assert next(source) <= 4
    assert threading.active_count() <= threads
