"""Choosing classes, the detector's size and the tracker's keys; and the class in every output."""

import csv
import json
import logging
import os
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from archive import ANN, OPTIONS, SERIES, command, film, listed, photo, register
from clips import encode, portrait, scenes

import mot_plugins
from mot_plugins import Detections, InputError
from mot_plugins.cli.main import main
from mot_plugins.evaluation.table import read_table
from mot_plugins.pipeline.loop import Pipeline
from mot_plugins.store.recording import record
from mot_plugins.video.reader import open_source

FRAMES = 4


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    """In the working folder: two shots of one object each, with detections and truth."""
    monkeypatch.chdir(tmp_path)
    images, rows = scenes([1, 2])
    Path("det.txt").write_text(rows)
    Path("clip_gt.txt").write_text(rows.replace(",-1,", ",1,"))
    return encode(tmp_path / "clip.mp4", images, crf=0)


@pytest.fixture(scope="module")
def weights(need):
    path = Path(os.environ.get("MOT_PLUGINS_MODELS", ""), "yolov8n.pt")
    if not path.is_file():
        need("set MOT_PLUGINS_MODELS to a folder that holds yolov8n.pt")
    return str(path)


@pytest.fixture(scope="module")
def street(data, tmp_path_factory):
    """The first frames of PETS09, with their truth: three people, and a parked van."""
    source, folder = data / "crowd/PETS09-S2L1", tmp_path_factory.mktemp("street")
    (folder / "gt.txt").write_bytes((source / "gt/gt.txt").read_bytes())
    with open_source(source / "video.mp4") as reader:
        return encode(folder / "street.mp4", [f.image for f in islice(reader, FRAMES)], crf=0)


def sheet(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def track(*options):
    return main(["track", "clip.mp4", "--detections", "det.txt", "--out", "out", *options])


def benchmark(*options, folder="."):
    assert main(["benchmark", str(folder), "--out", "table", *options]) == 0
    return {row["method"]: row for row in json.loads(Path("table/results.json").read_text())}


def test_a_van_is_no_person_in_any_output(street, weights, capsys):
    options = ["--detector", weights, "--reid", "odl", "--no-video", "--out", "out"]
    assert main(["track", str(street), *options]) == 0
    classes = {row["id"]: row["class"] for row in sheet("out/ids.csv")}
    people = [id for id, name in classes.items() if name == "person"]
    assert len(people) == 3 and {"car", "truck"} & set(classes.values())
    assert {row["id"]: row["class"] for row in sheet("out/appearances.csv")} == classes
    printed = capsys.readouterr().out
    assert "3 people, " in printed
    assert all(f"{name} id" in printed for name in set(classes.values()) - {"person"})
    rows = [line.split(",") for line in Path("out/tracks.txt").read_text().splitlines()]
    assert {row[1] for row in rows} == set(classes) and all(row[7:] == ["-1"] * 3 for row in rows)

    assert main(["track", str(street), *options, "--classes", "PERSON, traffic light,1"]) == 0
    assert [row["class"] for row in sheet("out/ids.csv")] == ["person"] * 3


@pytest.mark.parametrize("classes", ["Person", 0, ["person", np.int64(0)], "0"])
def test_python_takes_names_or_numbers_one_or_many(street, weights, classes):
    options = {"detector": weights, "tracker": "bytetrack", "overlap": False}
    with Pipeline(street, classes=classes, **options) as pipeline:
        step = next(iter(pipeline))
    assert step.names == {0: "person"} and step.tracks.classes.tolist() == [0] * 3


def test_a_wrong_class_gets_the_nearest(clip, weights):
    for classes, cause in [
        (["person", "Trafic light"], "did you mean 'traffic light'"),
        (80, r"no class '80'.*2 \(car\)"),
        ([], "one or more"),
        ([0.5], "names or numbers"),
    ]:
        with pytest.raises(InputError, match=cause):
            Pipeline(clip, detector=weights, classes=classes)
    with pytest.raises(InputError, match="face detector has no class 'person'"):
        Pipeline(clip, classes="person")


def test_the_size_reaches_yolo_rounded_to_its_stride(clip, weights):
    from ultralytics import YOLO

    model, shapes = YOLO(weights), []
    model.model.model[0].register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape))
    next(mot_plugins.track(clip, detector=model, tracker="odl", imgsz=90, overlap=False))
    assert max(shapes[-1]) == model.predictor.args.imgsz == 96


def test_the_size_reaches_the_face_detector(face_models, tmp_path):
    video = encode(tmp_path / "faces.mp4", [cv2.resize(portrait(), (640, 360))])
    found = [next(mot_plugins.track(video, tracker="odl", imgsz=size)) for size in (320, 32)]
    assert [len(step.tracks) for step in found] == [2, 0]


def test_one_name_says_what_a_files_boxes_are_and_stays_text(caplog, capsys):
    caplog.set_level(logging.INFO, "mot_plugins")
    videos = []
    for name in ("car", "=Van"):
        assert track("--classes", name, "--set", "memory=") == 0
        assert f": 2 {name} ids, " in capsys.readouterr().out
        videos.append(Path("out/annotated.mp4").read_bytes())
    assert videos[0] != videos[1] and "replayed boxes" not in caplog.text
    assert sheet("out/ids.csv") == [{"id": id, "class": "'=Van", "name": ""} for id in "12"]
    assert {row["class"] for row in sheet("out/appearances.csv")} == {"'=Van"}


