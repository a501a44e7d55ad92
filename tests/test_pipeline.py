import logging
import pickle
import threading

import cv2
import numpy as np
import pytest
from clips import encode, portrait, scenes, truncate

import mot_plugins
from mot_plugins import Detections, InputError, SetupError, Tracks
from mot_plugins.core.colours import colour
from mot_plugins.core.table import Table
from mot_plugins.pipeline import detectors
from mot_plugins.pipeline.loop import Pipeline, Step
from mot_plugins.store.people import People
from mot_plugins.store.recording import finished, record
from mot_plugins.video.drawing import draw_tracks


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    images, rows = scenes([1, 2, 1])
    (folder / "det.txt").write_text(rows)
    return encode(folder / "clip.mp4", images, crf=0), folder / "det.txt"


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    image = cv2.resize(portrait(), (640, 360))
    return encode(tmp_path_factory.mktemp("faces") / "faces.mp4", [image] * 4)


def tracks(boxes, ids, score=1.0):
    count = np.arange(len(ids))
    return Tracks(np.array(boxes, np.float32), np.array(ids), count * 0.0 + score, count, count)


def test_steps_give_frames_times_cuts_and_a_returning_id(clip):
    steps = list(mot_plugins.track(clip[0], detections=clip[1]))
    assert [step.number for step in steps] == list(range(1, 25))
    assert steps[-1].time == pytest.approx(23 / 25) and steps[-1].image.shape == (120, 160, 3)
    assert [step.number for step in steps[1:] if step.cut] == [9, 17]
    ids = [steps[-1].people.resolve(step.tracks.ids[0]) for step in steps]
    assert ids == [1] * 8 + [2] * 8 + [1] * 8


def test_threads_change_nothing_and_end_with_a_break(clip, tmp_path):
    runs = [record(mot_plugins.track(clip[0], detections=clip[1], overlap=on)) for on in (0, 1)]
    assert (runs[0].table.boxes == runs[1].table.boxes).all() and len(runs[0].table) == 24
    threads = threading.active_count()
    for step in mot_plugins.track(clip[0], detections=clip[1], memory=tmp_path / "cast.mem"):
        if step.number == 12:
            break
    assert threading.active_count() <= threads
    assert [person.id for person in People(tmp_path / "cast.mem")] == [1, 2]


@pytest.mark.parametrize("tracker", ["odl", "renn"])
def test_the_detector_is_skipped_and_boxes_are_carried_between(clip, tracker):
    asked = []

    class Watched(dict):
        def get(self, number, default):
            asked.append(number)
            return Detections([[19 + number, 40, 43 + number, 100]]) if number < 9 else default

    options = {"detections": Watched(), "tracker": tracker, "detect_every": 3}
    steps = list(mot_plugins.track(clip[0], **options))[:8]
    assert asked == list(range(1, 25, 3))
    assert [step.tracks.ids.tolist() for step in steps] == [[1]] * 8
    assert [step.tracks.indices[0] for step in steps] == [0, -1, -1, 0, -1, -1, 0, -1]
    assert [step.tracks.boxes[0, 0] for step in steps] == pytest.approx(range(20, 28), abs=4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"detect_every": 0}, "detect_every"),
        ({"tracker": "ren"}, "'renn'"),
        ({"memroy": "a.mem"}, "'memory'"),
        ({"device": "abacus"}, "abacus"),
    ],
)
def test_a_wrong_option_is_named(clip, options, cause):
    with pytest.raises(InputError, match=cause):
        Pipeline(clip[0], detections=clip[1], **options)


def test_a_short_video_is_reported(clip, tmp_path, caplog):
    images = scenes([1, 2])[0]
    list(mot_plugins.track(encode(tmp_path / "a.mp4", images), detections=clip[1]))
    assert "go on to frame 24" in caplog.text and "partial" not in caplog.text
    list(mot_plugins.track(truncate(tmp_path / "a.mp4", 0.9), detections=clip[1]))
    assert "partial" in caplog.text


def test_yolo_weights_find_the_faces_that_the_direct_detector_does(faces, face_models):
    direct, through = (
        list(mot_plugins.track(faces, detector=detector))[-1].tracks
        for detector in ("face", mot_plugins.face_detector())
    )
    assert len(direct) == 2
    assert np.sort(through.boxes, 0) == pytest.approx(np.sort(direct.boxes, 0), abs=8)


