"""Libraries: indexing, resuming, editing and finding."""

import base64
import os
import shutil
import stat
from pathlib import Path

import cv2
import numpy as np
import pytest
from archive import (
    ANN,
    BOB,
    CY,
    DEE,
    EVE,
    TWIN,
    assert_whole,
    casts,
    command,
    film,
    id_of,
    listed,
    photo,
    report,
    results,
    where,
)
from clips import encode, portrait, truncate

import mot_plugins
from mot_plugins import Detections, InputError, People, Tracker, find
from mot_plugins.cli.main import main
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.linking import link
from mot_plugins.library import indexing
from mot_plugins.reid.describer import Cue
from mot_plugins.store import file, result


def stop_at(stage, after):
    def progress(items, label, total):
        for count, item in enumerate(items):
            if label == stage and count == after:
                raise KeyboardInterrupt
            yield item

    return progress


def test_one_cast_in_files_that_only_their_owner_reads(index, memory):
    summary = index()
    assert (summary.videos, summary.tracked, summary.people, summary.failed) == (3, 3, 4, {})
    assert_whole(memory)
    assert where(EVE, memory) == []
    assert "videos/s2/e3.mp4" in report(memory)
    for path in memory, summary.report.parent, *summary.report.parent.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    for path in results(memory):
        assert b"mot-plugins video" in dict(np.load(path, allow_pickle=False))["header"].tobytes()
    gallery = file.read(memory).gallery
    assert gallery.identities[id_of(ANN, memory)].apart == {id_of(BOB, memory), id_of(CY, memory)}
    assert len(gallery.cues["shades"].calibration.impostors) == 3


def test_the_order_of_finishing_changes_nothing(index, memory, tmp_path, monkeypatch):
    index()
    monkeypatch.setattr(indexing, "as_completed", lambda futures: list(futures)[::-1])
    index(memory=tmp_path / "other.mem")
    assert listed(memory) == listed(tmp_path / "other.mem")
    one, other = (
        file.read(path).gallery.cues["shades"].memory for path in (memory, tmp_path / "other.mem")
    )
    assert (one.rows[["owner", "source"]] == other.rows[["owner", "source"]]).all()
    assert one.vectors.equal(other.vectors)


@pytest.mark.parametrize(("stage", "left"), [("Tracking", 1), ("Linking", 0)])
def test_an_interrupted_run_ends_as_a_whole_one(index, memory, tmp_path, stage, left):
    index(memory=tmp_path / "whole.mem")
    with pytest.raises(KeyboardInterrupt):
        index(progress=stop_at(stage, 2))
    assert index().tracked == left
    assert listed(memory) == listed(tmp_path / "whole.mem")


def test_new_videos_leave_ids_as_they_are(index, folder, memory):
    index()
    before = listed(memory)
    assert index().tracked == 0
    film(folder, "a-pilot", [[EVE], [DEE, BOB]])
    assert index().tracked == 1
    assert [row for row in listed(memory) if row["video"] != "a-pilot.mp4"] == before
    assert casts(memory)["a-pilot"] == {id_of(person, memory) for person in (EVE, DEE, BOB)}


def test_videos_renamed_copied_replaced_and_removed(index, folder, memory, tmp_path):
    index()
    before = casts(memory)
    (folder / "e1.mp4").rename(folder / "pilot.MP4")
    shutil.copy(folder / "e2.mp4", folder / "again.mp4")
    (folder / "s2").rename(tmp_path / "away")
    assert index().tracked == 0
    assert casts(memory) == {"pilot.MP4": before["e1"], "e2": before["e2"], "again": before["e2"]}
    assert where(DEE, memory) == []
    (tmp_path / "away").rename(folder / "s2")
    film(folder, "e2", [[DEE]])
    assert index(folder.rename(tmp_path / "moved")).tracked == 1
    assert casts(memory)["s2/e3"] == before["s2/e3"]
    assert casts(memory)["e2"] == {id_of(DEE, memory)}
    assert len(casts(memory)) == 4


def test_a_second_folder_adds_to_the_first(index, memory, tmp_path):
    index()
    index(film(tmp_path / "extras", "x", [[BOB]]).parent)
    assert {video for video, *_ in where(BOB, memory)} == {
        "extras/x.mp4",
        "videos/e1.mp4",
        "videos/e2.mp4",
    }


def test_people_seen_together_are_never_merged(index, folder, memory):
    film(folder, "twins", [[ANN, TWIN]])
    index()
    assert len(casts(memory)["twins"]) == 2
    assert len(casts(memory)["twins"] & casts(memory)["e1"]) == 1


def showing(vectors):
    """A video's memory, with an id for each embedding."""
    video = Gallery()
    memory = video.add_cue(Cue("given", None, 1.4, 0.06))
    for vector in vectors:
        memory.add(vector[None] / np.linalg.norm(vector), video.issue(0), source=video.new_source())
    return video


