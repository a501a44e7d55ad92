"""Whole people and faces on real video, with the real models and default settings."""

import time
from itertools import islice

import cv2
import numpy as np
import pytest
from ultralytics import YOLO

import mot_plugins
from mot_plugins import Detections, InputError, People, SetupError, Tracker
from mot_plugins.adapters.files import read_detections
from mot_plugins.adapters.yunet import FaceDetector
from mot_plugins.cli.main import main
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import score
from mot_plugins.evaluation.table import read_table
from mot_plugins.store import file
from mot_plugins.store.recording import finished
from mot_plugins.video.reader import open_source

pytestmark = pytest.mark.usefixtures("face_models")
PERSON = {0: "person"}


def frames(video, count=None):
    with open_source(video) as reader:
        return [frame.image for frame in islice(reader, count)]


def run(video, **options):
    """The live ids, and the finished ones."""
    steps = [(step.tracks, step.people) for step in mot_plugins.track(video, **options)]
    live = Table.from_tracks(tracks for tracks, _ in steps)
    final = finished(live, steps[0][1].resolve)
    return live, final[final.ids > 0]


@pytest.mark.parametrize(
    ("video", "kind", "live_floor", "floor", "purity"),
    [
        ("party", "person", 85, 85, 0.98),
        ("montage", "person", 65, 78, 0.95),
        ("vests", "person", 78, 93, 0.99),
        ("kitchen", "person", 92, 94, 0.98),
        ("hall-2", "person", 78, 95, 0.98),
        ("queue", "person", 95, 95, 0.999),
        ("cards", "face", 97, 97, 0.99),
        ("sofa", "face", 97, 98, 0.99),
        ("kitchen", "face", 95, 97, 0.99),
    ],
)
def test_accuracy_floors_on_whole_videos(data, video, kind, live_floor, floor, purity):
    folder = data / "scenes" / video
    boxes = {"detections": folder / "det" / "person.txt"} if kind == "person" else {}
    tables = run(folder / "video.mp4", classes=kind, **boxes)
    live, final = (score(read_table(folder / "gt" / f"{kind}.txt"), each) for each in tables)
    assert live["idf1"] >= live_floor
    assert final["idf1"] >= floor and final["purity"] >= purity


def test_stock_weights_with_nothing_set_keep_people_across_cuts(data, face_models):
    mot_plugins.register()
    model, folder = YOLO(face_models / "yolov8n.pt"), data / "scenes" / "flight"
    rows = []
    results = model.track(folder / "video.mp4", tracker="renn.yaml", stream=True, verbose=False)
    for frame, result in enumerate(results, 1):
        people = result.boxes[result.boxes.cls == 0].numpy()
        if people.id is not None:
            rows += [(frame, id, *box) for id, box in zip(people.id, people.xyxy, strict=True)]
    resolve = mot_plugins.identities(model).resolve
    rows = np.array([(frame, resolve(id, frame) or 0, *box) for frame, id, *box in rows])
    rows = rows[rows[:, 1] > 0]
    table = Table(*rows[:, :2].T.astype(int), rows[:, 2:], np.ones(len(rows)))
    found = score(read_table(folder / "gt" / "person.txt"), table)
    assert found["idf1"] > 85 and found["purity"] > 0.99


def test_boxes_that_differ_by_half_a_pixel_give_the_same_ids(data):
    folder, random = data / "faces" / "sofa", np.random.default_rng(0)
    images, find = frames(folder / "video.mp4"), FaceDetector()
    truth, found, scores = read_table(folder / "gt" / "gt.txt"), list(map(find, images)), []
    for shake in (0, 0.5, 0.5):
        tracker, tracks = Tracker(names={0: "face"}), []
        for image, faces in zip(images, found, strict=True):
            boxes, points = (
                x + random.uniform(-shake, shake, x.shape) for x in (faces.boxes, faces.keypoints)
            )
            tracks.append(tracker.update(Detections(boxes, faces.scores, None, points), image))
        scores.append(score(truth, Table.from_tracks(tracks))["idf1"])
    assert min(scores) > 96 and np.ptp(scores) < 1


def test_faces_and_bodies_from_one_detector_each_score_as_alone(data):
    folder, find = data / "scenes" / "office", FaceDetector()
    images, bodies = frames(folder / "video.mp4"), read_detections(folder / "det" / "person.txt")
    both = []
    for number, image in enumerate(images, 1):
        parts = bodies[number], find(image)
        boxes, scores = (
            np.concatenate([getattr(x, k) for x in parts]) for k in ("boxes", "scores")
        )
        both.append(Detections(boxes, scores, np.repeat([0, 1], list(map(len, parts)))))

    def scores(kinds):
        with Tracker(names={0: "person", 1: "face"}) as tracker:
            given = (each[np.isin(each.classes, kinds)] for each in both)
            table = Table.from_tracks(map(tracker.update, given, images))
        table = finished(table, tracker.people.resolve)
        truths = [read_table(folder / "gt" / f"{name}.txt") for name in ("person", "face")]
        return [score(truths[k], table[(table.classes == k) & (table.ids > 0)]) for k in kinds]

    for together, [alone] in zip(scores([0, 1]), (scores([0]), scores([1])), strict=True):
        assert together["idf1"] == pytest.approx(alone["idf1"], abs=1)


@pytest.fixture(scope="module")
def pair(data):
    """Two people side by side, and their boxes."""
    folder = data / "scenes" / "cards"
    truth = read_table(folder / "gt" / "person.txt")
    return frames(folder / "video.mp4", 1)[0], truth.boxes[truth.frames == 1]


