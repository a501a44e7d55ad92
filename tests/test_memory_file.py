"""Identities that outlast a process: the file, its locks, and editing it."""

import gc
import json
import os
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import portrait
from filelock import FileLock
from stage import Colours, Planted, draw, play, walk, write_video

import mot_plugins
from mot_plugins import Detections, InputError, People, SetupError, Tracker
from mot_plugins.cli.main import main
from mot_plugins.renn.memory import Memory
from mot_plugins.store import file


@pytest.fixture
def path(tmp_path):
    """A memory of three people, with ids 1 and 2 seen together, then 3."""
    path = tmp_path / "la troupe é.mem"
    with Tracker(memory=path) as tracker:
        play(tracker, walk([0, 1]))
        play(tracker, walk([2]), place=1)
    del tracker
    gc.collect()
    return path


def on_disk(path):
    return file.read(path).gallery


def visit(path, cast, **settings):
    with Tracker(memory=path, **settings) as tracker:
        return {who: ids.pop() for who, ids in play(tracker, walk(cast, x=100)).items()}


def memory(capsys, action, *arguments):
    status = main(["memory", action, *map(str, arguments)])
    out, error = capsys.readouterr()
    return status, out + error


def test_old_people_keep_their_ids_and_new_ids_follow(path):
    assert visit(path, [2, 3, 0]) == {2: 3, 3: 4, 0: 1}


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_the_file_is_private_and_plain_arrays(path):
    assert path.stat().st_mode & 0o777 == 0o600
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    assert ([cue["reid"] for cue in header["cues"]], header["next_id"]) == (["odl"], 4)
    assert any(".backend." in name for name in arrays)


def test_a_killed_process_loses_nobody_saved_and_repeats_no_id(path):
    code = f"""
import os, sys
from stage import play, walk
from mot_plugins import Tracker
tracker = Tracker(memory={str(path)!r})
for visit in range(3):
    print(max(play(tracker, walk([3 + visit], 2), place=visit)[3 + visit]), flush=True)
sys.stdin.read()
"""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parent}
    with subprocess.Popen([sys.executable, "-c", code], **options) as child:
        given = [int(child.stdout.readline()) for _ in range(3)]
        with pytest.raises(SetupError, match="in use by another process"):
            Tracker(memory=path)
        assert {1, 2, 3} <= {person.id for person in People(path)}
        child.kill()
    draft = path.with_name(f".{path.name}.abcd1234.draft")
    draft.touch()
    ids = visit(path, [0, 17])
    assert ids[0] == 1
    assert ids[17] > max(given)
    assert not draft.exists()


@pytest.mark.parametrize("way", ["end", "break", "loop", "collected", "released"])
def test_model_track_saves_however_it_is_left(tmp_path, monkeypatch, way):
    monkeypatch.setattr(
        "mot_plugins.store.store._SAVE_AFTER",
        1000 if way in ("end", "collected", "released") else 0.01,
    )
    path, planted, script = tmp_path / "cast.mem", Planted(), walk([0], 2) + walk([0, 1], 4)
    tracker, images = mot_plugins.config("renn", memory=path), [draw(a) for a in script]
    if way == "loop":
        for image, actors in zip(images, script, strict=True):
            planted.track(image, [actors], tracker=tracker, persist=True)
    else:
        video = write_video(tmp_path / "a.avi", images)
        for n, _ in enumerate(planted.track(video, script, tracker=tracker, stream=True)):
            if n == 4 and way != "end":
                break
    if way == "collected":
        del planted, _
        gc.collect()
    if way == "released":
        mot_plugins.release(planted.model)
    for _ in range(200):
        if len(on_disk(path).identities) == 2:
            break
        time.sleep(0.05)
    assert len(on_disk(path).identities) == 2
    if way in ("end", "collected", "released"):
        with FileLock(f"{path}.lock", timeout=0):
            pass


def test_threads_naming_one_file_share_it(path):
    def camera(cast):
        return visit(path, cast)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(camera, [[3, 0], [4, 3], [3, 2]]))
    resolve = People(path).resolve
    assert len({resolve(ids[3]) for ids in results}) == 1
    assert len(on_disk(path).identities) == 5


def test_trackers_share_people_but_not_against_a_memory_setting(path):
    first = Tracker()
    play(first, walk([4, 5]))
    assert play(Tracker(people=first.people), walk([5])) == {5: {2}}
    with pytest.raises(InputError, match="pass only one"):
        Tracker(people=first.people, memory=path)