def test_a_yolo_model_hands_over_its_features(clip):
    from ultralytics import YOLO

    model = YOLO("yolo11n.yaml")
    for branch in model.model.model[-1].cv3:  # untrained, so make it sure of a few boxes
        branch[-1].bias.data[0] = 3
    model.overrides.update(imgsz=64, max_det=2)
    with Pipeline(clip[0], detector=model, reid="detector", overlap=False) as pipeline:
        assert len(next(iter(pipeline)).tracks) and pipeline.tracker.described


def test_weights_that_cannot_be_used_get_one_line(clip, tmp_path):
    (tmp_path / "bad.pt").write_text("not weights")
    for weights, cause in ((tmp_path / "bad.pt", "bad.pt"), ("yolo11n-cls.yaml", "no boxes")):
        with pytest.raises(InputError, match=cause) as caught:
            Pipeline(clip[0], detector=weights)
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("box", "reid"),
    [((455, 50, 528, 140), "sface"), ((150, 200, 223, 290), "odl"), ((430, 20, 550, 360), "odl")],
)
def test_replayed_boxes_count_as_faces_only_if_they_hold_one(faces, face_models, caplog, box, reid):
    caplog.set_level(logging.INFO, "mot_plugins")
    with Pipeline(faces, detections={n: Detections([box]) for n in (1, 2, 3)}) as pipeline:
        assert ("sface" in pipeline.tracker.reid) == (reid == "sface")
    assert ("for faces" if reid == "sface" else "for plain objects") in caplog.text
    assert "--classes" in caplog.text


def test_replayed_faces_are_plain_objects_without_the_face_model(faces, monkeypatch, caplog):
    def absent(device):
        raise SetupError("no model")

    monkeypatch.setattr(detectors, "FaceDetector", absent)
    caplog.set_level(logging.INFO, "mot_plugins")
    with Pipeline(faces, detections={1: Detections([[455, 50, 528, 140]])}) as pipeline:
        assert pipeline.tracker.reid == "odl" and "face model" in caplog.text


def test_merges_never_put_an_id_in_a_frame_twice():
    random = np.random.default_rng(0)
    merges = {4: 1, 5: 1, 2: 7, 6: 3}
    ids = np.concatenate([random.permutation(7)[:3] + 1 for _ in range(200)])
    table = Table(np.arange(600) // 3 + 1, ids, np.zeros((600, 4)), np.ones(600))
    merged = finished(table, lambda identity, _: merges.get(identity, identity))
    assert merged.repeat() is None
    for before, after in zip(ids.reshape(-1, 3), merged.ids.reshape(-1, 3), strict=True):
        assert {merges.get(identity, identity) for identity in before} <= set(after)
        for old, new in zip(before, after, strict=True):
            assert new in (old, merges.get(old))


def test_a_recording_keeps_each_ids_best_picture_through_merges():
    def step(number, shade, box, identity, score):
        image = np.full((300, 300, 3), shade, np.uint8)
        return Step(number, number / 10, image, tracks([box], [identity], score), number == 4, None)

    recording = record(
        [
            step(1, 50, (0, 0, 20, 20), 1, 0.9),  # small
            step(2, 100, (50, 50, 250, 250), 1, 0.8),
            step(3, 150, (250, 0, 450, 200), 1, 0.9),  # mostly outside
            step(4, 200, (50, 50, 250, 250), 2, 0.95),
        ]
    )
    merged = pickle.loads(pickle.dumps(recording)).merged(lambda identity: 1)
    pictures = [cv2.imdecode(np.frombuffer(t.jpeg, np.uint8), 1) for t in merged.thumbnails[1]]
    assert [picture.mean() for picture in pictures] == pytest.approx([200, 100], abs=2)
    assert merged.cuts == [4] and merged.table.ids.tolist() == [1] * 4
    assert recording.table.ids.tolist() == [1, 1, 1, 2]


def test_drawing_uses_the_ids_colour_and_real_accents():
    image = np.zeros((200, 300, 3), np.uint8)
    rows = tracks([(50, 60, 150, 160), (-20, -20, 900, 30)], [7, 8])
    drawn = [draw_tracks(image, rows, {7: name}.get) for name in ("Zoë", "Zoé", "Zoe", "Z" * 99)]
    assert not image.any()
    assert all(tuple(each[100, 50]) == colour(7)[::-1] for each in drawn)
    assert len({each.tobytes() for each in drawn}) == 4
    assert draw_tracks(image[:5, :5], rows).any()