def show(tracker, image, boxes):
    """The ids in a shot of its own."""
    for _ in range(70):
        tracker.update(Detections(), image)
    return [tracker.update(Detections(boxes), image).ids.tolist() for _ in range(8)][-1]


def without_faces(image):
    image = image.copy()
    for x1, y1, x2, y2 in FaceDetector()(image).boxes.astype(int):
        image[y1:y2, x1:x2] = image[y1, (x1 + x2) // 2]
    return image


def redressed(image):
    """Everything below the faces in other colours."""
    image, chin = image.copy(), int(FaceDetector()(image).boxes[:, 3].max())
    image[chin:] = 255 - image[chin:]
    return image


@pytest.mark.parametrize("change", [without_faces, redressed])
def test_people_keep_their_ids_by_their_clothes_or_by_their_faces(pair, change):
    (image, boxes), tracker = pair, Tracker(names=PERSON)
    first = show(tracker, image, boxes)
    assert show(tracker, change(image), boxes[::-1]) == first[::-1]


@pytest.mark.parametrize(("hours", "by_clothes"), [(1, "Ann"), (24, None)])
def test_clothes_give_no_name_on_another_day(pair, tmp_path, monkeypatch, hours, by_clothes):
    (image, boxes), path, now = pair, tmp_path / "cast.mem", time.time()
    with Tracker(names=PERSON, memory=path) as tracker:
        tracker.people.rename(show(tracker, image, boxes)[0], "Ann")
    monkeypatch.setattr(time, "time", lambda: now + 3600 * hours)
    for shown, name in (without_faces(image), by_clothes), (image, "Ann"):
        with Tracker(names=PERSON, memory=path) as tracker:
            assert tracker.people.name(show(tracker, shown, boxes)[0]) == name


def test_osnet_alone_touches_no_face(pair, face_models, tmp_path, monkeypatch):
    [weights] = face_models.glob("osnet*.pth")
    (tmp_path / weights.name).symlink_to(weights)
    monkeypatch.setenv("MOT_PLUGINS_MODELS", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    tracker = Tracker(names=PERSON, reid="osnet")
    assert show(tracker, *pair) == show(tracker, *pair) == [1, 2]
    with pytest.raises(SetupError, match="cannot download face_"):
        Tracker(names=PERSON)


@pytest.mark.parametrize("detector", ["face", "yolov8n.pt"])
@pytest.mark.parametrize(
    ("video", "moments"), [("dissolve", (20, 92, 160)), ("dissolve-short", (10, 65, 108, 160))]
)
def test_each_person_in_a_dissolve_has_an_id(data, face_models, video, moments, detector):
    options = {} if detector == "face" else {"detector": face_models / detector, "classes": 0}
    for table in run(data / "cases" / f"{video}.mp4", **options):
        shown = [table[table.frames == moment] for moment in moments]
        assert len({each.ids[each.scores.argmax()] for each in shown}) == len(moments)


@pytest.mark.parametrize("length", [6, 20, 60])
def test_nothing_is_learned_from_the_frames_of_a_dissolve(data, tmp_path, length):
    photos = [min(folder.iterdir()) for folder in sorted((data / "people").iterdir())[3:5]]
    first, second = (cv2.imread(str(photo)) for photo in photos)
    find, path = FaceDetector(), tmp_path / "cast.mem"
    People(path).enroll("Ann", photos[:1])
    with Tracker(names={0: "face"}, memory=path) as tracker:
        names = []
        for share in [0] * 20 + list(np.linspace(0, 1, length)) + [1] * 20:
            image = cv2.addWeighted(first, 1 - share, second, share, 0)
            faces = find(image, 256)
            [id] = tracker.update(faces[[np.abs(faces.boxes[:, 0] - 80).argmin()]], image).ids
            names.append(tracker.people.name(id))
    assert set(names[:20]) == {"Ann"} and set(names[-20:]) == {None}
    memory = file.read(path).gallery.cues["sface"].memory
    hers = memory.rows["owner"] == 1
    assert (memory.vectors[hers] @ memory.vectors[~hers].T).max() < 0.3


def test_someone_who_is_in_a_frame_twice_is_found_and_forgotten_whole(data, tmp_path, capsys):
    path, cases = tmp_path / "cast.mem", data / "cases"
    mot_plugins.index(cases / "mirror", path, workers=1)
    found = mot_plugins.find(cases / "mirror.jpg", path)
    his = {each.id for each in found}
    assert len({each.video for each in found}) == 5 and len(his) == 2
    others = {person.id for person in People(path)} - his
    assert main(["memory", "forget", str(path), str(min(his))]) == 0
    assert f"the same face under {max(his)}" in capsys.readouterr().out
    assert {person.id for person in People(path)} == others != set()
    assert mot_plugins.find(cases / "mirror.jpg", path) == []


def test_a_library_of_clothes_refuses_faces_later(data, tmp_path):
    path, options = tmp_path / "cast.mem", {"workers": 1, "detect_every": 10}
    (folder := tmp_path / "videos").mkdir()
    (folder / "b.mp4").symlink_to(data / "cases" / "mirror" / "b.mp4")
    mot_plugins.index(folder, path, reid="osnet", **options)
    with pytest.raises(InputError, match="made with reid: osnet"):
        mot_plugins.index(folder, path, **options)


@pytest.mark.parametrize("name", ["person", "face"])
def test_odd_boxes_harm_nobody(pair, name):
    image, boxes = pair
    odd = [[0, 0, 0.001, 0.001], [5, 0, 6.5, 700], [0, 5, 1200, 6.5], [-50, -50, 3, 3]]
    tracks = Tracker(names={0: name}).update(Detections([*boxes, *odd]), image)
    assert {0, 1} <= set(tracks.indices)