def test_classes_choose_among_the_names_of_replayed_boxes(clip):
    both = {1: Detections([[20, 40, 44, 100], [90, 20, 130, 60]], classes=[0, 5])}
    names = {0: "face", 5: "Bus"}
    with Pipeline(clip, detections=both, names=names, classes="bus") as pipeline:
        step = next(iter(pipeline))
        assert pipeline.tracker.reid == "odl"  # which it would not be, had it heard of faces
    assert step.names == {5: "Bus"} and step.tracks.classes.tolist() == [5]
    step = next(mot_plugins.track(clip, detections=both, classes="cat", tracker="odl"))
    assert [step.names[number] for number in step.tracks.classes] == ["cat", "cat"]


def test_an_ids_class_is_that_of_most_of_its_rows(clip):
    found = {n: Detections([[19 + n, 40, 43 + n, 100]], classes=[n < 4]) for n in range(1, 9)}
    options = {"detections": found, "names": {0: "truck", 1: "car"}, "tracker": "bytetrack"}
    recording = record(mot_plugins.track(clip, **options))
    assert recording.class_names() == {1: "truck"}
    assert recording.merged(lambda _: 7).class_names() == {7: "truck"}


def test_set_reaches_our_trackers_and_ultralytics(clip):
    def rows(*options):
        assert track("--classes", "box", "--no-video", *options) == 0
        return len(read_table("out/tracks.txt", truth=False))

    assert rows("--set", "memory=cast.mem", "--set", "min_score=0.5") and Path("cast.mem").exists()
    assert not rows("--set", "min_score=0.95")
    assert rows("--tracker", "bytetrack")
    assert not rows("--tracker", "bytetrack", "--set", "new_track_thresh=0.95")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--classes person,car", "the one name"),
        ("--classes 0", "the one name"),
        ("--imgsz 640", "replayed detections need none"),
        ("--set reid=odl --reid odl", "clashes with --reid"),
        ("--set device=cpu", "setting device"),
        ("--set detect_every=2 --tracker bytetrack", "detect_every|renn"),
        ("--set min_scor=1", "did you mean 'min_score'"),
        ("--set min_score=high", "min_score must be a number"),
        ("--set track_buffer= --tracker bytetrack", "track_buffer must be|renn"),
    ],
)
@pytest.mark.parametrize("start", ["track clip.mp4", "index . --memory cast.mem", "benchmark ."])
def test_every_command_names_a_bad_choice_before_any_work(start, options, cause, capsys):
    before = set(Path().iterdir())
    replayed = ["--detections", "det.txt", "--classes", "box"]
    assert main([*start.split(), *replayed, *options.split()]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert any(each in message for each in cause.split("|")) and set(Path().iterdir()) == before


def test_bad_values_are_refused(clip, capsys):
    for size in (0, -640, 640.5, "640", 10**6):
        with pytest.raises(InputError, match="imgsz must be"):
            Pipeline(clip, imgsz=size)
    assert track("--set", "memory=a.mem", "--memory", "b.mem") == 1
    assert "clashes with --memory" in capsys.readouterr().err
    assert track("--set", "memory=out/ids.csv") == 1
    assert "overwrite" in capsys.readouterr().err
    for text, cause in ("min_score", "KEY=VALUE"), ("=1", "KEY=VALUE"), ("reid=[a", "not YAML"):
        with pytest.raises(SystemExit):
            track("--set", text)
        assert cause in capsys.readouterr().err.splitlines()[-1]


def test_a_library_keeps_the_class_of_replayed_boxes(tmp_path, capsys):
    register()
    folder, memory = film(tmp_path / "videos", "e1", SERIES["e1"]).parent, tmp_path / "cast.mem"
    assert command(folder, memory, "--classes", "robot", "--workers", "1") == 0
    assert "1 tracked now: 2 robot ids" in capsys.readouterr().out
    assert {row["class"] for row in listed(memory)} == {"robot"}
    summary = mot_plugins.index(folder, memory, **OPTIONS)
    assert (summary.tracked, summary.people, summary.objects) == (0, 0, {"robot": 2})
    [found] = mot_plugins.find(photo(ANN), memory)
    assert found.class_name == "robot"
    cv2.imwrite("ann.png", photo(ANN))
    assert main(["find", "ann.png", "--memory", str(memory)]) == 0
    assert capsys.readouterr().out.startswith(f"Robot {found.id} appears")


def test_a_library_keeps_only_the_chosen_classes(street, weights):
    options = {"detector": weights, "reid": "odl", "workers": 1}
    summary = mot_plugins.index(street.parent, "cast.mem", classes=["Car", 7], imgsz=480, **options)
    assert not summary.people and summary.objects
    assert {row["class"] for row in listed("cast.mem")} == set(summary.objects) <= {"car", "truck"}


def test_benchmark_redoes_its_work_for_other_classes_or_another_size(street, weights):
    every, people, tiny = (
        benchmark("--detector", weights, "--tracker", "bytetrack", *more, folder=street.parent)
        for more in ([], ["--classes", "person"], ["--classes", "person", "--imgsz", "32"])
    )
    every, people, tiny = every["bytetrack"], people["bytetrack"], tiny["bytetrack"]
    assert people["classes"] == ["person"] and set(every["classes"]) > {"person"}
    assert people["mota"] > every["mota"] and people["matched"] > tiny["matched"]


def test_benchmark_gives_a_key_to_the_trackers_that_have_it(capsys):
    options = "--detections", "det.txt", "--classes", "box", "--tracker", "odl,bytetrack"
    for more, silenced in [
        ([], []),
        (["--set", "min_score=0.95"], ["odl"]),
        (["--set", "new_track_thresh=0.95"], ["bytetrack"]),
    ]:
        rows = benchmark(*options, *more)
        assert [method for method, row in rows.items() if not row["predicted"]] == silenced
    assert "| box " in capsys.readouterr().out
    assert {row["classes"] for row in sheet("table/results.csv")} == {"box"}
    assert main(["benchmark", ".", "--set", "memory=cast.mem"]) == 1
    assert "no memory file" in capsys.readouterr().err
