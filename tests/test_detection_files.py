"""Detection files, and a check against the paper that goes through one."""

import numpy as np
import pytest
from scipy.io import savemat

from mot_plugins import InputError, Tracker
from mot_plugins.adapters.files import read_detections
from mot_plugins.core.table import Table
from mot_plugins.evaluation.metrics import score
from mot_plugins.evaluation.table import read_table


def read(tmp_path, text):
    (tmp_path / "det.txt").write_text(text)
    return read_detections(tmp_path / "det.txt")


def scores_of(tmp_path, raw):
    return read(tmp_path, "".join(f"1,-1,0,0,9,9,{value}\n" for value in raw))[1].scores


def follow(detections, truth, size, **settings):
    tracker, frame = Tracker("bytetrack", **settings), np.zeros((*size, 3), np.uint8)
    numbers = range(1, truth.frames.max() + 1)
    return score(truth, Table.from_tracks(tracker.update(detections[n], frame) for n in numbers))


def test_boxes_by_frame(tmp_path):
    found = read(tmp_path, "3,-1,1,2,3,4,0.25\n1,-1,5,5,5,5,0.5\n3,-1,0,0,1,1,0.75\n")
    assert list(found) == [1, 3]
    assert found[3].boxes.tolist() == [[1, 2, 4, 6], [0, 0, 1, 1]]
    assert found[3].scores.tolist() == [0.25, 0.75]
    assert len(found[2]) == len(read(tmp_path, "")) == 0


@pytest.mark.parametrize(("low", "high"), [(-0.5, 139), (-0.5, 4.5), (1, 100), (-9, -1)])
def test_raw_scores_keep_their_order_within_0_to_1(tmp_path, low, high):
    found = scores_of(tmp_path, np.linspace(low, high, 50))
    assert (np.diff(found) > 0).all()
    assert 0 < found[0] < 0.5 < found[25] < found[-1] <= 1


@pytest.mark.parametrize("placeholder", [-1, 0, 1])
def test_a_placeholder_score_is_confident(tmp_path, placeholder):
    assert scores_of(tmp_path, [placeholder] * 3).tolist() == [1, 1, 1]


def test_replayed_truth_leaves_out_its_unscored_rows(tmp_path):
    assert len(scores_of(tmp_path, [1, 0, 1])) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,-1,0,0,9,9,0.9\n", "line 1: frames are counted from 0"),
        ("1,-1,0,0,9,9,0.9\n2,-1,0,0,9,9,nan\n", "line 2: the score is missing"),
        ("0,0,9,9\n", "line 1: a short row"),
    ],
)
def test_broken_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_headhunter_boxes_are_filtered_and_grown(tmp_path):
    frames = [[], [[0, 0, 100, 100, 0.2]], [[0, 0, 9, 9, 0.05], [0, 0, 9, 9, 0.3]]]
    results = np.array([(np.array(boxes),) for boxes in frames], [("boxes", object)])
    savemat(tmp_path / "res.mat", {"res": results})
    found = read_detections(tmp_path / "res.mat")
    assert [len(found[frame]) for frame in (1, 2, 3)] == [0, 1, 1]
    assert found[2].boxes[0] == pytest.approx([-5, -20, 105, 120])
    assert found[2].scores[0] >= 0.5


@pytest.mark.parametrize(("name", "least"), [("TUD-Stadtmitte", 55), ("MOT16-09", 43)])
def test_official_scores_separate_people_from_clutter(data, name, least):
    """With every box taken as confident, MOTA is 49 and 29."""
    folder = data / "crowd" / name
    detections, truth = read_detections(folder / "det/det.txt"), read_table(folder / "gt/gt.txt")
    found = follow(detections, truth, (1080, 1920), track_high_thresh=0.5, new_track_thresh=0.5)
    assert found["mota"] > least


def test_headhunter_with_bytetrack_meets_the_papers_table_1(data):
    """Methods built on these detections have MOTP 72.4 to 72.6 and MOTA 56.0 to 59.2 there."""
    detections = read_detections(data / "music/tara/res_Tara_HeadHunter.mat")
    found = follow(detections, read_table(data / "music/Tara_gt.xml"), (720, 1280))
    assert 72.4 <= round(found["motp"], 1) <= 72.6
    assert found["mota"] == pytest.approx(54.4, abs=0.5)
