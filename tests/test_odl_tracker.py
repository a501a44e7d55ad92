"""The `odl` tracker on drawn scenes, whose truth is exact, and on real pedestrians."""

import gc
import tracemalloc
from functools import cache

import cv2
import numpy as np
import pytest
import torch

import mot_plugins
from mot_plugins import Detections, Tracker
from mot_plugins.core.boxes import iou
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import pool, score
from mot_plugins.evaluation.table import read_table
from mot_plugins.reid.odl import OdlBackend


@cache
def ground():
    grain = np.random.default_rng(0).integers(105, 135, (60, 150, 1), np.uint8)
    return cv2.resize(grain.repeat(3, 2), (1500, 600))


@cache
def skin(who, width, height):
    blocks = np.random.default_rng(who).integers(0, 255, (4, 2, 3), np.uint8)
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST)


def box(x, y=150, width=30, height=70):
    return [int(x), int(y), int(x) + width, int(y) + height]


def draw(objects, pan=0):
    """A picture of {who: box}, later ones in front, from a camera `pan` pixels to the right."""
    canvas = ground().copy()
    for who, (x1, y1, x2, y2) in objects.items():
        canvas[y1:y2, x1 + pan : x2 + pan] = skin(who, x2 - x1, y2 - y1)
    return canvas[:360, pan : pan + 640].copy()


def see(tracker, objects, missed=(), pan=0, **columns):
    """Show a frame, detecting all but the `missed`, and give the id of each detected object."""
    found = [who for who in objects if who not in missed]
    tracks = tracker.update(Detections([objects[w] for w in found], **columns), draw(objects, pan))
    return {found[i]: int(n) for i, n in zip(tracks.indices, tracks.ids, strict=True) if i >= 0}


def walked(steps=12, **settings):
    """A tracker that has seen object 1 walk right at 4 pixels a frame, up to x = 100."""
    tracker = Tracker("odl", **settings)
    for step in range(1 - steps, 1):
        assert see(tracker, {1: box(100 + 4 * step)}) == {1: 1}
    return tracker


@pytest.fixture
def encoded(monkeypatch):
    """The size of each batch of boxes that is encoded."""
    batches, encode = [], OdlBackend.encode
    monkeypatch.setattr(
        OdlBackend,
        "encode",
        lambda self, pixels: batches.append(len(pixels)) or encode(self, pixels),
    )
    return batches


@pytest.mark.parametrize("turn_back", [False, True])
def test_two_who_meet_keep_their_ids_whether_they_pass_or_turn_back(turn_back):
    tracker = Tracker("odl")
    for step in range(-25, 26):
        apart = -abs(2 * step) if turn_back else 2 * step
        hidden = [1] if abs(step) <= 7 else []
        ids = see(tracker, {1: box(300 + apart), 2: box(300 - apart)}, hidden)
        assert ids == ({2: 2} if hidden else {1: 1, 2: 2}), step


def test_ids_are_kept_when_boxes_jump_clear_of_each_other():
    tracker = Tracker("odl")
    for step in range(10):
        objects = {1: box(20 + 60 * step), 2: box(600 - 45 * step, 190), 3: box(70 + 60 * step)}
        assert see(tracker, objects) == {1: 1, 2: 2, 3: 3}


def test_lookalikes_in_a_row_keep_their_ids_when_the_camera_jerks():
    tracker = Tracker("odl")
    for pan in [200] * 6 + [230, 230, 200, 235, 270, 240]:
        boxes = [box(x - pan) for x in (400, 440, 480)]
        image = draw({}, pan)
        for x1, y1, x2, y2 in boxes:
            image[y1:y2, x1:x2] = skin(1, 30, 70)
        tracks = tracker.update(Detections(boxes), image)
        assert tracks.ids[np.argsort(tracks.indices)].tolist() == [1, 2, 3]


def test_a_flickering_class_keeps_its_id_and_a_rider_is_not_the_bicycle():
    tracker = Tracker("odl")
    for step in range(12):
        objects = {1: box(50 + 5 * step, 20), 2: box(300 + 5 * step, 160), 3: box(302 + 5 * step)}
        ids = see(tracker, objects, classes=[(2, 7)[step % 2], 1, 0], scores=[0.7] * 3)
        assert ids == {1: 1, 2: 2, 3: 3}


def test_a_weak_detection_continues_a_track_and_starts_none():
    tracker = walked()
    for step in range(1, 10):
        assert see(tracker, {1: box(100 + 4 * step), 2: box(400)}, scores=[0.2, 0.2]) == {1: 1}


def test_a_doubtful_box_inside_a_tracked_one_starts_no_track_and_a_sure_one_does():
    tracker, objects = walked(), {1: box(104), 2: box(106, height=35, width=24)}
    assert see(tracker, objects, scores=[0.9, 0.7]) == {1: 1}
    assert see(tracker, objects, scores=[0.9, 0.9]) == {1: 1, 2: 2}


def test_exact_boxes_are_passed_on_through_turns_and_growth():
    tracker = Tracker("odl")
    for step in range(40):
        side = int(40 * 1.02**step)
        true = box(200 + 60 * np.sin(step / 4), 100 + 40 * np.cos(step / 3), side, side)
        tracks = tracker.update(Detections([true]), draw({1: true}))
        assert tracks.ids.tolist() == [1]
        assert iou(tracks.boxes[0], np.array(true)) > 0.85


