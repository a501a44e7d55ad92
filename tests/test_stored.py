"""Files as the release that introduced each format wrote them, from drawn scenes."""

import shutil
from pathlib import Path

import pytest
from archive import ANN, BOB, OPTIONS, SERIES, film, photo, register, results, where
from stage import play, walk

import mot_plugins
from mot_plugins import People, Tracker
from mot_plugins.core.files import digest

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_memory_knows_its_people(tmp_path, version):
    path = shutil.copy(STORED / f"memory-{version}.npz", tmp_path)
    assert [(each.id, each.name, each.merged) for each in People(path)] == [
        (1, None, ()),
        (2, "Zoë", ()),
        (3, None, (4,)),
    ]
    with Tracker(memory=path) as tracker:
        assert play(tracker, walk([1, 3, 0, 5])) == {1: {2}, 3: {3}, 0: {1}, 5: {5}}


def test_a_result_of_format_1_spares_tracking_its_video(tmp_path):
    register()
    video, memory = film(tmp_path / "videos", "e1", SERIES["e1"]), tmp_path / "cast.mem"
    (shelf := tmp_path / "cast.mem.library" / "videos").mkdir(parents=True)
    shutil.copy(STORED / "result-1.npz", shelf / f"{digest(video)[:32]}.npz")
    summary = mot_plugins.index(video.parent, memory, **OPTIONS)
    assert (summary.tracked, summary.people, len(results(memory))) == (0, 2, 1)
    assert where(ANN, memory) == [("e1.mp4", 0, 0.8)]
    assert where(BOB, memory) == [("e1.mp4", 0, 0.4)]
    [bob] = mot_plugins.find(photo(BOB), memory)
    People(memory).forget(bob.id)  # which writes the result anew
    assert [each.class_name for each in mot_plugins.find(photo(ANN), memory)] == [None]


def test_people_known_by_colour_in_format_1_are_still_known_as_the_class_person(tmp_path):
    path = shutil.copy(STORED / "memory-1.npz", tmp_path)
    for _ in range(2):  # as it was stored, and as it is saved again
        with Tracker(memory=path, names={0: "person", 2: "car"}) as tracker:
            assert play(tracker, walk([1, 3])) == {1: {2}, 3: {3}}
    People(path).split(4)
    assert [person.id for person in People(path)] == [1, 2, 3, 4]
    for person in People(path):
        People(path).forget(person.id)
    assert Tracker(memory=path, names={0: "person"}).reid == "odl"
