"""`mot-plugins benchmark`, on staged clips under the real names: the real videos are not here."""

import csv
import json
import shutil
from itertools import islice

import numpy as np
import pytest

from mot_plugins import InputError, Tracker
from mot_plugins.benchmark.suite import find_sequences
from mot_plugins.cli.main import main
from mot_plugins.pipeline import detectors
from mot_plugins.video.reader import open_source
from mot_plugins.video.writer import Writer


def stage(folder, video, truth, step=1):
    """One textured square that drifts for 11 frames, with its XML and its detections."""
    patch = np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8)
    with Writer(folder / video) as writer:
        for frame in range(1, 12):
            image = np.full((96, 160, 3), 90, np.uint8)
            image[20:60, 4 * frame : 4 * frame + 40] = patch
            writer.write(image)
    boxes = "".join(
        f'<Frame frame_no="{number}" x="{4 * frame}" y="20" width="40" height="40"/>'
        for number, frame in enumerate(range(1, 12, step), 1)
    )
    (folder / truth).write_text(f'<Video><Trajectory obj_id="1">{boxes}</Trajectory></Video>')
    rows = (f"{frame},-1,{4 * frame},20,40,40,0.9\n" for frame in range(1, 12))
    (folder / video).with_suffix(".det").write_text("".join(rows))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(detectors, "guess_names", lambda *_: None)  # which would load YuNet
    videos = tmp_path / "videos"
    videos.mkdir()
    stage(videos, "PussycatDolls.mp4", "stickwitu_gt.xml")
    stage(videos, "bbt_s01e02.mp4", "bbt0102_5thFrame_gt.xml", step=5)
    return videos


def benchmark(folder, *options):
    out = ["--out", str(folder.parent / "out"), "--detections", "{name}.det"]
    return main(["benchmark", str(folder), *out, *options])


def results(folder, source="measured"):
    rows = json.loads((folder.parent / "out" / "results.json").read_text())
    return {(row["video"], row["method"]): row for row in rows if row["source"] == source}


def test_videos_are_paired_with_their_truth(tmp_path):
    pairs = {
        "Tara": ("T-ara.mov", "Tara_gt.xml"),
        "PussycatDolls": ("PussycatDolls.mp4", "stickwitu_gt.xml"),
        "BrunoMars": ("Bruno Mars.MP4", "gt/BrunoMars_gt.xml"),
        "bbt_s01e01": ("The.Big.Bang.Theory.S01E01.720p.mkv", "xml/bbt0101_5thFrame_gt.xml"),
        "bbt_s01e02": ("BBT02.avi", "bbt_s01e02.facetracks.mat"),
        "my clip": ("my clip.mp4", "my clip_gt.txt"),
        "MOT16-09": ("MOT16-09/video.mp4", "MOT16-09/gt/gt.txt"),
    }
    others = ["bbt_s01e01.facetracks.mat", "._T-ara.mov", "bbt_s02e01.mp4"]
    for name in [*others, *(name for pair in pairs.values() for name in pair)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    sequences, unpaired = find_sequences(tmp_path)
    assert {s.name: (s.video, s.truth) for s in sequences} == {
        name: (tmp_path / video, tmp_path / truth) for name, (video, truth) in pairs.items()
    }
    assert unpaired == [tmp_path / "bbt_s02e01.mp4"]
    (tmp_path / "Tara.mp4").touch()
    with pytest.raises(InputError, match="are both Tara"):
        find_sequences(tmp_path)


def test_every_combination_stands_beside_the_paper(folder, capsys):
    assert benchmark(folder, "--tracker", "renn,bytetrack", "--reid", "odl") == 0
    ours, published = results(folder), results(folder, "published")
    videos = ("PussycatDolls", "bbt_s01e02", "all, pooled")
    assert list(ours) == [(video, m) for video in videos for m in ("renn + odl", "bytetrack")]
    assert all(row["mota"] == 100 for row in ours.values())
    assert [ours[video, "bytetrack"]["boxes"] for video in videos] == [11, 3, 14]
    assert "every fifth frame" in ours["bbt_s01e02", "bytetrack"]["caveats"][0]
    row = published["PussycatDolls", "MuFTiR-tiny"]
    assert (row["ids_paper"], row["mota"], row["motp"]) == (83, 30.7, 62.7)
    assert "offline" in published["bbt_s01e02", "SymTriplet"]["caveats"][1]
    out = folder.parent / "out"
    assert (out / "results.md").read_text() in capsys.readouterr().out
    with (out / "results.csv").open(newline="") as file:
        assert len(list(csv.DictReader(file))) == len(ours) + len(published)


def test_it_resumes_and_redoes_only_what_changed(folder, monkeypatch):
    update, calls = Tracker.update, []

    def counted(tracker, detections, frame):
        calls.append(1)
        if len(calls) == 15:
            raise KeyboardInterrupt
        return update(tracker, detections, frame)

    monkeypatch.setattr(Tracker, "update", counted)
    options = "--tracker", "bytetrack"
    assert benchmark(folder, *options) == 130
    cached = {path: path.stat().st_mtime_ns for path in folder.parent.glob("out/detections/*")}
    assert benchmark(folder, *options) == benchmark(folder, *options) == 0
    assert len(calls) == 15 + 11
    assert len(cached) == 2
    assert cached == {path: path.stat().st_mtime_ns for path in cached}
    (folder / "PussycatDolls.det").write_text("")
    assert benchmark(folder, *options) == 0
    assert len(calls) == 15 + 11 + 11
    assert results(folder)["PussycatDolls", "bytetrack"]["mota"] == 0


def test_a_bad_video_is_reported_and_the_rest_go_on(folder, capsys):
    (folder / "PussycatDolls.mp4").write_text("not a video")
    assert benchmark(folder, "--tracker", "bytetrack") == 1
    assert "PussycatDolls is left out" in capsys.readouterr().err
    assert list(results(folder)) == [("bbt_s01e02", "bytetrack")]


def test_a_wrong_name_stops_it_before_any_work(folder, capsys):
    assert benchmark(folder, "--reid", "sfaec") == 1
    assert "sface" in capsys.readouterr().err
    assert benchmark(folder, "--reid", "detector") == 1
    assert "keeps no detector features" in capsys.readouterr().err
    assert not (folder.parent / "out").exists()


def test_a_restaged_video_with_the_real_models(data, face_models, tmp_path):
    folder = tmp_path / "videos"
    folder.mkdir()
    shutil.copy(data / "music/Tara_gt.xml", folder)
    source = data / "faces/restaged-tara/video.mp4"
    with open_source(source) as reader, Writer(folder / "T-ara.mov") as writer:
        for frame in islice(reader, 12):
            writer.write(frame.image)
    assert main(["benchmark", str(folder), "--out", str(tmp_path / "out")]) == 0
    row = results(folder)["Tara", "renn"]
    assert row["idf1"] > 90
    assert "ends at frame 12" in row["caveats"][0]