def test_a_missed_object_is_carried_where_it_is_and_not_for_ever():
    tracker, lengths = walked(), []
    for step in range(1, 20):
        true = box(100 - 2 * step, 150 + 3 * step)  # not where its motion pointed
        tracks = tracker.update(Detections(), draw({1: true}))
        lengths.append(len(tracks))
        if len(tracks):
            assert (tracks.ids.tolist(), tracks.indices.tolist()) == ([1], [-1])
            assert iou(tracks.boxes[0], np.array(true)) > 0.6
    assert lengths[:4] == [1] * 4
    assert lengths[-1] == 0


@pytest.mark.parametrize("detections", [None, Detections()], ids=["skipped", "empty"])
def test_no_box_is_carried_once_the_object_is_gone(detections):
    assert len(walked().update(detections, draw({}))) == 0


@pytest.mark.parametrize("every", [3, 10])
def test_objects_are_followed_between_detections(every):
    tracker = Tracker("odl", max_gap=2)  # which does not limit the wait for the next detection
    for step in range(41):
        objects = {
            1: box(100 + 5 * step, 100 + 25 * np.sin(step / 5)),
            2: box(500 - 3 * step, 250, 80, 40),
        }
        true = np.array(list(objects.values()))
        tracks = tracker.update(None if step % every else Detections(true), draw(objects))
        assert tracks.ids.tolist() == [1, 2]
        assert tracks.indices.tolist() == ([-1, -1] if step % every else [0, 1])
        assert iou(tracks.boxes, true).min() > 0.6


@pytest.mark.parametrize("gap", [1, 5, 25])
def test_an_object_gets_its_id_back_and_a_stranger_in_its_place_does_not(gap):
    for who, expected in ((1, 1), (2, 2), (3, 2), (4, 2)):
        tracker = walked()
        for _ in range(gap):
            see(tracker, {})
        assert see(tracker, {who: box(104 + 3 * gap)}) == {who: expected}


def test_an_id_does_not_pass_to_a_stranger_through_weak_detections_or_skipped_frames():
    tracker = walked()
    assert see(tracker, {2: box(104)}, scores=[0.2]) == {}
    assert see(tracker, {2: box(108)}) == {2: 2}
    tracker = walked()
    tracker.update(None, draw({}))
    assert see(tracker, {2: box(108)}) == {2: 2}


def test_a_track_ends_after_max_gap():
    tracker = walked(max_gap=5)
    for _ in range(6):
        see(tracker, {})
    assert see(tracker, {1: box(128)}) == {1: 2}


def test_nothing_is_encoded_while_motion_is_enough(encoded):
    tracker = Tracker("odl")
    for step in range(20):
        assert see(tracker, {1: box(50 + 3 * step), 2: box(500 - 3 * step)}) == {1: 1, 2: 2}
    assert not encoded


def test_a_hundred_objects_are_carried_in_one_batch(encoded):
    tracker = Tracker("odl")
    for step in range(7):
        objects = {n: box(10 + n % 14 * 42 + step, 10 + n // 14 * 42, 24, 24) for n in range(100)}
        true = np.array(list(objects.values()))
        encoded.clear()
        tracks = tracker.update(None if step % 2 else Detections(true), draw(objects))
        assert tracks.ids.tolist() == list(range(1, 101))
        assert iou(tracks.boxes, true).min() > 0.6
        assert len(encoded) <= 2


def passers_by(tracker, frames):
    for step in frames:
        walkers = {
            (step + 10 * n) // 30 * 3 + n: box(50 + (step + 10 * n) % 30 * 8, 30 + 100 * n)
            for n in range(3)
        }
        found = None if step % 3 == 1 else Detections(list(walkers.values()))
        yield tracker.update(found, draw({who % 50: place for who, place in walkers.items()}))


def test_a_run_repeats_after_reset():
    tracker = Tracker("odl")
    first = Table.from_tracks(passers_by(tracker, range(60)))
    tracker.reset()
    second = Table.from_tracks(passers_by(tracker, range(60)))
    assert np.array_equal(first.ids, second.ids)
    assert np.array_equal(first.boxes, second.boxes)


def test_memory_stays_flat_as_objects_come_and_go():
    tracker, used = Tracker("odl", max_gap=20), []
    draw({who: box(0) for who in range(50)})  # fill the cache of skins first
    tracemalloc.start()
    for start in (0, 150):
        assert sum(map(len, passers_by(tracker, range(start, start + 150)))) > 400
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 100_000  # keeping the 15 ended tracks would take 500,000


@pytest.mark.parametrize(("every", "mota"), [(1, 66), (3, 64.5)])
def test_accuracy_on_pedestrians(data, every, mota):
    scores = []
    for name, source in [
        ("PETS09-S2L1", "video.mp4"),
        ("TUD-Campus", "img1"),
        ("TUD-Stadtmitte", "video.mp4"),
    ]:
        folder = data / "crowd" / name
        steps = mot_plugins.track(
            folder / source,
            detections=folder / "det" / "det_frcnn_sort.txt",
            tracker="odl",
            detect_every=every,
        )
        tracks = Table.from_tracks(step.tracks for step in steps)
        scores.append(score(read_table(folder / "gt" / "gt.txt"), tracks))
    total = pool(scores)
    assert total["mota"] >= mota
    assert total["idf1"] >= 70
    assert total["ids"] <= 55


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu():
    here, there = (
        Table.from_tracks(passers_by(Tracker("odl", device=device), range(60)))
        for device in ("cpu", "cuda")
    )
    assert np.array_equal(here.ids, there.ids)
    assert there.boxes == pytest.approx(here.boxes, abs=1)
