"""Finishing, and who bore an id on a frame, on drawn scenes."""

from types import SimpleNamespace

import numpy as np
import pytest
from stage import Actor, Planted, detect, draw, ids_of, play, step, walk, write_video

import mot_plugins
from mot_plugins import People, Tracker
from mot_plugins.cli.main import main
from mot_plugins.evaluation.table import read_table


def test_a_swap_of_tracks_is_put_right_at_its_frame():
    script = [[Actor(0, 100), Actor(1, 300)]] * 30 + [[Actor(1, 100), Actor(0, 300)]] * 30
    with Tracker() as tracker:
        live = [step(tracker, actors) for actors in script]
    for frame, ids in enumerate(live, 1):
        assert {who: tracker.people.resolve(id, frame) for who, id in ids.items()} == {0: 1, 1: 2}


def flicker():
    """Someone steady; a brief, weak detection; and a brief, confident one."""
    script = walk([0], 30)
    for actors in script[10:13]:
        actors += [Actor(1, 200, score=0.55), Actor(2, 400)]
    return script


def test_a_few_doubtful_frames_are_dropped_from_the_ids_and_the_memory(tmp_path):
    with Tracker(memory=tmp_path / "cast.mem") as tracker:
        assert play(tracker, flicker()) == {0: {1}, 1: {2}, 2: {3}}
        assert tracker.people.resolve(2, 11) == 2
    assert [tracker.people.resolve(id, 11) for id in (1, 2, 3)] == [1, None, 3]
    assert [person.id for person in People(tmp_path / "cast.mem")] == [1, 3]


def test_a_short_clip_of_weak_detections_loses_nothing():
    with Tracker() as tracker:
        play(tracker, [[Actor(0, 20, score=0.55), Actor(0, 200, score=0.55)]] * 2)
    assert [tracker.people.resolve(id, 1) for id in (1, 2)] == [1, 2]


def test_model_track_finishes_when_the_video_ends(tmp_path):
    planted, script = Planted(), flicker()
    video = write_video(tmp_path / "clip.avi", [draw(actors) for actors in script])
    live = [ids_of(each) for each in planted.track(video, script, tracker="renn.yaml", stream=True)]
    resolve = mot_plugins.identities(planted.model).resolve
    assert [resolve(id, 11) for id in live[10]] == [1, None, 3]


@pytest.mark.parametrize(("more", "ids"), [([], {1, 3}), (["--live-ids"], {1, 2, 3})])
def test_the_command_writes_the_finished_ids_to_every_file(tmp_path, more, ids):
    script, out = flicker(), tmp_path / "out"
    video = write_video(tmp_path / "clip.avi", [draw(actors) for actors in script])
    rows = [(n, x.x, x.score) for n, actors in enumerate(script, 1) for x in actors]
    (tmp_path / "det.txt").write_text("".join("{},-1,{},80,40,80,{}\n".format(*x) for x in rows))
    options = ["--detections", str(tmp_path / "det.txt"), "--reid", "odl", "--out", str(out)]
    assert main(["track", video, *options, *more]) == 0
    assert set(read_table(out / "tracks.txt", truth=False).ids) == ids
    for name in ("ids.csv", "appearances.csv"):
        assert {int(line[0]) for line in (out / name).read_text().splitlines()[1:]} == ids


def test_ids_of_an_earlier_run_stay_as_they_are(tmp_path):
    path = tmp_path / "cast.mem"
    for place in (0, 1):  # too cautious to know them again
        with Tracker(memory=path, min_separation=10) as tracker:
            play(tracker, walk([0], x=20 + 200 * place), place)
    with Tracker(memory=path) as tracker:
        shown = [play(tracker, walk([0]), place)[0] for place in (0, 1, 0)]
    assert set.union(*shown) <= {1, 2}
    assert [(person.id, person.merged) for person in People(path)] == [(1, ()), (2, ())]


def test_what_a_user_named_or_forgot_while_tracking_stands():
    with Tracker() as tracker:
        play(tracker, flicker())
        tracker.people.rename(2, "Ann")
        tracker.people.forget(3)
    assert [(person.id, person.name) for person in tracker.people] == [(1, None), (2, "Ann")]
    assert tracker.people.resolve(2, 11) == 2


def test_tracking_goes_on_after_finishing_with_the_same_ids():
    tracker = Tracker()
    before = play(tracker, walk([0, 1]))
    tracker.close()
    assert play(tracker, walk([0, 1], 100, x=32)) == before


@pytest.mark.parametrize("seed", range(4))
def test_no_id_is_ever_in_a_frame_twice_and_the_memory_stays_whole(seed, tmp_path, monkeypatch):
    """Random comings and goings of lookalikes, with edits, finished in many short windows."""
    monkeypatch.setattr("mot_plugins.identity.timeline._WINDOW", 15)
    random, live, path = np.random.default_rng(seed), [], tmp_path / "cast.mem"
    with Tracker(memory=path, capacity=20) as tracker:
        for _ in range(60):
            places, place = random.permutation(5)[: random.integers(4)], random.integers(2)
            actors = [
                Actor(random.integers(5), 20 + 90 * n, score=random.uniform(0.5, 1)) for n in places
            ]
            for _ in range(random.integers(1, 9)):
                live.append(tracker.update(detect(actors), draw(actors, place)).ids.tolist())
            if (known := list(tracker.people)) and random.random() < 0.1:
                tracker.people.forget(random.choice(known).id)
    for frame, ids in enumerate(live, 1):
        final = [each for id in ids if (each := tracker.people.resolve(id, frame))]
        assert len(set(ids)) == len(ids) and len(set(final)) == len(final)
    assert 0 < sum(person.descriptors for person in People(path)) <= 20


def test_ids_that_were_never_described_are_let_go():
    mot_plugins.register_backend("blind", SimpleNamespace(describe=lambda _, x: x.boxes * 0))
    with Tracker(reid="blind") as tracker:
        for visit in range(10):
            play(tracker, walk([0]), place=visit % 2)
    assert len(tracker.people.store.contents.gallery.identities) == 1  # who is still followed
    assert tracker.people.resolve(3, 30) == 3
