"""ObjectTracker through `init` and `update`, on drawn scenes and on real footage."""

import gc
import pickle

import cv2
import numpy as np
import pytest
import torch

from mot_plugins import InputError, ObjectTracker, SetupError
from mot_plugins.core.boxes import from_xywh, iou
from mot_plugins.odl import encoders, learners
from mot_plugins.odl.online import ReservoirSVM, RunningSVM
from mot_plugins.odl.struck import Struck

START = (60, 80, 40, 48)
PRESETS = ["default", "paper"]


def texture(seed, height, width, grain):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // grain, width // grain, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


GROUND = texture(0, 240, 320, 10) // 2 + 64
THING, OTHER = texture(1, 96, 80, 12), texture(2, 96, 80, 12)


def scene(box=None, thing=THING):
    frame = GROUND.copy()
    if box is not None:
        x, y, w, h = box
        place = frame[y : y + h, x : x + w]
        place[:] = cv2.resize(thing, (w, h), interpolation=cv2.INTER_AREA)[:, : place.shape[1]]
    return frame


def walk(count):
    return [(60 + 3 * i, 80 + round(15 * np.sin(i / 5)), 40, 48) for i in range(count)]


def overlap(a, b):
    return iou(from_xywh(np.array(a, float)), from_xywh(np.array(b, float)))


def follow(tracker, boxes, draw=scene):
    """The boxes given for all frames but the first, in each of which the target must be found."""
    tracker.init(draw(boxes[0]), boxes[0])
    found, given = zip(*[tracker.update(draw(box)) for box in boxes[1:]], strict=True)
    assert all(found)
    return given


def settled(seed=0):
    tracker = ObjectTracker(seed=seed)
    follow(tracker, [START] * 20)
    return tracker


def state_bytes(tracker):
    """The size of every array and container that the tracker can reach."""
    seen, todo, total = set(), [tracker], 0
    while todo:
        item = todo.pop()
        if id(item) not in seen and not callable(item):
            seen.add(id(item))
            parts = gc.get_referents(item)
            total += item.nbytes if isinstance(item, np.ndarray | torch.Tensor) else 8 * len(parts)
            todo += parts
    return total


@pytest.mark.parametrize("preset", PRESETS)
def test_it_follows_a_moving_object(preset):
    tracker = ObjectTracker(preset)
    given = follow(tracker, walk(30))
    assert overlap(given, walk(30)[1:]).min() > 0.75
    assert 0.4 < tracker.confidence <= 1


def test_its_answer_is_shaped_like_opencvs():
    found, box = settled().update(scene(START))
    assert found is True
    assert type(box) is tuple
    assert [type(side) for side in box] == [int] * 4