def test_ctrl_c_waits_for_a_change_to_be_whole_and_loses_nobody(path, monkeypatch, request):
    # A process started in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    add = Memory.add

    def interrupted(*arguments, **columns):
        signal.raise_signal(signal.SIGINT)
        add(*arguments, **columns)

    with monkeypatch.context() as patch, Tracker(memory=path) as tracker:
        play(tracker, walk([3]))
        patch.setattr(Memory, "add", interrupted)
        with pytest.raises(KeyboardInterrupt):
            play(tracker, walk([4]), place=1)
    assert visit(path, [4, 3]) == {4: 5, 3: 4}


def test_a_smaller_capacity_does_not_cut_a_file_down(tmp_path):
    path, before = tmp_path / "cast.mem", set()
    for n, capacity in enumerate([1000] * 3 + [10] * 3):
        visit(path, range(10 + 4 * n, 14 + 4 * n), capacity=capacity)
        gallery = on_disk(path)
        assert {gallery.resolve(id) for id in before} <= gallery.identities.keys()
        before = set(gallery.identities)
    assert len(before) > 10


def test_a_retry_after_a_failed_start_is_set_up_anew(tmp_path):
    planted, path, [actors] = Planted(), tmp_path / "later" / "cast.mem", walk([0], 1)
    tracker = mot_plugins.config("renn", memory=path)
    with pytest.raises(InputError, match="a folder that exists"):
        planted.track(draw(actors), [actors], tracker=tracker, persist=True)
    assert not hasattr(planted.model.predictor, "trackers")
    path.parent.mkdir()
    planted.track(draw(actors), [actors], tracker=tracker, persist=True)
    assert list(on_disk(path).identities) == [1]


@pytest.mark.parametrize("word", ["none", "None", "null", ""])
def test_no_memory_however_it_is_spelt(word, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text(f"tracker_type: renn\nmemory: {word}\ncapacity: 1e3\n")
    with Tracker("mine.yaml") as tracker:
        play(tracker, walk([0]))
    assert [each.name for each in tmp_path.iterdir()] == ["mine.yaml"]


def test_another_backend_is_refused(path):
    before = path.read_bytes()
    mot_plugins.register_backend("colours", Colours())
    with pytest.raises(InputError, match=r"made with reid: odl.*colours"):
        Tracker(memory=path, reid="colours")
    assert path.read_bytes() == before
    assert visit(path, [0]) == {0: 1}


@pytest.mark.parametrize("damage", ["empty", "cut", "text", 0.02, 0.3, 0.6, 0.9])
def test_a_damaged_file_is_reported_and_left_alone(path, damage):
    content = bytearray(path.read_bytes())
    if isinstance(damage, float):
        content[int(len(content) * damage)] ^= 1
    else:
        content = {"empty": b"", "cut": content[:-30], "text": b"my notes"}[damage]
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged or is not a memory file"):
        Tracker(memory=path)
    assert path.read_bytes() == content


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    monkeypatch.setattr(file, "VERSION", file.VERSION - 1)
    with pytest.raises(InputError, match=r"version \d: upgrade"):
        People(path)


def test_a_missing_folder_is_reported_before_tracking(tmp_path):
    with pytest.raises(InputError, match="a folder that exists"):
        Tracker(memory=tmp_path / "absent" / "cast.mem")


def test_forget_after_drops_only_the_unnamed_and_absent(path, monkeypatch):
    People(path).rename(2, "Ann")
    assert visit(path, [2], forget_after=3600) == {2: 3}
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3000)
    assert visit(path, [2], forget_after=3600) == {2: 3}
    monkeypatch.setattr(time, "time", lambda: now + 4000)
    assert visit(path, [0, 1, 2], forget_after=3600) == {0: 4, 1: 2, 2: 3}


def test_forget_after_goes_on_while_the_picture_is_black(path, monkeypatch):
    with Tracker(memory=path, forget_after=3600) as tracker:
        play(tracker, walk([0]))
        later = time.time() + 4000
        monkeypatch.setattr(time, "time", lambda: later)
        tracker.update(mot_plugins.Detections(), np.zeros((240, 480, 3), np.uint8))
        assert not list(tracker.people)
        assert play(tracker, walk([0])) == {0: {4}}


def test_named_people_are_never_evicted(path):
    People(path).rename(1, "Ann")
    with Tracker(memory=path, capacity=10) as tracker:
        for n in range(20):
            play(tracker, walk([10 + 2 * n, 11 + 2 * n], 2), place=n % 2)
    known = {person.id for person in People(path) if person.descriptors}
    assert 1 in known
    assert not {2, 3} & known


