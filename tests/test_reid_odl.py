"""The weightless backend: comparable everywhere, and able to tell objects apart."""

import cv2
import numpy as np
import pytest
import torch
from clips import portrait

from mot_plugins import Detections
from mot_plugins.core.errors import InputError
from mot_plugins.evaluation.table import read_table
from mot_plugins.reid import odl
from mot_plugins.reid.backend import Backend, Learned
from mot_plugins.reid.odl import OdlBackend
from mot_plugins.video.reader import open_source

CPU = torch.device("cpu")
MEN = Detections([[120, 200, 1100, 715], [750, 40, 1140, 715]])
RED, BLUE, GREEN, GREY = (40, 40, 200), (160, 70, 40), (50, 140, 60), (150, 150, 150)


@pytest.fixture(scope="module")
def backend():
    return OdlBackend(CPU)


def dressed(backend, top, bottom, ground, height=80, light=1.0):
    """The descriptor of a two-coloured figure that fills half the width of its box."""
    image = np.full((400, 400, 3), ground, float)
    half = height // 2
    image[200 - half : 200, 200 - half // 4 : 200 + half // 4] = top
    image[200 : 200 + half, 200 - half // 4 : 200 + half // 4] = bottom
    image = image * light + np.random.default_rng(height).normal(0, 3, image.shape)
    box = [200 - half / 2, 200 - half, 200 + half / 2, 200 + half]
    return backend.describe(image.clip(0, 255).astype(np.uint8), Detections([box]))[0]


def test_gives_a_unit_descriptor_for_each_box_whatever_else_is_in_the_batch(backend):
    assert isinstance(backend, Backend)
    both = backend.describe(portrait(), MEN)
    assert np.linalg.norm(both, axis=1) == pytest.approx(1, abs=1e-5)
    assert backend.describe(portrait(), MEN[1:])[0] == pytest.approx(both[1], abs=1e-3)
    assert backend.describe(portrait(), Detections()).shape == (0, both.shape[1])


def test_an_object_is_known_on_another_ground_at_another_size_and_in_other_light(backend):
    one = dressed(backend, RED, BLUE, GREY)
    again = dressed(backend, RED, BLUE, GREEN, height=200, light=0.85)
    upside_down, half_alike = dressed(backend, BLUE, RED, GREY), dressed(backend, GREEN, BLUE, GREY)
    assert one @ again > max(one @ upside_down, one @ half_alike) + 0.15


def test_a_mirrored_view_is_the_same_object(backend):
    mirrored = Detections([[1280 - x2, y1, 1280 - x1, y2] for x1, y1, x2, y2 in MEN.boxes])
    similarity = backend.describe(portrait(), MEN) @ (
        backend.describe(cv2.flip(portrait(), 1), mirrored).T
    )
    assert similarity.diagonal().min() > similarity[0, 1] + 0.2


def test_odd_boxes_give_finite_descriptors_and_a_flat_one_gives_none(backend):
    odd = Detections(
        [[-50, -50, 5, 5], [600, 300, 601, 301], [-2000, 0, 5000, 2], [0, 0, 1280, 720]]
    )
    assert np.isfinite(backend.describe(portrait(), odd)).all()
    assert not backend.describe(np.full((720, 1280, 3), 90, np.uint8), MEN).any()


def test_the_dictionary_is_learned_the_same_each_time_and_leaves_the_global_seed_alone(backend):
    odl._dictionary.cache_clear()
    before = torch.random.get_rng_state()
    assert np.array_equal(OdlBackend(CPU).state()["atoms"], backend.state()["atoms"])
    assert torch.equal(torch.random.get_rng_state(), before)


def test_a_restored_dictionary_is_used_by_that_backend_alone(backend):
    other = OdlBackend(CPU)
    assert isinstance(other, Learned)
    usual = backend.describe(portrait(), MEN)
    other.restore({"atoms": backend.state()["atoms"][::-1].copy()})
    restored = other.describe(portrait(), MEN).reshape(2, -1, odl.ATOMS)
    assert restored[..., ::-1].reshape(2, -1) == pytest.approx(usual, abs=1e-3)
    assert np.array_equal(OdlBackend(CPU).describe(portrait(), MEN), usual)
    with pytest.raises(InputError, match="another version"):
        other.restore({"atoms": np.zeros((3, 3), np.float32)})


def test_returning_pedestrians_are_nearest_to_themselves(backend, data):
    folder = data / "crowd" / "PETS09-S2L1"
    visits, people = (read_table(folder / "gt" / name) for name in ("gt.txt", "gt_people.txt"))
    sums = {}
    with open_source(folder / "video.mp4") as reader:
        for frame in (frame for frame in reader if frame.number % 10 == 0):
            here, who = visits[visits.frames == frame.number], people[people.frames == frame.number]
            for visit, box, descriptor in zip(
                here.ids,
                here.boxes,
                backend.describe(frame.image, Detections(here.boxes)),
                strict=True,
            ):
                key = (who.ids[(who.boxes == box).all(1)][0], visit)
                sums[key] = sums.get(key, 0) + descriptor
    person = np.array([key[0] for key in sums])
    means = np.stack([total / np.linalg.norm(total) for total in sums.values()])
    nearest = (means @ means.T - 2 * np.eye(len(means))).argmax(1)
    returns = (person[:, None] == person).sum(1) > 1
    assert returns.sum() == 16
    assert (person[nearest] == person)[returns].sum() >= 14


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(backend):
    there = OdlBackend(torch.device("cuda")).describe(portrait(), MEN)
    assert (there * backend.describe(portrait(), MEN)).sum(1) == pytest.approx(1, abs=1e-3)
