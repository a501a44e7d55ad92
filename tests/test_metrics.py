"""Scores against plain motmetrics, which sees every frame, and against worked examples."""

from dataclasses import replace
from importlib.util import find_spec

import motmetrics
import numpy as np
import pytest

from mot_plugins.core.boxes import from_xywh, iou
from mot_plugins.core.errors import InputError
from mot_plugins.core.table import Table
from mot_plugins.evaluation import matching, metrics
from mot_plugins.evaluation.hota import sequence
from mot_plugins.evaluation.metrics import pool, score, score_single


def table(*rows):
    """Rows of frame, id and left edge, for boxes 10 pixels square."""
    frames, ids, left = np.array(rows).reshape(-1, 3).T
    boxes = from_xywh(np.array([[x, 0, 10, 10] for x in left], float).reshape(-1, 4))
    return Table(frames.astype(int), ids.astype(int), boxes, np.ones(len(ids)))


def jostle(seed, width):
    """People who cross and leave, and a tracker that misses, swaps and invents them."""
    rng = np.random.default_rng(seed)
    places, given = rng.uniform(0, width, 6), np.arange(6)
    here, truth, tracks = np.ones(6, bool), [], []
    for frame in range(1, 80):
        places += rng.normal(0, 1, 6)
        here ^= rng.random(6) < 0.05
        if rng.random() < 0.1:
            given[:3] = rng.permutation(given[:3])
        if rng.random() < 0.1:
            given[rng.integers(6)] = given.max() + 1
        for person in np.flatnonzero(here):
            truth.append((frame, person, places[person]))
            if rng.random() < 0.9:
                tracks.append((frame, given[person], places[person] + rng.normal(0, 1.5)))
        if rng.random() < 0.3:
            tracks.append((frame, 100 + rng.integers(3), rng.uniform(0, width)))
    return table(*truth), table(*tracks)


def plain(truth, tracks):
    accumulator = motmetrics.MOTAccumulator()
    for frame in np.union1d(truth.frames, tracks.frames):
        true, given = truth[truth.frames == frame], tracks[tracks.frames == frame]
        overlap = iou(true.boxes[:, None], given.boxes)
        accumulator.update(true.ids, given.ids, np.where(overlap < 0.5, np.nan, 1 - overlap), frame)
    return motmetrics.metrics.create().compute(accumulator, return_dataframe=False)


@pytest.mark.parametrize("seed", range(12))
def test_equals_plain_motmetrics(seed, monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 500)
    truth, tracks = jostle(seed, width=(20, 60, 500)[seed % 3])
    expected = plain(truth, tracks)
    found = score(truth, tracks[np.random.default_rng(0).permutation(len(tracks))])
    assert expected["num_switches"] > 0
    assert found["mota"] == pytest.approx(100 * expected["mota"])
    assert found["motp"] == pytest.approx(100 * (1 - expected["motp"]))
    assert found["idf1"] == pytest.approx(100 * expected["idf1"])
    assert found["ids"] == expected["num_switches"]
    assert found["fp"] == expected["num_false_positives"]
    assert found["fn"] == expected["num_misses"]
    assert found["fragmentations"] == expected["num_fragmentations"]


def test_a_new_id_after_an_absence_is_no_switch_for_the_paper():
    truth = table((1, 1, 0), (2, 1, 0), (9, 1, 0))
    found = score(truth, table((1, 5, 0), (2, 6, 0), (9, 7, 0)))
    assert (found["ids"], found["ids_paper"], found["issued"], found["people"]) == (2, 1, 3, 1)
    assert found["purity"] == 1


def test_nor_is_one_that_comes_a_frame_late_but_one_after_a_miss_is():
    truth = table((1, 1, 0), (8, 1, 0), (9, 1, 0), (10, 1, 0), (11, 1, 0))
    found = score(truth, table((1, 5, 0), (9, 6, 0), (11, 7, 0)))
    assert (found["ids"], found["ids_paper"], found["fragmentations"]) == (2, 1, 2)


@pytest.mark.parametrize("seed", range(4))
def test_motmetrics_and_trackeval_agree(seed, need):
    if not find_spec("trackeval"):
        need("install the hota extra")
    from trackeval.metrics import CLEAR, Identity

    # They differ by design when an id that was lost competes with another, so keep people apart.
    truth, tracks = jostle(seed, width=5000)
    data, quiet = sequence(matching.match(truth, tracks)), {"PRINT_CONFIG": False}
    theirs = CLEAR(quiet).eval_sequence(data) | Identity(quiet).eval_sequence(data)
    found = score(truth, tracks)
    for name in ("MOTA", "MOTP", "IDF1"):
        assert found[name.lower()] == pytest.approx(100 * theirs[name])
    assert [found[key] for key in ("ids", "fp", "fn")] == [
        theirs[key] for key in ("IDSW", "CLR_FP", "CLR_FN")
    ]


def test_purity_is_weighted_by_size():
    truth = table((1, 1, 0), (2, 1, 0), (3, 1, 0), (4, 2, 0), (5, 3, 0))
    tracks = table((1, 7, 0), (2, 7, 0), (3, 7, 0), (4, 7, 0), (5, 8, 0))
    assert score(truth, tracks)["purity"] == pytest.approx(4 / 5)


def test_no_tracks_are_all_missed():
    found = score(table((1, 1, 0), (2, 1, 0)), table())
    assert (found["mota"], found["motp"], found["idf1"], found["fn"]) == (0, 0, 0, 2)


def test_pooling_equals_one_long_video_of_strangers():
    pairs = [jostle(0, 60), jostle(1, 500)]
    joined = [
        Table.join([first, replace(second, frames=second.frames + 500, ids=second.ids + 500)])
        for first, second in zip(*pairs, strict=True)
    ]
    assert pool(score(*pair) for pair in pairs) == pytest.approx(score(*joined))


def test_only_labelled_frames_are_scored():
    truth = replace(table((1, 1, 0), (6, 1, 0)), annotated=np.array([1, 6, 11]))
    found = score(truth, table(*[(frame, 1 + (frame > 3), 0) for frame in range(1, 13)]))
    assert (found["fp"], found["fn"], found["ids_paper"]) == (1, 0, 1)


def test_a_repeated_id_and_empty_truth_are_refused():
    with pytest.raises(InputError, match="id 4 is repeated in frame 1 of the tracks"):
        score(table((1, 1, 0)), table((1, 4, 0), (1, 4, 50)))
    with pytest.raises(InputError, match="no boxes"):
        score(table(), table((1, 4, 0)))


def test_only_ids_that_compete_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(metrics, "MAX_IDENTITIES", 10)
    one_person = table(*[(frame, 1, 0) for frame in range(1, 101)])
    everyone_new = table(*[(frame, frame, 0) for frame in range(1, 101)])
    assert score(one_person, everyone_new)["idf1"] == pytest.approx(1)
    with pytest.raises(InputError, match="over the limit"):
        score(everyone_new, one_person)


def test_one_object():
    truth = table((1, 1, 0), (2, 1, 0), (3, 1, 0), (4, 1, 0))
    found = score_single(truth, table((1, 1, 0), (2, 1, 5), (3, 1, 40)))
    assert found["vor"] == pytest.approx((1 + 1 / 3) / 4)
    assert found["cle"] == pytest.approx(15)
    assert found["auc"] == pytest.approx((20 + 7) / 21 / 4)  # thresholds below 1, and below 1/3
    assert (found["precision"], found["lost"]) == (0.5, 1)