def test_name_merge_split_and_forget_from_the_command_line(path, capsys):
    assert memory(capsys, "name", path, 3, "Zoë") == (0, "3 is now Zoë\n")
    assert memory(capsys, "merge", path, "Zoë", 1) == (0, "Merged under the id 1\n")
    assert visit(path, [2]) == {2: 1}
    lines = memory(capsys, "list", path)[1].splitlines()
    assert [line.split()[0] for line in lines] == ["id", "1", "2"]
    assert lines[1].split()[1] == "Zoë"
    assert lines[1].endswith("3")

    status, text = memory(capsys, "forget", path, 3)
    assert status == 1 and "3 is merged into Zoë (1)" in text
    assert memory(capsys, "split", path, 3)[0] == 0
    assert [(person.id, person.name) for person in People(path)] == [
        (1, None),
        (2, None),
        (3, "Zoë"),
    ]
    assert visit(path, [0, 2]) == {0: 1, 2: 3}

    [kept] = on_disk(path).memories()
    secret = kept.vectors[kept.where("owner", 3)[0]].numpy().tobytes()
    assert secret in path.read_bytes()
    assert memory(capsys, "forget", path, "Zoë")[0] == 0
    assert secret not in path.read_bytes()
    assert b"Zo\\u00eb" not in path.read_bytes()
    assert visit(path, [2]) == {2: 4}


def test_swapped_arguments_of_enroll_make_no_file(path, capsys):
    status, text = memory(capsys, "enroll", path.with_name("Ann"), path, "ann.jpg")
    assert status == 1 and "FILE NAME PHOTO" in text
    assert not list(path.parent.glob("Ann*"))


def test_the_saving_thread_is_never_the_last_to_hold_a_memory(path):
    """Python aborts if it exits while such a thread frees tensors."""
    people = People(path)
    store = weakref.ref(people.store)
    people.store.changed()
    del people
    gc.collect()
    assert store() is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["name", 9, "Bob"], "nobody with the id 9"),
        (["name", 2, "Ann"], "1 is named 'Ann'"),
        (["name", 2, "a\nb"], "one line"),
        (["name", 2, "3"], "taken for an id"),
        (["forget", "Anne"], "did you mean 'Ann'"),
        (["merge", 1, 2], "seen together"),
        (["split", 2], "was not merged"),
        (["enroll", "Bob", __file__], "not a picture"),
        (["enroll", "Bob", "."], "not a file"),
    ],
)
def test_a_wrong_edit_changes_nothing(path, capsys, arguments, message):
    People(path).rename(1, "Ann")
    before = path.read_bytes()
    status, text = memory(capsys, arguments[0], path, *arguments[1:])
    assert status == 1
    assert message in text
    assert path.read_bytes() == before


def test_edits_while_tracking_never_put_an_id_in_a_frame_twice():
    tracker = Tracker()
    play(tracker, walk([0, 1, 2]))
    tracker.people.merge(1, 2, force=True)
    tracker.people.forget(3)
    ids = play(tracker, walk([0, 1, 2], x=32))
    assert ids == {0: {1}, 1: {4}, 2: {5}}


def test_an_enrolled_person_is_named_in_another_photograph(data, face_models, tmp_path, capsys):
    path = tmp_path / "cast.mem"
    ann, stranger = (sorted(folder.iterdir()) for folder in sorted((data / "people").iterdir())[:2])
    assert memory(capsys, "enroll", path, "Ann", *ann[:2]) == (0, "Ann has the id 1\n")
    image = np.hstack([cv2.imread(str(ann[3])), cv2.imread(str(stranger[0]))])
    with Tracker(memory=path, names={3: "face"}) as tracker:
        found = Detections([[78, 63, 172, 185], [328, 63, 422, 185]], classes=[3, 3])
        assert [tracker.people.name(id) for id in tracker.update(found, image).ids] == ["Ann", None]
        # Someone already tracked is named, and not added again.
        assert tracker.people.enroll("Bob", stranger[:3]) == 2
    third = min(sorted((data / "people").iterdir())[2].iterdir())
    for photo, message in ((stranger[4], "shows Bob"), (third, "unlike the other views of Ann")):
        with pytest.raises(InputError, match=message):
            People(path).enroll("Ann", [photo])
    assert People(path).enroll("Ann", [third], force=True) == 1


def test_enroll_wants_exactly_one_face(face_models, tmp_path):
    people, image = People(tmp_path / "cast.mem"), portrait()
    with pytest.raises(InputError, match="shows 2 faces"):
        people.enroll("Ann", [np.hstack([image[:400, 800:], image[:400, 800:]])])
    with pytest.raises(InputError, match="no face"):
        people.enroll("Ann", [image[500:]])
    assert not (tmp_path / "cast.mem").exists()