def test_a_crowd_larger_than_one_search_is_linked():
    gallery, video = Gallery(), showing(np.random.default_rng(0).normal(size=(600, 256)))
    first = link(gallery, video, list(video.identities), 3)
    again = link(gallery, video, list(video.identities), 3)
    assert len(gallery.identities) == 600
    assert {own: gallery.resolve(id) for own, id in again.items()} == first


def test_two_ids_of_one_person_in_a_video_join_the_same_known_id():
    random, gallery = np.random.default_rng(0), Gallery()
    looks = random.normal(size=128) + random.normal(0, [[0.1], [0.1], [0.6]], (3, 128))
    first, second = showing(looks[:1]), showing(looks[1:])
    link(gallery, first, [1], 3)
    assert [gallery.resolve(id) for id in link(gallery, second, [1, 2], 3).values()] == [1, 1]


def test_a_tracker_keeps_a_librarys_people_whatever_its_limits(index, memory):
    index()
    before = {person.id for person in People(memory)}
    with Tracker(reid="shades", memory=memory, forget_after=0, capacity=10) as tracker:
        for _ in range(3):
            tracker.update(Detections(), portrait())
        assert tracker.people.store.contents.gallery.capacity is None
    assert {person.id for person in People(memory)} == before


def test_bad_videos_are_reported_while_the_rest_go_on(index, folder, memory, capsys):
    (folder / "broken.mp4").write_text("not a video")
    (folder / "gone.mp4").symlink_to("nowhere")
    (folder / "._e1.mp4").write_text("a Mac's notes")
    os.mkfifo(folder / "pipe.mp4")
    truncate(film(folder, "short", [[EVE]] * 6), 0.8)
    for _ in range(2):
        assert command(folder, memory) == 3
        lines = [line for line in capsys.readouterr().err.splitlines() if "mot-plugins:" in line]
        assert len(lines) == 4
        for line, name in zip(lines, ["broken", "gone", "pipe", "short"], strict=True):
            assert f"{name}.mp4" in line and ("in part" in line) == (name == "short")
    assert_whole(memory)
    assert where(EVE, memory) and "broken.mp4" in report(memory)


def test_a_damaged_or_lost_result_is_made_again(index, memory):
    index()
    truncate(results(memory)[0])
    results(memory)[1].unlink()
    with pytest.raises(InputError, match="run index again"):
        where(ANN, memory)
    assert index().tracked == 2
    assert_whole(memory)


def test_a_damaged_result_stops_no_edit_and_keeps_nobody_who_is_forgotten(index, memory, caplog):
    index()
    ann, key = id_of(ANN, memory), next(iter(file.read(memory).linked))
    truncate(damaged := Path(f"{memory}.library", "videos", f"{key}.npz"))
    assert main(["memory", "name", str(memory), str(ann), "Ann"]) == 0
    assert casts(memory).keys() == {"e2", "s2/e3"} and "Ann" in report(memory)
    assert "Not indexed (1): e1.mp4" in report(memory) and "run index again" in caplog.text
    assert main(["memory", "forget", str(memory), "Ann"]) == 0
    assert not damaged.exists() and traces(memory, ANN) == 0
    assert casts(memory).keys() == {"e2", "s2/e3"}


def test_a_named_person_is_found_by_their_name(index, memory):
    index()
    People(memory).rename(ann := id_of(ANN, memory), "Ann")
    assert {each.id for each in mot_plugins.find("Ann", memory)} == {ann}
    with pytest.raises(InputError, match="Anne is not a file"):
        mot_plugins.find("Anne", memory)


def test_a_result_of_a_later_version_is_left_alone(index, memory):
    index()
    later = file.pack({"format": result.FORMAT, "version": result.VERSION + 1}, {})
    results(memory)[0].write_bytes(later)
    with pytest.raises(InputError, match="upgrade"):
        index()
    assert results(memory)[0].read_bytes() == later


def test_people_who_were_enrolled_or_tracked_keep_their_ids(index, folder, memory):
    cy = People(memory).enroll("Cy", [photo(CY)], "shades")
    options = {"reid": "shades", "detections": folder / "e1.txt", "memory": memory}
    tracked = {
        id for step in mot_plugins.track(folder / "e1.mp4", **options) for id in step.tracks.ids
    }
    index()
    assert_whole(memory)
    assert casts(memory)["e1"] == tracked
    assert {row["person"] for row in listed(memory) if row["id"] == str(cy)} == {"Cy"}


