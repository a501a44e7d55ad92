import json
import signal
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from clips import camera, encode, portrait, scenes, truncate

from mot_plugins import Tracker
from mot_plugins.cli.main import main
from mot_plugins.core.boxes import centres
from mot_plugins.core.colours import colour
from mot_plugins.evaluation.table import read_table
from mot_plugins.store.people import People
from mot_plugins.video.reader import open_source
from mot_plugins.video.writer import Writer

RESULTS = {"tracks.txt", "ids.csv", "annotated.mp4", "report.html", "appearances.csv"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with three shots of 8 frames: object 1, object 2, object 1."""
    images, rows = scenes([1, 2, 1])
    encode(tmp_path / "été 1.mp4", images, beep_at=0.3, crf=0)
    (tmp_path / "det.txt").write_text(rows)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def late_merge(monkeypatch):
    """Makes the memory find out that 2 is 1, in the last shot."""
    after(monkeypatch, 20, lambda tracker: tracker.people.merge(1, 2, force=True))


def track(*options, source="été 1.mp4"):
    return main(["track", source, "--detections", "det.txt", "--out", "out", *options])


def after(monkeypatch, number, action):
    """Do something just as the tracker is given a frame."""
    update, calls = Tracker.update, []

    def watched(self, *frame):
        calls.append(None)
        if len(calls) == number:
            action(self)
        return update(self, *frame)

    monkeypatch.setattr(Tracker, "update", watched)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def written_ids():
    return read_table("out/tracks.txt", truth=False).ids.tolist()


def drawn_ids():
    """Which id's colour the bottom of the box has, on each frame of the video."""
    table = read_table("out/tracks.txt", truth=False)
    palette = np.array([colour(identity)[::-1] for identity in (1, 2, 3)])
    with open_source("out/annotated.mp4") as reader:
        spots = zip(reader, table.boxes.round().astype(int), strict=False)
        pixels = [frame.image[box[3], box[0] + 4 : box[2] - 4].mean(0) for frame, box in spots]
    return [np.abs(palette - pixel).sum(1).argmin() + 1 for pixel in pixels]


def test_a_video_gives_files_that_agree(folder, capsys):
    assert track() == 0
    assert set(contents(folder / "out")) == RESULTS
    assert written_ids() == drawn_ids() == [1] * 8 + [2] * 8 + [1] * 8
    assert len((folder / "out/appearances.csv").read_text().splitlines()) == 4
    assert "annotated.mp4" in (folder / "out/report.html").read_text()
    with av.open("out/annotated.mp4") as video:
        assert len(video.streams.audio) == 1
    assert "24 frames" in capsys.readouterr().out


def test_a_late_merge_reaches_back_into_every_file(folder, late_merge):
    assert track() == 0
    assert written_ids() == drawn_ids() == [1] * 24
    assert set(contents(folder / "out")) == RESULTS


def test_live_ids_stay_with_the_merges_beside_them(folder, late_merge):
    assert track("--live-ids") == 0
    assert written_ids()[8:16] == drawn_ids()[8:16] == [2] * 8
    assert (folder / "out/merges.csv").read_text() == "id,merged_into\n2,1\n"


def test_a_stream_keeps_live_ids_and_its_sound_but_not_its_password(folder, late_merge, capfd):
    content = encode(folder / "a.ts", scenes([1, 2, 1])[0], beep_at=0.3, crf=0).read_bytes()
    with camera(content, b"ann:s3cret") as host:
        url = f"http://ann:s3cret@{host}/live?pwd=s3cret"
        assert main(["track", url, "--detections", "det.txt"]) == 0
        assert track(source=url.replace("ann", "bob")) == 1
    with pytest.raises(SystemExit):
        main(["track", "a.ts", url])
    (results,) = (folder / "runs").iterdir()
    results.rename("out")
    assert written_ids()[8:16] == drawn_ids()[8:16] == [2] * 8
    files = contents(folder / "out")
    assert set(files) == RESULTS | {"merges.csv"} and b"mp4a" in files["annotated.mp4"]
    assert "s3cret" not in str([results, files, capfd.readouterr()])


def test_names_from_the_memory_show_everywhere(folder, capsys):
    assert track("--memory", "cast.mem") == 0
    unnamed = contents(folder / "out")["annotated.mp4"]
    People("cast.mem").rename(2, "Zoë")
    assert track("--memory", "cast.mem") == 0
    files = contents(folder / "out")
    assert "Zoë" in capsys.readouterr().out and files["annotated.mp4"] != unnamed
    assert "Zoë".encode() in files["appearances.csv"]
    assert json.dumps("Zoë").encode() in files["report.html"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_valid_files_that_say_they_are_partial(folder, monkeypatch, capsys, number):
    handler = signal.getsignal(number)
    after(monkeypatch, 12, lambda _: signal.raise_signal(number))
    assert track("--memory", "cast.mem") == 128 + number
    assert written_ids() == drawn_ids() == [1] * 8 + [2] * 4
    files = contents(folder / "out")
    assert set(files) == RESULTS | {"PARTIAL.txt"} and b"12 frames" in files["PARTIAL.txt"]
    assert b"partial" in files["report.html"] and "partial" in capsys.readouterr().err
    assert len(list(People("cast.mem"))) == 2 and signal.getsignal(number) == handler
    assert track() == 0 and set(contents(folder / "out")) == RESULTS


def test_a_signal_while_drawing_costs_only_the_end_of_the_video(folder, monkeypatch):
    write = Writer.write

    def interrupted(self, image, time):
        write(self, image, time)
        if time == pytest.approx(4 / 25):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Writer, "write", interrupted)
    assert track() == 130
    assert (len(written_ids()), len(drawn_ids())) == (24, 5)
    assert "video stops at frame 5" in (folder / "out/PARTIAL.txt").read_text()


def test_a_truncated_video_is_tracked_as_far_as_it_goes(folder, capsys):
    truncate(encode(folder / "été 1.mp4", scenes([1, 2, 1])[0]), 0.85)
    assert track() == 3
    assert 8 <= len(written_ids()) < 24 and written_ids() == drawn_ids()
    assert "partial" in capsys.readouterr().err and (folder / "out/PARTIAL.txt").exists()


def test_an_error_in_mid_run_keeps_the_frames_done(folder, monkeypatch):
    after(monkeypatch, 11, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        track()
    assert len(written_ids()) == 10 and (folder / "out/PARTIAL.txt").exists()


def test_a_failed_start_or_a_clash_with_an_input_changes_nothing(folder, capsys, monkeypatch):
    assert track() == 0
    before = contents(folder / "out")
    (folder / "link.mp4").symlink_to(folder / "out/annotated.mp4")
    (folder / "head.mp4").write_bytes((folder / "été 1.mp4").read_bytes()[:1900])
    capsys.readouterr()
    for cause, options, source in [
        ("absent.mp4", [], "absent.mp4"),
        ("head.mp4", [], "head.mp4"),
        ("'sface'", ["--reid", "sfase"], "été 1.mp4"),
        ("is a file", ["--out", "det.txt"], "été 1.mp4"),
        ("overwrite", [], "out/../out/annotated.mp4"),
        ("overwrite", [], "link.mp4"),
        ("overwrite", ["--detections", "out/tracks.txt"], "été 1.mp4"),
        ("overwrite", ["--memory", "out/../out/merges.csv"], "été 1.mp4"),
    ]:
        assert track(*options, source=source) == 1
        assert cause in capsys.readouterr().err.splitlines()[-1]
        assert contents(folder / "out") == before


def test_each_run_gets_a_new_folder_by_default(folder):
    for _ in range(2):
        assert main(["track", "été 1.mp4", "--detections", "det.txt", "--no-video"]) == 0
    for name in ("été-1", "été-1-2"):
        assert set(contents(folder / "runs" / name)) == RESULTS - {"annotated.mp4"}


def test_a_video_of_nobody_gives_empty_results(folder):
    (folder / "det.txt").write_text("")
    assert track() == 0
    assert set(contents(folder / "out")) == RESULTS and written_ids() == []


def test_faces_of_40_pixels_are_found_in_4k(folder, face_models):
    face = cv2.resize(portrait()[20:330, 860:1110], None, fx=0.22, fy=0.22, interpolation=3)
    image = np.full((2160, 3840, 3), 70, np.uint8)
    spots = [(100, 100), (1900, 1000), (3700, 2000)]
    for left, top in spots:
        image[top : top + face.shape[0], left : left + face.shape[1]] = face
    encode(folder / "4k.mp4", [image] * 2)
    assert main(["track", "4k.mp4", "--no-video", "--out", "out"]) == 0
    boxes = read_table("out/tracks.txt", truth=False).boxes
    assert (boxes[:, 2:] - boxes[:, :2]).max() < 48
    assert np.sort(centres(boxes), 0) == pytest.approx(np.repeat(spots, 2, 0) + 30, abs=12)


def test_follow_is_scored_by_eval_against_otb_truth(folder, capsys):
    images, rows = scenes([1], length=16)
    encode(folder / "one.mp4", images)
    (folder / "truth.txt").write_text(
        "".join(row.split(",", 2)[2][:-4] + "\n" for row in rows.split())
    )
    assert main(["follow", "one.mp4", "--box", "20,40,24,60", "--out", "out"]) == 0
    assert drawn_ids() == [1] * 16
    capsys.readouterr()
    assert main(["eval", "truth.txt", "out/tracks.txt", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["vor"] > 0.8
    before = contents(folder / "out")
    assert main(["follow", "one.mp4", "--box", "500,500,20,20", "--out", "out"]) == 1
    assert contents(folder / "out") == before
    for box in ("1,2,3", "1,2,0,4", "1,2,nan,4"):
        with pytest.raises(SystemExit):
            main(["follow", "one.mp4", "--box", box])
        assert "x,y,w,h" in capsys.readouterr().err


def test_the_demo_needs_no_model_and_says_that_it_is_staged(folder, monkeypatch, capsys):
    monkeypatch.delenv("MOT_PLUGINS_MODELS", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert main(["demo", "--out", "out"]) == 0
    lines = capsys.readouterr().out.splitlines()
    ours, theirs = (float(line[36:].split()[0]) for line in lines if line.endswith("4 people"))
    assert ours > 95 and theirs < 60 and "staged" in lines[0]
    assert set(contents(folder / "out")) >= RESULTS
    with open_source("out/annotated.mp4") as reader:
        assert reader.length == 200 and next(iter(reader)).image.shape == (480, 1280, 3)


def test_yolo_tracks_a_stream_without_showing_or_saving_its_password(folder, face_models):
    content = encode(folder / "a.mkv", [cv2.resize(portrait(), (320, 180))] * 6).read_bytes()
    command = [sys.executable, "-m", "mot_plugins", "yolo", "track", "model=face", "imgsz=320"]
    command += ["tracker=renn.yaml", "save_txt", "stream_buffer", f"project={folder / 'out'}"]
    with camera(content, b"ann:s3cret") as host:
        good, bad = (
            subprocess.run([*command, f"source={url}"], capture_output=True, text=True, timeout=60)
            for url in (f"http://ann:s3cret@{host}/live", f"http://bob:s3cret@{host}/live")
        )
    assert (good.returncode, bad.returncode) == (0, 1), good.stderr + bad.stderr
    labels = sorted(folder.glob("out/*/labels/*.txt"))
    assert {line.split()[-1] for line in labels[0].read_text().splitlines()} == {"1", "2"}
    saved = list(folder.glob("out/*/*.*"))  # the video, as `yolo` itself saves it
    assert saved and "accumulate" not in good.stdout
    assert host in good.stdout and host in bad.stderr
    assert "s3cret" not in str([good.stdout, good.stderr, bad.stdout, bad.stderr, labels, saved])


def test_help_loads_no_heavy_library_and_faces_no_ultralytics(face_models):
    script = """if True:
        import contextlib, sys
        from mot_plugins.cli.main import main
        with contextlib.suppress(SystemExit):
            main(["--help"])
        assert not {"numpy", "av", "torch", "yaml"} & set(sys.modules)
        assert main(["track", "été 1.mp4"]) == 0
        assert not {"ultralytics", "matplotlib", "pandas", "sklearn"} & set(sys.modules)
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
