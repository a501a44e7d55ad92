import cv2
import numpy as np
import pytest
import torch

import mot_plugins
from mot_plugins import InputError, Tracks

IMAGE = np.full((100, 100, 3), 90, np.uint8)


def result(**parts):
    from ultralytics.engine.results import Results

    return Results(IMAGE, "a.jpg", {0: "a", 1: "b"}, **parts)


def test_ultralytics_rows_keep_their_keypoints_and_features():
    boxes = torch.tensor([[1, 2, 30, 40, 0.9, 1], [50, 50, 70, 90, 0.2, 0]])
    keypoints = torch.arange(30.0).reshape(2, 5, 3) + 1
    given = result(boxes=boxes, keypoints=keypoints.clone())
    given.feats = torch.eye(2, 8, dtype=torch.half)
    found = mot_plugins.from_ultralytics(given)
    assert found.boxes.tolist() == boxes[:, :4].tolist()
    assert found.scores == pytest.approx([0.9, 0.2]) and found.classes.tolist() == [1, 0]
    assert found.keypoints.tolist() == keypoints[..., :2].tolist()
    assert found.features.tolist() == np.eye(2, 8).tolist()


def test_an_oriented_box_becomes_the_upright_box_around_it():
    found = mot_plugins.from_ultralytics(
        result(obb=torch.tensor([[50, 50, 40, 10, np.pi / 2, 0.8, 1]]))
    )
    assert found.boxes[0] == pytest.approx([45, 30, 55, 70], abs=1e-3)


def test_no_boxes_is_empty_and_a_classifier_is_an_error():
    assert len(mot_plugins.from_ultralytics(result(boxes=torch.zeros(0, 6)))) == 0
    with pytest.raises(InputError, match="no boxes"):
        mot_plugins.from_ultralytics(result(probs=torch.ones(2)))


def test_insightface_faces_with_and_without_embeddings():
    face = pytest.importorskip("insightface.app.common").Face
    points = np.arange(10.0).reshape(5, 2)
    faces = [face(bbox=np.array([n, 2, 30, 40]), kps=points + n, det_score=0.7) for n in (1, 5)]
    found = mot_plugins.from_insightface(faces)
    assert found.boxes[:, 0].tolist() == [1, 5] and found.scores == pytest.approx([0.7, 0.7])
    assert (found.keypoints[1] == points + 5).all() and found.features is None
    faces[0].embedding, faces[1].embedding = np.eye(2, 4)
    assert mot_plugins.from_insightface(faces).features.tolist() == np.eye(2, 4).tolist()
    assert len(mot_plugins.from_insightface([])) == 0


def test_supervision_masks_stay_with_their_boxes_through_a_tracker():
    sv = pytest.importorskip("supervision")
    boxes = np.array([[5, 5, 25, 25], [40, 40, 60, 60], [70, 70, 90, 90]], np.float32)
    masks = np.zeros((3, 100, 100), np.uint8)
    for mask, box in zip(masks, boxes.astype(int), strict=True):
        cv2.rectangle(mask, box[:2], box[2:], 1, -1)
    given = sv.Detections(boxes, masks > 0, np.array([0.2, 0.9, 0.8]), np.array([0, 1, 2]))
    tracker, ids = mot_plugins.Tracker("renn", reid="odl"), []
    for order in ([0, 1, 2], [2, 0, 1]):
        tracks = tracker.update(mot_plugins.from_supervision(given[order]), IMAGE)
        out = mot_plugins.to_supervision(tracks, given[order])
        assert sv.mask_to_xyxy(out.mask) == pytest.approx(out.xyxy, abs=1)
        ids.append(dict(zip(out.class_id, out.tracker_id, strict=True)))
    assert ids[0] == ids[1] and set(ids[0]) == {1, 2}
    assert (sv.BoxAnnotator().annotate(IMAGE.copy(), out) != IMAGE).any()


def test_a_carried_box_reaches_supervision_but_never_with_a_mask():
    sv = pytest.importorskip("supervision")
    boxes, two = np.array([[0, 0, 9, 9], [20, 20, 29, 29]], np.float32), np.arange(2)
    tracks = Tracks(boxes, two + 1, np.ones(2), two, two - 1)
    assert mot_plugins.to_supervision(tracks).tracker_id.tolist() == [1, 2]
    given = sv.Detections(boxes[1:], np.ones((1, 30, 30), bool))
    assert mot_plugins.to_supervision(tracks, given).tracker_id.tolist() == [2]
    assert len(mot_plugins.to_supervision(Tracks.empty(), sv.Detections.empty())) == 0
