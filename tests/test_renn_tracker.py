"""The `renn` tracker's decisions, on drawn scenes and on real faces."""

from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest
from stage import Actor, Colours, detect, draw, play, step, walk
from ultralytics import YOLO

import mot_plugins
from mot_plugins import Detections, Tracker
from mot_plugins.adapters.files import read_detections
from mot_plugins.core.boxes import iou
from mot_plugins.core.settings import ULTRALYTICS_TRACKERS
from mot_plugins.evaluation.table import read_table


class Given:
    """A backend that says whatever the test wants."""

    def __init__(self, describe):
        self._describe = describe

    def describe(self, frame, detections):
        return np.array(
            [self._describe(frame, detections[[row]]) for row in range(len(detections))]
        )


def using(backend, **settings):
    mot_plugins.register_backend("mine", backend)
    return Tracker(reid="mine", **settings)


def shots(tracker, casts):
    return [play(tracker, walk(cast), place=n % 2) for n, cast in enumerate(casts)]


CASTS = [[0, 1], [2, 3], [1, 2], [4], [3, 0, 4], [5], [1]]


def ids_by_person(results):
    ids = defaultdict(set)
    for shot in results:
        for who, given in shot.items():
            ids[who] |= given
    return dict(ids)


@pytest.mark.parametrize("offset", [0, 300, 5000], ids=["wide", "narrow", "very narrow"])
def test_no_threshold_is_tied_to_a_backends_scale(offset):
    colours = Colours()
    tracker = using(Given(lambda frame, found: np.append(colours.describe(frame, found), offset)))
    assert ids_by_person(shots(tracker, CASTS)) == {who: {who + 1} for who in range(6)}


def test_lone_people_are_known_again_though_no_two_are_ever_seen_together():
    ids = ids_by_person(shots(using(Colours()), [[0], [1], [0], [2], [1], [0]]))
    assert ids == {0: {1}, 1: {2}, 2: {3}}


@pytest.mark.parametrize("noise", [0, 0.01, 1, 100])
def test_a_backend_that_tells_nothing_gets_new_ids_and_no_guesses(noise):
    random = np.random.default_rng(0)
    tracker = using(Given(lambda *_: 1 + noise * random.normal(size=64)))
    results = shots(tracker, [[5], [4], *CASTS, *CASTS])
    given = [id for shot in results for ids in shot.values() for id in ids]
    assert len(given) == len(set(given)) == sum(map(len, results))
    assert tracker.people.merges == {}


def test_a_new_id_that_proves_to_be_someone_known_goes_on_as_the_older():
    colours, hidden = Colours(), [False]
    tracker = using(Given(lambda *view: colours.describe(*view)[0] * (not hidden[0])))
    play(tracker, walk([0, 1]))
    hidden[0] = True
    assert play(tracker, walk([1], 2, x=300), place=1) == {1: {3}}
    hidden[0] = False
    play(tracker, walk([1], x=302), place=1)
    assert step(tracker, [Actor(1, 314)], place=1) == {1: 2}
    assert tracker.people.merges == {3: 2}
    assert tracker.people.resolve(3) == 2


def test_lookalikes_seen_together_keep_two_ids_and_are_never_merged():
    tracker = Tracker()
    shots(tracker, [[2, 3], [1, 4]])
    pairs = set()
    for place in (0, 1, 0):
        for actors in walk([0, 0]):
            ids = tracker.update(detect(actors), draw(actors, place)).ids
            pairs.add(tuple(ids.tolist()))
    play(tracker, walk([0], 30), place=1)
    resolve = tracker.people.resolve
    assert all(resolve(first) != resolve(second) for first, second in pairs)


def test_costumes_that_share_some_colours_are_not_one_person():
    casts = [range(first, first + 4) for first in range(10, 34, 4)]
    ids = ids_by_person(shots(Tracker(), [*casts, casts[0]]))
    assert [len(each) for each in ids.values()] == [1] * 24
    assert len(set.union(*ids.values())) == 24


def test_a_track_matches_only_its_own_class():
    tracker = Tracker()
    play(tracker, walk([0, 1]))
    assert step(tracker, [Actor(0, 300, kind=1), Actor(1, 50)], place=1) == {0: 3, 1: 2}