@pytest.mark.parametrize("rate", [1.01, 0.99])
def test_it_follows_a_change_of_scale(rate):
    sizes = [np.rint(np.array([50, 60]) * rate**i).astype(int) for i in range(70)]
    boxes = [(160 - w // 2, 120 - h // 2, w, h) for w, h in sizes]
    assert overlap(follow(ObjectTracker(), boxes)[-1], boxes[-1]) > 0.75


def test_a_still_target_does_not_creep():
    assert overlap(follow(ObjectTracker(), [START] * 300), START).min() > 0.85


def test_a_cut_to_another_scene_is_a_lost_target():
    for seed in range(10, 15):
        assert not settled().update(texture(seed, 240, 320, 8))[0]


def test_the_paper_preset_keeps_the_size():
    boxes = [(60, 80, 40 + i, 48 + i) for i in range(10)]
    assert follow(ObjectTracker("paper"), boxes)[-1][2:] == (40, 48)


@pytest.mark.parametrize("seed", range(3))
def test_a_vanished_target_is_lost_and_found_again_far_away(seed):
    tracker = settled(seed)
    for _ in range(20):
        assert tracker.update(scene()) == (False, START)
        assert tracker.confidence < 0.4
    elsewhere = (250, 170, 40, 48)
    found, box = [tracker.update(scene(elsewhere)) for _ in range(8)][-1]
    assert found
    assert overlap(box, elsewhere) > 0.8


def test_nothing_is_learned_while_it_is_hidden():
    hidden, undisturbed = settled(), settled()
    for _ in range(40):
        assert not hidden.update(scene(START, OTHER))[0]
    for box in walk(10):
        assert hidden.update(scene(box)) == undisturbed.update(scene(box))
        assert hidden.confidence == undisturbed.confidence


@pytest.mark.parametrize("speed", [2, 4])
def test_it_walks_behind_a_pillar_and_is_picked_up_beyond(speed):
    pillar = texture(3, 240, 80, 10)

    def draw(box):
        frame = scene(box)
        frame[:, 130:210] = pillar
        return frame

    tracker = ObjectTracker()
    tracker.init(draw(START), START)
    answers = {x: tracker.update(draw((x, 80, 40, 48))) for x in range(60, 261, speed)}
    assert not any(answers[x][0] for x in range(140, 161, speed))
    assert answers[260][0]
    assert overlap(answers[260][1], (260, 80, 40, 48)) > 0.7


def test_a_target_that_leaves_the_frame_is_lost():
    tracker = ObjectTracker()
    follow(tracker, [(x, 80, 40, 48) for x in range(220, 280, 4)])
    for x in range(280, 320, 4):
        tracker.update(scene((x, 80, 40, 48)))
    assert not any(tracker.update(scene())[0] for _ in range(10))


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("level", [0, 255])
def test_blank_frames_are_a_lost_target_and_do_no_harm(preset, level):
    tracker = ObjectTracker(preset)
    last = follow(tracker, walk(6))[-1]
    for _ in range(5):
        assert tracker.update(np.full_like(GROUND, level)) == (False, last)
        assert 0 <= tracker.confidence < 0.3
    found, box = tracker.update(scene(walk(6)[-1]))
    assert found
    assert overlap(box, last) > 0.8


def test_a_seed_repeats_a_run_and_leaves_global_generators_alone():
    def confidence(tracker):
        follow(tracker, walk(8))
        return tracker.confidence

    before = torch.get_rng_state()
    reused = ObjectTracker(seed=1)
    assert confidence(reused) == confidence(reused) == confidence(ObjectTracker(seed=1))
    assert confidence(ObjectTracker(seed=2)) != reused.confidence
    assert torch.equal(before, torch.get_rng_state())


def test_a_copy_goes_on_as_the_original_does():
    tracker = settled()
    copy = pickle.loads(pickle.dumps(tracker))
    assert all(copy.update(scene(box)) == tracker.update(scene(box)) for box in walk(5))


PARTS = [
    {"dictionary": learners.kmeans},
    {"dictionary": learners.ksvd},
    {"dictionary": learners.random_patches},
    {"images": [texture(5, 60, 60, 6), texture(6, 60, 60, 3)[..., 0]], "atoms": 8},
    {"encoder": encoders.triangle},
    {"encoder": encoders.soft_assignment},
    {"encoder": encoders.local_soft_assignment},
    {"encoder": encoders.sparse_coding},
    {"classifier": Struck},
    {"atoms": 12},
    {"levels": 4},
]


@pytest.mark.parametrize("part", PARTS, ids=lambda part: next(iter(part)))
@pytest.mark.parametrize("preset", PRESETS)
def test_each_part_can_be_swapped(preset, part):
    plain, changed = ObjectTracker(preset, atoms=24), ObjectTracker(preset, **{"atoms": 24} | part)
    follow(plain, walk(4))
    assert overlap(follow(changed, walk(4)), walk(4)[1:]).min() > 0.65
    assert changed.confidence != plain.confidence


@pytest.mark.parametrize(("preset", "other"), [("default", ReservoirSVM), ("paper", RunningSVM)])
def test_each_preset_runs_with_the_others_classifier(preset, other):
    given = follow(ObjectTracker(preset, classifier=other, atoms=24), walk(8))
    assert overlap(given, walk(8)[1:]).min() > 0.7


@pytest.mark.parametrize(("update", "changing"), [(True, True), (True, False), (False, True)])
def test_the_dictionary_is_updated_only_when_the_look_changes(update, changing):
    used = []

    def encoder(patches, atoms):
        used.append(atoms)
        return encoders.soft_threshold(patches, atoms)

    tracker = ObjectTracker("paper", encoder=encoder, update_dictionary=update, atoms=40)
    tracker.init(scene(START), START)
    stripes = np.broadcast_to(np.uint8(np.arange(80) // 8 % 2 * 255)[:, None], THING.shape)
    for thing in [THING, stripes.copy() if changing else THING, THING]:
        tracker.update(scene(START, thing))
    assert torch.equal(used[0], used[-1]) != (update and changing)


@pytest.mark.parametrize(
    "settings",
    [{}, {"preset": "paper", "atoms": 8}, {"classifier": Struck}],
    ids=["default", "paper", "struck"],
)
def test_state_does_not_grow(settings):
    tracker = ObjectTracker(**settings)
    tracker.init(scene(START), START)
    sizes = []
    for _ in range(3):
        for box in walk(20) + walk(20)[::-1]:
            tracker.update(scene(box))
        sizes.append(state_bytes(tracker))
    # Struck's support vectors come and go, within their budget.
    assert sizes[2] <= sizes[1] * (1.5 if "classifier" in settings else 1.001)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., 0],
        lambda frame: frame[..., :1],
        lambda frame: frame[..., ::-1],
        lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
    ],
)
def test_grey_four_channel_and_strided_frames(preset, convert):
    given = follow(ObjectTracker(preset, atoms=16), walk(4), lambda box: convert(scene(box)))
    assert overlap(given, walk(4)[1:]).min() > 0.7


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "box", [(0, 0, 320, 240), (70, 90, 4, 4), (0, 100, 320, 5), (-20, -20, 60.5, 60.5)]
)
def test_extreme_boxes_stay_on_a_still_scene(preset, box):
    tracker = ObjectTracker(preset, atoms=16)
    tracker.init(scene(START), box)
    found, given = [tracker.update(scene(START)) for _ in range(6)][-1]
    assert found
    inside = from_xywh(np.array(box)).clip(min=0)
    assert np.allclose(from_xywh(np.array(given)), inside, atol=4 + max(box) / 40)


