"""`model.track`, and the functions around it."""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from clips import portrait
from stage import Actor, Planted, draw, ids_of, walk, write_video
from ultralytics import YOLO

import mot_plugins
from mot_plugins import InputError, SetupError
from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.core.boxes import iou
from mot_plugins.core.files import digest
from mot_plugins.core.settings import KINDS, shipped
from mot_plugins.models import hub


@pytest.fixture
def planted():
    return Planted()


def film(path, script, place=0):
    return write_video(path, [draw(actors, place) for actors in script])


def test_ultralytics_own_trackers_behave_as_before(planted):
    script = walk([0, 1], 4)

    def run(tracker):
        results = [
            planted.track(draw(a), [a], tracker=tracker, persist=n > 0)
            for n, a in enumerate(script)
        ]
        return [result.boxes.data.tolist() for [result] in results]

    before = run("bytetrack.yaml")
    mot_plugins.register()
    run("odl.yaml")
    assert run("bytetrack.yaml") == before
    assert len(before[-1]) == 2
    planted.track(draw([]), [[], script[0]], tracker="odl.yaml")
    [plain] = planted.model.predict(draw([]), imgsz=32, verbose=False)
    assert len(plain) == 2
    assert plain.boxes.id is None


def test_each_video_starts_afresh_unless_there_is_a_memory(planted, tmp_path):
    first, second = walk([0, 1], 6), walk([2, 1], 6)
    (folder := tmp_path / "videos").mkdir()
    film(folder / "a.avi", first), film(folder / "b.avi", second, 1)
    results = planted.track(folder, first + second, tracker="renn.yaml")
    assert sorted(ids_of(results[-1])) == [1, 2]
    assert list(tmp_path.rglob("*.mem")) == []
    tracker = mot_plugins.config("renn", memory=tmp_path / "cast.mem")
    assert sorted(ids_of(planted.track(folder, first + second, tracker=tracker)[-1])) == [2, 3]


def test_a_folder_of_images_is_one_sequence(planted, tmp_path):
    script = walk([0, 1], 6) + walk([2], 1, x=300)
    for n, actors in enumerate(script):
        cv2.imwrite(str(tmp_path / f"{n}.png"), draw(actors))
    assert ids_of(planted.track(tmp_path, script, tracker="renn.yaml")[-1]) == [3]


def test_the_cameras_of_one_call_share_their_people(planted, tmp_path):
    left, right = walk([0, 1], 8), walk([2, 0], 8, x=200)
    streams = tmp_path / "two.streams"
    streams.write_text(f"{film(tmp_path / 'a.avi', left)}\n{film(tmp_path / 'b.avi', right, 1)}")
    plan = [actors for pair in zip(left, right, strict=True) for actors in pair]
    results = list(
        planted.track(str(streams), plan, tracker="renn.yaml", stream=True, stream_buffer=True)
    )
    by_place = [[ids_of(r)[i] for i in r.boxes.xyxy[:, 0].argsort()] for r in results]
    assert by_place[-2:] == [[1, 2], [3, 1]]


@pytest.mark.parametrize("batch", [1, 4])
def test_a_carried_box_is_in_the_results_of_a_frame_with_no_detections(planted, tmp_path, batch):
    script = walk([0], 16)
    plan = [[] if n == 13 else actors for n, actors in enumerate(script)]
    results = planted.track(film(tmp_path / "a.avi", script), plan, tracker="odl.yaml", batch=batch)
    assert [ids_of(result) for result in results] == [[1]] * 16
    assert results[13].boxes.xyxy[0].tolist() == pytest.approx(script[13][0].box, abs=4)


def test_detections_without_an_id_are_hidden(planted):
    actors = [Actor(0, 50, score=0.2)]
    assert len(planted.track(draw(actors), [actors], tracker="renn.yaml")[0]) == 0


def test_identities_says_when_there_are_none(planted):
    with pytest.raises(InputError, match="after the first result"):
        mot_plugins.identities(planted.model)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reed": "odl"}, "reed: 'odl'; did you mean 'reid'"),
        ({"base": "botsrot"}, "base cannot be 'botsrot': did you mean 'botsort'"),
        ({"capacity": 1.5}, "capacity must be a whole number from 10"),
        ({"min_score": True}, "min_score must be a number from 0 to 1, not True"),
        ({"forget_after": float("nan")}, "forget_after must be a number of at least 0"),
        ({"memory": 3}, "memory must be text"),
    ],
)
def test_config_checks_its_keys(settings, message):
    with pytest.raises(InputError, match=message):
        mot_plugins.config("renn", **settings)


