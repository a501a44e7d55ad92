"""What every tracker must do, whatever it is made of."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from stage import Actor, Planted, detect, draw, ids_of, play, rows, step, walk, write_video

import mot_plugins
from mot_plugins import Detections, InputError, SetupError, Tracker

# The paper's tracker needs two frames for an id and knows no boxes, so it has tests of its own.
LINKING = {"renn": {}, "odl": {}, "renn+odl": {"base": "odl"}}
EVERY = [*LINKING, "renn-paper"]


def settings(name):
    return mot_plugins.config(name.partition("+")[0], **LINKING.get(name, {}))


@pytest.fixture(params=LINKING)
def linking(request):
    return settings(request.param)


@pytest.fixture(params=["renn", "renn+odl"])
def remembering(request):
    return settings(request.param)


@pytest.fixture(params=EVERY)
def every(request):
    return settings(request.param)


@pytest.fixture(scope="module")
def planted():
    return Planted()


def one_each(ids):
    return all(len(each) == 1 for each in ids.values()) and len(set.union(*ids.values())) == len(
        ids
    )


def test_a_confident_detection_has_an_id_on_its_first_frame(linking):
    tracker = Tracker(linking)
    play(tracker, walk([0]))
    assert step(tracker, [Actor(0, 32), Actor(1, 300)]) == {0: 1, 1: 2}


def test_someone_returns_elsewhere_after_9000_frames(remembering):
    tracker, empty = Tracker(remembering), draw([])
    before = play(tracker, walk([0, 1]))
    for _ in range(9000):
        tracker.update(Detections(), empty)
    assert play(tracker, walk([0], x=350, y=20)) == {0: before[0]}


@pytest.mark.parametrize("place", [0, 1], ids=["same backdrop", "another"])
def test_after_a_cut_a_stranger_in_the_same_spot_is_new(remembering, place):
    tracker = Tracker(remembering)
    before = play(tracker, [[Actor(0, 100), Actor(1, 300)]] * 20)
    after = play(tracker, [[Actor(2, 100)]] * 20, place)
    assert one_each(before | after)


def test_two_cross_with_one_hidden_for_15_frames(every):
    script = []
    for t in range(70):
        front, behind = Actor(0, 140 + 2 * t), Actor(1, 280 - 2 * t)
        script.append([front] if 28 <= t < 43 else [behind, front])
    tracker = Tracker(every)
    ids = [step(tracker, actors) for actors in script]
    assert len(set(ids[10].values())) == 2
    assert ids[-1] == ids[10]


def test_threads_and_resets_repeat_the_solo_run(every):
    script = walk([0, 1]) + walk([2, 0], x=200)

    def run(tracker):
        return [step(tracker, actors) for actors in script]

    tracker = Tracker(every)
    solo = run(tracker)
    assert any(solo)
    tracker.reset()
    assert run(tracker) == solo
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, [Tracker(every), Tracker(every)])) == [solo, solo]


def test_a_frame_loop_equals_a_video(every, planted, tmp_path):
    script = walk([0, 1], 6) + walk([2, 0], 6, x=200)
    images = [draw(actors, n // 6) for n, actors in enumerate(script)]
    video = write_video(tmp_path / "clip.avi", images)
    whole = [ids_of(r) for r in planted.track(video, script, tracker=every, stream=True)]
    looped = [
        ids_of(planted.track(image, [actors], tracker=every, persist=n > 0)[0])
        for n, (image, actors) in enumerate(zip(images, script, strict=True))
    ]
    assert any(whole)
    assert looped == whole


@pytest.mark.parametrize("name", ["renn", "odl", "renn-paper"])
def test_a_bare_name_or_a_two_key_copy_runs_from_any_folder(name, planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_bytes(f"\ufefftracker_type: {name}\r\nmin_score: 0.95\r\n".encode())
    script = walk([0, 1], 3)
    images = [draw(actors) for actors in script]
    assert len(ids_of(planted.track(images, script, tracker=f"{name}.yaml")[-1])) == 2
    assert len(planted.track(images, script, tracker="mine.yaml")[-1]) == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("min_scroe: 0.3", "min_scroe: 0.3.*'min_score'"),
        ("device: cuda", "no setting device"),
        ("min_score: 7", "min_score.*0 to 1, not 7"),
    ],
)
@pytest.mark.parametrize("name", ["renn", "odl", "renn-paper"])
def test_a_wrong_setting_is_named(name, line, message, planted, tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(f"tracker_type: {name}\n{line}\n")
    with pytest.raises(InputError, match=message):
        planted.track(draw([]), [[]], tracker=str(path))


def test_empty_and_weak_frames_leave_no_id_for_a_stranger(every):
    tracker = Tracker(every)
    assert play(tracker, [[]] + [[Actor(3, 300, score=0.2)]] * 5) == {}
    before = play(tracker, [[Actor(0, 100)]] * 10)
    assert play(tracker, [[]] * 100) == {}
    after = play(tracker, [[Actor(1, 100)]] * 40)
    assert set(before | after) == {0, 1}
    assert one_each(before | after)


@pytest.mark.parametrize("task", ["-seg", "-pose"])
def test_masks_and_keypoints_stay_with_their_boxes(every, task):
    planted, random = Planted(task), np.random.default_rng(0)
    script, plan = walk([0, 1, 2, 3], 12), []
    for n, actors in enumerate(script):
        actors[1].score = actors[3].score = 0.9 if n < 3 else 0.3
        seen = [actors[i] for i in random.permutation(4) if n < 10 or i != 2]
        # Each mask, and each set of keypoints, is filled with its box's left edge.
        marks = rows(seen)[:, 0, None, None]
        extra = (
            {"masks": marks.expand(-1, 8, 8)}
            if task == "-seg"
            else {"keypoints": marks.expand(-1, 17, 3).clone()}
        )
        plan.append({"boxes": rows(seen), **extra})
    results = planted.track([draw(actors) for actors in script], plan, tracker=every)
    assert all(len(result) >= 2 for result in results[2:10])
    for result in results:
        marks = (result.masks if task == "-seg" else result.keypoints).data[:, 0, 0]
        assert marks.tolist() == pytest.approx(result.boxes.xyxy[:, 0].tolist(), abs=5)


def test_oriented_boxes_keep_angle_and_id_through_a_flip(every):
    script = walk([0], 8)
    shapes = [(40, 80, 0.1), (80, 40, 0.1 + np.pi / 2)]
    plan = [
        {"obb": torch.tensor([[actors[0].x + 20, 120, *shapes[n % 2], 0.9, 0]]).float()}
        for n, actors in enumerate(script)
    ]
    results = Planted("-obb").track([draw(actors) for actors in script], plan, tracker=every)
    for result, planned in zip(results[1:], plan[1:], strict=True):
        assert ids_of(result) == [1]
        assert torch.allclose(result.obb.xywhr, planned["obb"][:, :5])


def test_a_flickering_class_is_one_object_and_a_rider_is_not_the_bicycle(linking):
    script = [
        [Actor(0, 20 + t, kind=2 + t % 2), Actor(1, 200 + t, 100, kind=1), Actor(2, 200 + t, 80)]
        for t in range(30)
    ]
    ids = play(Tracker(linking), script)
    assert len(ids) == 3
    assert one_each(ids)


def test_ids_are_kept_when_boxes_no_longer_overlap(every):
    script = [[Actor(0, 10 + 45 * t, 20), Actor(1, 420 - 45 * t, 140)] for t in range(9)]
    ids = play(Tracker(every), script)
    assert len(ids) == 2
    assert one_each(ids)


@pytest.mark.parametrize("convert", [None, cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA])
def test_bad_boxes_and_odd_frames_harm_no_other_track(every, convert):
    bad = [[np.nan, 0, 9, 9], [50, 50, 50, 50], [900, 0, 950, 50], [9, 9, 0, 0], [0, 0, np.inf, 9]]
    edges = [[-30, -30, 20, 20], [470, 230, 520, 300], [-1e9, 200, 1e9, 200.5]]
    tracker, ids = Tracker(every), set()
    for actors in walk([0], x=200):
        image = draw(actors) if convert is None else cv2.cvtColor(draw(actors), convert)
        tracks = tracker.update(Detections([*bad, actors[0].box, *edges]), image)
        assert np.isfinite(tracks.boxes).all()
        assert not set(tracks.indices) & set(range(len(bad)))
        ids |= set(tracks.ids[tracks.indices == len(bad)])
    assert len(ids) == 1


def test_state_stops_growing_as_objects_come_and_go(every):
    limit = {} if "odl" in Path(every).read_text().splitlines()[0] else {"capacity": 30}
    tracker, sizes = Tracker(every, **limit), []
    for visit in range(90):
        play(tracker, walk([10 + 2 * visit, 11 + 2 * visit], 6), place=visit % 2)
        gallery = tracker.people.store.contents.gallery
        sizes.append(len(pickle.dumps([tracker._linker, gallery.cues, gallery.identities])))
    assert max(sizes[60:]) < 1.2 * max(sizes[20:50])


def test_ids_survive_five_black_seconds_and_nothing_is_learned(every):
    tracker, black = Tracker(every), np.zeros_like(draw([]))
    before = play(tracker, walk([0, 1]))
    described = tracker.described
    for _ in range(125):
        assert not len(tracker.update(Detections(), black))
    tracker.update(detect([Actor(5, 400)]), black)  # a detector may see things in the dark
    assert tracker.described == described
    assert play(tracker, walk([0, 1], x=32)) == before


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA is present")
def test_absent_cuda_is_an_error(every):
    with pytest.raises(SetupError, match="no CUDA"):
        Tracker(every, device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_gives_the_ids_of_the_cpu(every):
    script = walk([0, 1]) + [[]] * 70 + walk([2, 0], x=200)
    assert play(Tracker(every, device="cuda"), script) == play(Tracker(every), script)
