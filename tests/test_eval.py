"""`mot-plugins eval`, on files as they are published and as people save them."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.io import savemat

from mot_plugins.cli.main import main
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import score
from mot_plugins.evaluation.table import read_table, write_table

ROWS = [
    ["1", "1", "10.5", "20", "30", "40", "1", "-1", "-1", "-1"],
    ["1", "2", "1200.25", "20", "30", "40", "1", "-1", "-1", "-1"],
    ["2", "1", "12.5", "20", "30", "40", "1", "-1", "-1", "-1"],
]
HEADER = "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n"


def joined(separator=",", rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in rows)


CLEAN = joined()
SAVED = {
    "tabs": joined("\t"),
    "spaces": joined("   "),
    "comma and space": joined(", "),
    "semicolons": joined(";"),
    "decimal commas": joined(";").replace(".", ","),
    "spaces and decimal commas": joined(" ").replace(".", ","),
    "quoted": joined(",", [[f'"{cell}"' for cell in row] for row in ROWS]),
    "header": HEADER + CLEAN,
    "commented header": "# " + HEADER + CLEAN,
    "foreign header": "Bild,Nr,links,oben,Breite,Höhe,Güte,a,b,c\n" + CLEAN,
    "title": "2024 results, camera 3\n\n" + HEADER + CLEAN,
    "numbered header": "0,1,2,3,4,5,6,7,8,9\n" + CLEAN,
    "index column": "," + HEADER + joined(",", [[str(n), *row] for n, row in enumerate(ROWS)]),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n,,,,\n"),
    "ids as floats": joined(",", [[f"{float(cell)}" for cell in row] for row in ROWS]),
    "columns reversed": joined(",", [row[::-1] for row in [HEADER.strip().split(","), *ROWS]]),
    "class names": joined(",", [[*row[:7], "face"] for row in ROWS]),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "pasted": f"```csv\n{CLEAN}```",
    "unsorted": joined(",", ROWS[::-1]),
    "six columns": joined(",", [row[:6] for row in ROWS]),
    "other order": "id,frame,x1,y1,x2,y2\n1,1,10.5,20,40.5,60\n2,1,1200.25,20,1230.25,60\n"
    "1,2,12.5,20,42.5,60",
}
BROKEN = {
    "line 4: id 1 is repeated in frame 2, after line 3": CLEAN + "2,1,0,0,5,5,1,-1,-1,-1\n",
    "line 4: a short row of 6": CLEAN + "3,1,12,20,30,4",
    "line 1: a short row of 3": "1,1,5\n" + CLEAN,
    "line 3: a long row": CLEAN.replace("12.5", "12,5"),
    "line 3: 'abc' is not a plain number": CLEAN.replace("12.5", "abc"),
    "line 3: a value of the box is missing": CLEAN.replace("12.5", ""),
    "line 1: '#REF!' is not a plain number": "#REF!" + CLEAN[1:],
    "line 2: the id is not a whole number": CLEAN.replace("1,2,", "1,2.5,"),
    "line 1: the box has a negative width": CLEAN.replace(",30,", ",-30,"),
    "line 1: '1,200' may have a decimal comma or a thousands": "1;1;1,200;20;30;40\n",
    "line 2: frames are counted from 0": "1,1,12.5,20,30,40\n0,1,10.5,20,30,40\n",
    "line 1: every id is -1": "1,-1,0,0,5,5,0.9\n2,-1,0,0,5,5,0.9\n",
    "line 1: expected rows of numbers": "Not found\n",
    "line 1: this is not UTF-8": CLEAN.encode("utf-16").decode("latin-1"),
    "line 1: this frame is over the limit": "".join(f"1,{i},0,0,5,5\n" for i in range(2_001)),
}
XML = """<Video><Trajectory obj_id="3">
<Frame frame_no="2" x="-5" y="2" width="30" height="40"></Frame>
</Trajectory></Video>"""


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / "mes vidéos" / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, Table):
            write_table(path, content)
        else:
            path.write_bytes(content.encode())
        return path

    return write


@pytest.fixture
def scores(capsys):
    def run(*arguments):
        assert main(["eval", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def refusal(capsys):
    def run(*arguments):
        assert main(["eval", *map(str, arguments)]) == 1
        [line] = capsys.readouterr().err.splitlines()
        return line

    return run


def walk(frames=200):
    """Three people who wander, so that a wrong frame or scale shows."""
    steps = np.random.default_rng(0).normal(0, 3, (frames, 3, 2)).cumsum(axis=0)
    corners = (steps + np.array([[300, 300], [600, 200], [1000, 400]])).reshape(-1, 2).round()
    numbers = np.repeat(np.arange(1, frames + 1), 3)
    boxes = np.hstack([corners, corners + 60])
    return Table(numbers, np.tile([1, 2, 3], frames), boxes, np.ones(len(boxes)))


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form, save, scores):
    clean, saved = save("gt.txt", CLEAN), save("saved.csv", SAVED[form])
    expected = scores(clean, clean)
    assert (expected["mota"], expected["motp"], expected["ids"]) == (100, 100, 0)
    assert scores(clean, saved) == scores(saved, clean) == expected


@pytest.mark.parametrize("message", BROKEN)
def test_broken_files_name_the_line_and_the_cause(message, save, refusal):
    assert f"bad.txt, {message}" in refusal(save("gt.txt", CLEAN), save("bad.txt", BROKEN[message]))


@pytest.mark.parametrize("content", ["", "\n\n", HEADER])
def test_an_empty_file_is_all_missed(content, save, scores, refusal):
    truth, empty = save("gt.txt", CLEAN), save("empty.txt", content)
    found = scores(truth, empty, "--report", truth.with_name("page.html"))
    assert (found["mota"], found["idf1"], found["fn"]) == (0, 0, 3)
    assert "has no boxes" in refusal(empty, truth)


def test_missing_and_oversized_files(save, refusal):
    truth = save("gt.txt", CLEAN)
    assert "no such file" in refusal(truth, truth.with_name("nothing.txt"))
    assert "must end in .html" in refusal(truth, truth, "--report", truth)
    for name in ("big.txt", "big.xml", "big.mat"):
        with truth.with_name(name).open("wb") as file:
            file.truncate(300_000_000)
        assert "larger than the limit" in refusal(truth.with_name(name), truth)


def test_counting_from_0_is_seen_even_with_nobody_on_the_first_frame(save, scores, refusal):
    people = walk()[30:]
    truth, early = save("gt.txt", people), save("t.txt", replace(people, frames=people.frames - 1))
    assert "t.txt: frames seem to be counted from 0" in refusal(truth, early)
    assert scores(truth, early, "--offset", -1)["motp"] == 100
    assert scores(truth, early, "--offset", 0)["motp"] < 95


def test_truth_counted_from_0(save, scores, refusal):
    people = walk()
    truth = save("gt.txt", replace(people, frames=people.frames - 1))
    assert "gt.txt, line 1: frames are counted from 0" in refusal(truth, save("t.txt", people))
    assert scores(truth, truth)["mota"] == 100


def test_unscored_rows_and_distractors(save, scores):
    truth = save(
        "gt.txt",
        "1,1,0,0,10,10,1,1,1\n"
        "1,2,1,0,10,10,0,7,1\n"  # a static person, right beside the pedestrian
        "1,3,100,0,10,10,0,8,1\n"  # a distractor
        "1,4,200,0,10,10,0,9,1\n",  # an occluder
    )
    tracks = "1,1,0,0,10,10,0\n1,2,100,0,10,10,0.9\n1,3,200,0,10,10,0.9\n"
    found = scores(truth, save("t.txt", tracks))
    assert [found[key] for key in ("boxes", "matched", "fp", "fn")] == [1, 1, 1, 0]
    assert scores(truth, truth)["mota"] == 100


def test_xml(save, scores, refusal):
    tracks = save("t.txt", "2,9,-5,2,30,40\n")
    assert scores(save("gt.xml", XML), tracks)["motp"] == 100
    for message, content in {
        "line 1: XML entities are not expanded": '<!DOCTYPE Video [<!ENTITY a "3">]>' + XML,
        "line 2: <Frame> has no 'width'": XML.replace("width", "w"),
        "line 3: broken XML": XML[:-3],
        "line 1: expected <Video>": "<annotations/>",
    }.items():
        assert message in refusal(save("bad.xml", content), tracks)


def test_bbt_xml_is_fitted_to_the_episode(save, scores, capsys):
    episode = walk(3_000)
    fifths = np.arange(1, 591)
    shown = (fifths - 1) * 5 + 1 + np.where(fifths < 301, 4, 19)  # 15 more frames at a break
    lines = [
        f'<Trajectory obj_id="{person}"><Frame frame_no="{number}" x="{x}" y="{y}" '
        'width="60" height="60"/></Trajectory>'
        for number, frame in zip(fifths, shown, strict=True)
        for person, (x, y, *_) in enumerate(episode.boxes[episode.frames == frame])
    ]
    truth = save("bbt0102_5thFrame_gt.xml", f"<Video>{''.join(lines)}</Video>")
    tracks = save("t.txt", replace(episode, boxes=episode.boxes * 1.5))
    assert main(["eval", str(truth), str(tracks), "--json"]) == 0
    printed = capsys.readouterr()
    assert "to 1920x1080, scored on every fifth frame, moved by 4 to 19 frames" in printed.err
    assert json.loads(printed.out)["mota"] == 100
    assert scores(truth, tracks, "--offset", 4, "--size", "1920x1080")["mota"] < 80
    assert scores(truth, truth)["mota"] == 100


def test_face_tracks_go_by_their_ids_file(save, scores, refusal):
    tracks = save("t.txt", "256,1,250,0,20,20\n256,2,0,0,20,20\n")
    fields = ("trackerId", "frames", "x", "y", "w", "h")
    rows = [tuple(np.uint8([7, 255, 250, 0, 20, 20])), tuple(np.uint8([8, 255, 0, 0, 20, 20]))]
    truth = tracks.with_name("e1.facetracks.mat")
    savemat(truth, {"FaceTracks": np.array(rows, [(field, object) for field in fields])})
    assert "needs e1.ids" in refusal(truth, tracks)
    save("e1.ids", "CVHCI_TRACKLABELS_V1\r\n7 sheldon\r\n")
    found = scores(truth, tracks)
    assert (found["mota"], found["motp"], found["boxes"]) == (100, 100, 1)
    assert "cannot be read as a MATLAB file" in refusal(save("bad.mat", CLEAN), tracks)


def test_otb(save, scores, refusal):
    truth = save("groundtruth_rect.txt", "0\t0\t10\t10\r\n" * 3 + "NaN\tNaN\tNaN\tNaN\r\n")
    for tracks in ("1,1,0,0,10,10\n2,1,5,0,10,10\n", "0,0,10,10\n5,0,10,10\n" + "0,0,0,0\n" * 2):
        found = scores(truth, save("t.txt", tracks), "--report", truth.with_name("page.html"))
        assert found["vor"] == pytest.approx((1 + 1 / 3) / 3)
        assert (found["cle"], found["lost"]) == (2.5, 1)
    assert scores(truth, save("t.txt", ""))["cle"] is None
    longer = save("t.txt", "50,0,10,10\n" * 2 + "0,0,10,10\n" * 4)
    assert "has 4 frames, but" in refusal(truth, longer)
    assert scores(truth, longer, "--offset", 2)["vor"] == 1
    assert "several in a frame" in refusal(truth, save("t.txt", CLEAN))


def test_hota_of_a_track_cut_in_half(save, scores, need):
    if not find_spec("trackeval"):
        need("install the hota extra")
    people = walk()
    halves = replace(people, ids=people.ids + 3 * (people.frames > 100))
    found = scores(save("gt.txt", people), save("t.txt", halves), "--hota")
    assert [found[key] for key in ("deta", "assa", "hota")] == pytest.approx([100, 50, 5000**0.5])


def test_the_table_and_the_report_load_no_heavy_library():
    modules = ("evaluation.readers", "adapters.files", "report.page")
    code = "import sys;" + "".join(f"import mot_plugins.{module};" for module in modules)
    code += "sys.exit(bool({'motmetrics', 'pandas', 'torch', 'scipy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_all_published_truth_scores_100_against_itself(data):
    patterns = ("music/*.xml", "bbt/xml/*.xml", "bbt/facetracks/*.mat", "crowd/*/gt/gt.txt")
    groups = [sorted(data.glob(pattern)) for pattern in patterns]
    assert all(groups)
    boxes = {}
    for path in (path for group in groups for path in group):
        truth = read_table(path)
        found = score(truth, truth)
        assert [found[key] for key in ("mota", "motp", "idf1", "ids")] == [100, 100, 100, 0]
        boxes[path] = found["boxes"]
    assert sum(boxes[path] for path in groups[0]) == 95_302
    assert boxes[data / "crowd/MOT16-09/gt/gt.txt"] == 5_257


@pytest.mark.parametrize("episode", [1, 3])
def test_the_two_annotations_of_bbt_agree_once_fitted(data, scores, episode):
    xml = data / f"bbt/xml/bbt010{episode}_5thFrame_gt.xml"
    tracks = data / f"bbt/facetracks/bbt_s01e0{episode}.facetracks.mat"
    found = scores(xml, tracks)
    assert found["purity"] > 0.999
    assert found["matched"] > 0.65 * found["boxes"]
    assert found["matched"] > 1.1 * scores(xml, tracks, "--offset", 0)["matched"]