def test_a_plain_object_is_followed_by_its_outline():
    def draw(box):
        return cv2.rectangle(np.zeros_like(GROUND), box, (0, 200, 255), cv2.FILLED)

    assert overlap(follow(ObjectTracker(), walk(20), draw), walk(20)[1:]).min() > 0.75


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((400, 10, 30, 30), "outside the 320x240 frame"),
        ((-50, -50, 30, 30), "outside"),
        ((10, 10, 0, 30), "too small"),
        ((10, 10, 30, -30), "too small"),
        ((10, float("nan"), 30, 30), "four finite numbers"),
        ((10, 10, 30), "four finite numbers"),
        (None, "four finite numbers"),
        ((220, 20, 40, 40), "flat area"),
    ],
)
def test_a_bad_box_is_refused_and_the_old_target_kept(box, message):
    tracker, frame = ObjectTracker(), scene(START)
    shaded_wall = np.add.outer(np.arange(120) / 3, (30, 90, 180))
    frame[:100, 200:] = np.random.default_rng(0).normal(shaded_wall, 3, (100, 120, 3))
    tracker.init(frame, START)
    with pytest.raises(InputError, match=message):
        tracker.init(frame, box)
    assert tracker.update(frame) == (True, START)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (None, "not NoneType"),
        (GROUND / 255, "uint8"),
        (GROUND.transpose(2, 0, 1), "grey, BGR or BGRA"),
        (GROUND[:120], "320x120, but the first was 320x240"),
    ],
)
def test_a_bad_frame_is_refused(frame, message):
    tracker = ObjectTracker()
    with pytest.raises(InputError, match="call init"):
        tracker.update(GROUND)
    tracker.init(scene(START), START)
    with pytest.raises(InputError, match=message):
        tracker.update(frame)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "papers"}, "did you mean 'paper'"),
        ({"levels": 9}, "levels must be a whole number from 1 to 4, not 9"),
        ({"atoms": 0}, "atoms must be"),
        ({"seed": -1}, "seed must be"),
        ({"encoder": "SC"}, "encoder takes a part"),
        ({"images": ["cat.jpg"]}, "each of images"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ObjectTracker(**settings)


def test_an_absent_gpu_is_an_error():
    with pytest.raises(SetupError, match="CUDA"):
        ObjectTracker(device="cuda:99")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, *PARTS])
def test_cuda_agrees_with_the_cpu(settings):
    on_cpu = follow(ObjectTracker(**settings), walk(12))
    on_gpu = follow(ObjectTracker(**settings, device="cuda"), walk(12))
    assert overlap(on_cpu, on_gpu).min() > 0.85


@pytest.mark.parametrize(("name", "floor"), [("Bird2", 0.7), ("Crossing", 0.7), ("Deer", 0.7)])
def test_overlap_on_real_footage(data, name, floor):
    folder = data / "single" / name
    truth = np.loadtxt((folder / "groundtruth_rect.txt").read_text().replace(",", " ").splitlines())
    frames = (cv2.imread(str(path)) for path in sorted((folder / "img").iterdir()))
    given = follow(ObjectTracker(), truth, lambda _: next(frames))
    assert overlap(given, truth[1:]).mean() > floor