@pytest.mark.parametrize("name", KINDS)
def test_every_shipped_key_has_a_comment_and_a_valid_default(name):
    lines = shipped(name).read_text().splitlines()
    assert all("#" in line for line in lines)
    assert yaml.safe_load(Path(mot_plugins.config(name)).read_text()) == yaml.safe_load(
        "\n".join(lines)
    )


def test_a_yaml_in_a_windows_code_page_gets_a_clear_error(tmp_path):
    (tmp_path / "mine.yaml").write_bytes("tracker_type: renn # café".encode("cp1252"))
    with pytest.raises(InputError, match="not UTF-8"):
        mot_plugins.config(tmp_path / "mine.yaml")


def test_importing_the_package_and_asking_for_help_load_nothing_heavy():
    code = (
        "import sys, mot_plugins.cli.main as cli\n"
        "try: cli.main(['--help'])\n"
        "except SystemExit: print(sorted({'numpy', 'torch', 'cv2'} & set(sys.modules)))\n"
        "import mot_plugins.adapters, mot_plugins.configs"
    )
    # From the repository's root, where the source folder hides the installed package.
    root = Path(__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"[]"


@pytest.mark.parametrize("size", [320, 1280])
def test_the_face_detector_follows_imgsz_and_agrees_with_opencv(face_models, size):
    image = portrait()
    [result] = YOLO(mot_plugins.face_detector()).predict(image, imgsz=size, conf=0.6, verbose=False)
    small = cv2.resize(image, None, fx=size / 1280, fy=size / 1280)
    yunet = cv2.FaceDetectorYN.create(str(hub.fetch(hub.YUNET)), "", small.shape[1::-1], 0.6**0.5)
    faces = yunet.detect(small)[1]
    assert result.names == {0: "face"}
    assert len(result) == len(faces) > 0
    best = faces[0, 4:14].reshape(5, 2) * 1280 / size
    assert np.abs(result.keypoints.xy.numpy() - best).max(axis=(1, 2)).min() < 12


def test_a_rewritten_model_is_kept_and_mended_and_not_needed(face_models, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    kept = Path(mot_plugins.face_detector())
    whole, made = kept.read_bytes(), kept.stat().st_ino
    assert Path(mot_plugins.face_detector()).stat().st_ino == made
    kept.write_bytes(whole[:1000])
    assert Path(mot_plugins.face_detector()).read_bytes() == whole

    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))  # in which no folder can be made
    monkeypatch.setenv("MOT_PLUGINS_MODELS", str(shutil.copytree(face_models, tmp_path / "copy")))
    assert (FaceDetector()(portrait()).scores > 0.6).sum() == 2


def test_small_faces_are_judged_at_full_size(face_models):
    frame = np.full((720, 1280, 3), 90, np.uint8)
    frame[300:408, 600:792] = cv2.resize(portrait(), (192, 108), interpolation=cv2.INTER_AREA)
    large = FaceDetector()(portrait())
    shrunk = large.boxes[large.scores > 0.6] * 192 / 1280 + [600, 300, 600, 300]
    found = FaceDetector()(frame)
    best = found.scores.argmax()
    assert found.scores[best] > 0.7
    assert iou(found.boxes[best], shrunk).max() > 0.5  # and its box is on one of the two faces


def test_a_missing_runtime_names_the_extras(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SetupError, match=r"onnxruntime is not installed.*\[cpu\] or \[gpu\]"):
        mot_plugins.face_detector()


def test_a_model_that_cannot_be_had_says_where_to_put_it(monkeypatch, tmp_path):
    monkeypatch.setenv("MOT_PLUGINS_MODELS", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(SetupError, match=r"cannot download face_detection.*MOT_PLUGINS_MODELS"):
        mot_plugins.face_detector()


def test_a_download_is_checked(monkeypatch, tmp_path, need):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    wrong = hub.Published("timm/resnet18.a1_in1k", "main", "config.json", "0" * 64)
    with pytest.raises(SetupError) as caught:
        hub.fetch(wrong)
    if "cannot download" in str(caught.value):
        need("Hugging Face cannot be reached")
    assert "wrong checksum" in str(caught.value)
    [file] = tmp_path.rglob("config.json")
    assert hub.fetch(hub.Published(wrong.repository, "main", wrong.name, digest(file))) == file