def test_a_steady_track_is_seldom_described():
    tracker = Tracker()
    play(tracker, walk([0, 1, 2], 200))
    assert tracker.described < 0.04 * 600


def test_a_crowd_is_described_at_once_and_then_takes_turns():
    tracker, counts = Tracker(), [0]
    actors = [Actor(10 + n, 5 + 45 * (n % 10), 5 + 90 * (n // 10)) for n in range(20)]
    for _ in range(12):
        step(tracker, actors)
        counts.append(tracker.described)
    first, *later = np.diff(counts)
    assert (first, max(later)) == (20, 3)
    assert sum(later) >= 20


def test_weak_detections_keep_up_only_a_track_that_was_sound():
    tracker = Tracker()
    step(tracker, [Actor(0, 20, score=0.55)])
    play(tracker, [[Actor(0, 20, score=0.2), Actor(1, 200)]] * 40)
    weak = [Actor(0, 20, score=0.2), Actor(1, 200, score=0.2)]
    assert [step(tracker, weak) for _ in range(30)] == [{1: 2}] * 30


def apart(distance, axis, start=None):
    """A unit vector at this distance from `start` or the first axis, towards another axis."""
    cosine, start = 1 - distance**2 / 2, np.eye(256)[0] if start is None else start
    return cosine * start + np.sqrt(1 - cosine**2) * np.eye(256)[axis]


def face_like(looks, **settings):
    """A tracker whose backend has a face model's scale, and a look for each place from the left."""
    backend = Given(lambda _, found: looks[int(found.boxes[0, 0] // 90)])
    backend.stranger_distance, backend.stranger_spread = 1.3, 0.06
    return using(backend, **settings)


def test_a_match_that_is_taken_back_leaves_nothing_under_the_wrong_id():
    look = [np.eye(256)[0]]
    tracker = face_like(look)
    step(tracker, [Actor(0, 20)])
    look[0] = apart(1.0, 1)
    assert step(tracker, [Actor(1, 20)], place=1) == {1: 1}
    look[0] = apart(1.45, 1)
    assert play(tracker, [[Actor(1, 20)]] * 50, place=1) == {1: {1, 2}}
    assert [person.descriptors for person in tracker.people] == [1, 1]
    assert [tracker.people.resolve(1, frame) for frame in (1, 2)] == [1, 2]


@pytest.mark.parametrize(("cast", "matched"), [(4, True), (100, False)])
def test_a_large_cast_needs_a_nearer_match(cast, matched):
    look = [None]
    tracker = face_like(look)
    for n in range(cast):
        look[0] = np.eye(256)[n]
        play(tracker, [[Actor(0, 20)]] * 3, place=n % 2)
    look[0] = apart(1.0, 200)
    assert step(tracker, [Actor(0, 20)]) == {0: 1 if matched else cast + 1}


@pytest.mark.parametrize(("separation", "id"), [(3, 1), (6, 2)])
def test_min_separation_asks_for_a_nearer_match(separation, id):
    look = [np.eye(256)[0]]
    tracker = face_like(look, min_separation=separation)
    step(tracker, [Actor(0, 20)])
    look[0] = apart(1.0, 1)
    assert step(tracker, [Actor(0, 20)], place=1) == {0: id}


def test_a_list_of_backends_goes_on_where_one_sees_nothing():
    look = [np.eye(256)[0]]
    face_like(look)
    tracker = Tracker(reid=["mine", "odl"])
    play(tracker, walk([0]))
    assert step(tracker, [Actor(0, 20)], place=1) == {0: 1}
    look[0] = np.zeros(256)
    assert step(tracker, [Actor(0, 20)]) == {0: 1}
    with pytest.raises(mot_plugins.InputError, match="names backends, and not auto"):
        Tracker(reid=["auto", "odl"])


def test_a_track_that_passes_to_a_known_lookalike_takes_their_id():
    looks = [np.eye(256)[0], apart(1.1, 1)]
    tracker = face_like(looks)
    play(tracker, [[Actor(0, 20), Actor(1, 110)]] * 20)
    assert play(tracker, [[Actor(0, 20)]] * 20, place=1) == {0: {1}}
    looks[0] = looks[1]
    play(tracker, [[Actor(0, 20)]] * 200, place=1)
    assert step(tracker, [Actor(0, 20)], place=1) == {0: 2}


@pytest.mark.parametrize("base", ULTRALYTICS_TRACKERS)
def test_the_memory_works_on_each_of_ultralytics_trackers(base):
    ids = ids_by_person(shots(Tracker(base=base), CASTS))
    assert sorted(ids.values(), key=min) == [{id} for id in range(1, 7)]


def test_a_crowd_larger_than_the_capacity_still_gets_ids():
    tracker = Tracker(capacity=10)
    actors = [Actor(10 + n, 5 + 45 * (n % 10), 5 + 90 * (n // 10)) for n in range(20)]
    results = [step(tracker, actors) for _ in range(10)]
    assert len(set(results[0].values())) == 20
    assert results[-1] == results[0]


def test_cards_has_one_id_for_each_of_its_six_people(data, face_models):
    mot_plugins.register()
    model, folder = YOLO(mot_plugins.face_detector()), data / "faces" / "cards"
    truth, given = read_table(folder / "gt" / "gt.txt"), defaultdict(Counter)
    results = model.track(
        str(folder / "video.mp4"), tracker="renn.yaml", stream=True, verbose=False
    )
    for number, result in enumerate(results, 1):
        people = truth[truth.frames == number]
        overlap = iou(people.boxes[:, None], result.boxes.xyxy.numpy())
        for person, box in zip(*np.nonzero(overlap > 0.5), strict=True):
            given[people.ids[person]][int(result.boxes.id[box])] += 1
    resolve = mot_plugins.identities(model).resolve
    final = [{resolve(id) for id in ids} for ids in given.values()]
    assert [len(ids) for ids in final] == [1] * 6
    assert len(set.union(*final)) == 6
    assert sum(ids.total() for ids in given.values()) > 0.95 * len(truth)


def test_faces_without_landmarks_are_known_across_cuts(data, face_models):
    folder, described = data / "faces" / "office", Counter()
    truth = read_table(folder / "gt" / "gt.txt")
    found = read_detections(folder / "det" / "det.txt")
    for frame in mot_plugins.track(folder / "video.mp4", detections=found, names={0: "FACE"}):
        people = truth[truth.frames == frame.number]
        rows = iou(frame.tracks.boxes[:, None], people.boxes).argmax(axis=1) if len(people) else []
        described.update(zip(people.ids[rows].tolist(), frame.tracks.ids.tolist(), strict=True))
    assert len(described) == len({id for _, id in described}) == len(set(truth.ids))


def _masked(image):
    return cv2.rectangle(image, (82, 128), (168, 190), (230, 200, 160), -1), 1


def _tiny(image):
    small = np.full_like(image, 90)
    small[:25, :25] = cv2.resize(image, (25, 25), interpolation=cv2.INTER_AREA)
    return small, 0.1


SPOILERS = {
    "masked": _masked,
    "tiny": _tiny,
    "blurred": lambda image: (cv2.GaussianBlur(image, (0, 0), 9), 1),
    "false": lambda image: (np.ascontiguousarray(image[:60, :60].repeat(5, 0).repeat(5, 1)), 1),
}


@pytest.mark.parametrize("spoil", SPOILERS)
def test_poor_views_never_make_two_people_one(spoil, data, face_models):
    tracker, box, ids = Tracker(names={0: "face"}), np.array([[78, 63, 172, 185]]), []
    for n, folder in enumerate(sorted((data / "people").iterdir())[:14]):
        image = cv2.imread(str(min(folder.iterdir())))
        image, scale = SPOILERS[spoil](image) if n >= 4 else (image, 1)
        seen = [tracker.update(Detections(box * scale), image).ids[0] for _ in range(5)]
        ids.append(set(seen))
        for _ in range(40):
            tracker.update(Detections(), image)
    final = [tracker.people.resolve(id) for each in ids for id in each]
    assert len(final) == len(set(final))