def test_edits_show_in_the_list_the_report_and_find(index, memory):
    index()
    people, before = People(memory), casts(memory)
    bob, dee = id_of(BOB, memory), id_of(DEE, memory)
    assert main(["memory", "name", str(memory), str(bob), "Bobby"]) == 0
    assert people.enroll("Deirdre", [photo(DEE)]) == dee
    for person, name in (BOB, "Bobby"), (DEE, "Deirdre"):
        assert name in {row["person"] for row in listed(memory)} and name in report(memory)
        assert {each.name for each in find(photo(person), memory)} == {name}

    people.merge(bob, dee, force=True)
    assert bob in casts(memory)["s2/e3"] and id_of(DEE, memory) == bob
    people.split(dee)
    assert casts(memory) == before

    [given] = find(photo(BOB), memory)[-1].given  # what the second video called him
    people.split(given)
    index()
    assert casts(memory) == before | {"e2": before["e2"] - {bob} | {given}}


def traces(memory, person):
    """How many stored descriptors are a person's."""
    look = np.random.default_rng(person).normal(size=128)
    memories = [file.read(memory), *(result.read(path).contents for path in results(memory))]
    vectors = np.concatenate(
        [each.gallery.cues["shades"].memory.vectors.reshape(-1, 128) for each in memories]
    )
    return int((vectors @ look / np.linalg.norm(look) > 0.6).sum())


def test_forget_leaves_no_trace_and_lasts(index, folder, memory, tmp_path):
    index()
    ann, contents = id_of(ANN, memory), file.read(memory)
    pictures = [
        each.jpeg
        for path in results(memory)
        for id, own in result.read(path).recording.thumbnails.items()
        if contents.gallery.resolve(contents.linked[path.stem][id]) == ann
        for each in own
    ]
    assert base64.b64encode(pictures[0]).decode() in report(memory).replace("\\u002b", "+")
    others = [row for row in listed(memory) if row["id"] != str(ann)]
    (folder / "s2").rename(tmp_path / "away")  # a removed video's result is cleaned too
    index()
    assert main(["memory", "forget", str(memory), str(ann)]) == 0
    assert ann not in set.union(*casts(memory).values())
    (tmp_path / "away").rename(folder / "s2")
    for _ in range(2):
        stored = b"".join(path.read_bytes() for path in results(memory))
        assert not any(each in stored for each in pictures)
        assert not any(base64.b64encode(each).decode() in report(memory) for each in pictures)
        assert traces(memory, ANN) == 0 < traces(memory, BOB)
        assert index().tracked == 0
        assert listed(memory) == others and where(ANN, memory) == []
    memory.unlink()  # the cast is then rebuilt from the stored results
    assert (index().tracked, index().people, where(ANN, memory)) == (0, 3, [])


def test_forget_reaches_results_that_wait_to_be_linked(index, folder, memory):
    index()
    film(folder, "late", [[ANN, EVE]])
    with pytest.raises(KeyboardInterrupt):
        index(progress=stop_at("Linking", 0))
    People(memory).forget(id_of(ANN, memory))
    assert traces(memory, ANN) == 0
    assert index().tracked == 0
    assert casts(memory)["late"] == {id_of(EVE, memory)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folder": "nowhere"}, "not a folder"),
        ({"workers": 0}, "workers must be"),
        ({"tracker": "renn-paper"}, "needs the memory of renn"),
        ({"reid": "odl"}, "cannot be compared"),
        ({"ray": "auto", "workers": 2}, "Ray shares out"),
    ],
)
def test_bad_options_change_nothing(index, memory, options, message):
    index()
    before = memory.read_bytes()
    with pytest.raises(InputError, match=message):
        index(**options)
    assert memory.read_bytes() == before


def test_an_empty_folder_is_not_taken_for_removed_videos(index, folder, memory):
    index()
    shutil.rmtree(folder)
    folder.mkdir()
    with pytest.raises(InputError, match="holds no video"):
        index()
    assert_whole(memory)


def test_find_on_the_command_line(index, memory, tmp_path, capsys):
    cv2.imwrite(ask := str(tmp_path / "ask.png"), photo(DEE))
    assert main(["find", ask, "--memory", str(memory)]) == 1
    assert "holds no library" in capsys.readouterr().err
    index()
    assert main(["find", ask, "--memory", str(memory)]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == ["  s2/e3.mp4", "    0:00:00.0 to 0:00:00.4"]
    cv2.imwrite(ask, photo(EVE))
    assert main(["find", ask, "--memory", str(memory)]) == 0
    assert "does not appear" in capsys.readouterr().out


def test_real_faces(face_models, index, tmp_path, memory):
    right = cv2.resize(portrait()[:640, 640:], (320, 320))
    (tmp_path / "faces").mkdir()
    encode(tmp_path / "faces" / "both.mp4", [cv2.resize(portrait(), (640, 360))] * 6)
    encode(tmp_path / "faces" / "one.mp4", [right[:, ::-1]] * 6)
    mot_plugins.index(tmp_path / "faces", memory)
    assert len(casts(memory)["both"]) == 2
    assert len(casts(memory)["both"] & casts(memory)["one"]) == 1
    assert [each.video for each in find(right, memory)] == ["both.mp4", "one.mp4"]
