"""The numerics against independent answers."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import Lasso, Ridge

from mot_plugins.odl import dictionary, encoders, patches
from mot_plugins.odl.classifiers import lssvm
from mot_plugins.odl.pyramid import Pyramid


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def noise(*shape, seed=0):
    return torch.randn(shape, generator=seeded(seed), dtype=torch.float64)


def unit_atoms(size, length):
    return torch.nn.functional.normalize(noise(size, length, seed=9), dim=1)


def test_resampling_at_full_size_copies_pixels_and_repeats_the_edge():
    frame = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)
    inside, outside = patches.resample(frame, np.array([[3, 4, 13, 12], [-2, 0, 8, 8]]), (8, 10))
    assert (inside == frame[4:12, 3:13]).all()
    assert (outside == frame[:8, [0, 0, *range(8)]]).all()


@pytest.mark.parametrize("shrink", [2, 4])
def test_shrinking_averages_pixels(shrink):
    frame = np.random.default_rng(0).integers(0, 256, (16, 16), dtype=np.uint8)
    side = 16 // shrink
    small = patches.resample(frame, np.array([[0, 0, 16, 16]]), (side, side))[0, ..., 0]
    assert np.allclose(small, frame.reshape(side, shrink, side, shrink).mean((1, 3)), atol=1)


def test_patches_are_the_normalised_pixels():
    images = noise(2, 14, 12, 3).float() * 40
    found = patches.normalise(patches.extract(images, 6, 2), floor=10)
    assert found.shape == (2, 5, 4, 108)
    pixels = images[1, 4:10, 6:12].flatten().numpy()
    expected = (pixels - pixels.mean()) / np.sqrt(pixels.var() + 10)
    assert np.allclose(found[1, 2, 3], expected, atol=1e-5)


@pytest.mark.parametrize(("size", "penalty"), [(10, 0.2), (40, 1.0)])
def test_lasso_agrees_with_scikit_learn(size, penalty):
    atoms, x = unit_atoms(size, 25), noise(8, 25)
    reference = Lasso(penalty / 25, fit_intercept=False, tol=1e-12).fit(atoms.T, x.T)
    assert np.allclose(dictionary.lasso(x, atoms, penalty, steps=500), reference.coef_, atol=1e-4)
    assert np.allclose(dictionary.lasso(x, atoms, penalty), reference.coef_, atol=0.05)


def test_a_round_of_learning_is_algorithm_2():
    learner = dictionary.OnlineDictionary(unit_atoms(6, 10))
    d, a, b = learner.atoms.numpy().T.copy(), 0, 0
    for seed in range(3):
        x = noise(50, 10, seed=seed) * 2
        alpha = Lasso(dictionary.PENALTY / 10, fit_intercept=False, tol=1e-10).fit(d, x.T).coef_
        a, b = a + alpha.T @ alpha / 50, b + x.numpy().T @ alpha / 50
        for j in range(6):
            u = (b[:, j] - d @ a[:, j]) / a[j, j] + d[:, j]
            d[:, j] = u / max(np.linalg.norm(u), 1)
        learner.update(x)
    assert np.allclose(learner.atoms.T, d, atol=0.01)


def test_encoders_follow_table_4():
    atoms, x = unit_atoms(12, 9), noise(30, 9)
    responses, distances = (x @ atoms.T).numpy(), cdist(x, atoms)
    assigned = softmax(-10 * cdist(x / x.norm(dim=1, keepdim=True), atoms) ** 2, axis=1)
    near = distances <= np.sort(distances)[:, 9:10]
    sparse = Lasso(0.5 / 9, fit_intercept=False).fit(atoms.T, x.T).coef_
    for encoder, expected, tolerance in [
        (encoders.soft_threshold, responses - responses.max() / 4, 1e-9),
        (encoders.triangle, distances.mean(1, keepdims=True) - distances, 1e-9),
        (encoders.soft_assignment, assigned, 1e-9),
        (encoders.local_soft_assignment, assigned * near, 1e-14),
        (encoders.sparse_coding, sparse, 0.1),
    ]:
        assert np.allclose(encoder(x, atoms), np.maximum(expected, 0), atol=tolerance)


@pytest.mark.parametrize(
    ("box", "levels"), [((12, 12), (1, 2, 3)), ((7, 11), (1, 2, 3, 4)), ((6, 4), (4, 2))]
)
def test_shared_encoding_equals_encoding_each_box_alone(box, levels):
    images, atoms = noise(2, 36, 40, 3).float() * 50, unit_atoms(5, 48).float()

    def encode(pixels):
        normalised = patches.normalise(patches.extract(pixels, 4, 2), floor=10)
        return encoders.soft_threshold(normalised, atoms, 0.5)

    def cells(side, level):
        step = side // level
        return [slice(i * step, (i + 1) * step + side % level) for i in range(level)]

    pyramid = Pyramid(box, levels)
    maxima = pyramid.maxima(encode(images))
    weights = noise(2, pyramid.cells * 5).float()
    scores = pyramid.scores(maxima, weights)
    assert scores.shape == (2, 18 - box[0], 20 - box[1])
    for row, column in [(0, 0), (3, 5), (17 - box[0], 19 - box[1])]:
        crop = images[1, 2 * row :, 2 * column :][: 2 * box[0] + 2, : 2 * box[1] + 2]
        codes = encode(crop)
        naive = torch.cat(
            [
                codes[down, across].amax((0, 1))
                for level in levels
                for down in cells(box[0], level)
                for across in cells(box[1], level)
            ]
        )
        shared = pyramid.features(maxima, torch.tensor([row]), torch.tensor([column]))[1, 0]
        assert torch.allclose(shared, naive, atol=1e-4)
        assert torch.allclose(pyramid.pool(codes), naive)
        assert torch.allclose(scores[1, row, column], naive @ weights[1], atol=1e-3)


@pytest.mark.parametrize(("count", "length"), [(15, 40), (40, 15)])
def test_lssvm_agrees_with_scikit_learns_ridge(count, length):
    x, y = noise(3, count, length) + 1, (noise(3, count, seed=1) - 0.5).sign()
    importance = noise(3, count, seed=2).clamp(min=0)
    weights, bias = lssvm(x, y, 2.0, importance)
    for i in range(3):
        reference = Ridge(2.0).fit(x[i].numpy(), y[i].numpy(), importance[i].numpy())
        assert np.allclose(weights[i], reference.coef_)
        assert np.isclose(bias[i], reference.intercept_)


def test_lssvm_is_equation_7_with_the_bias_corrected():
    x, y = noise(30, 8).numpy(), np.repeat([1.0, -1.0], [10, 20])
    spread = np.cov(x.T, bias=True) + 3 / 30 * np.eye(8)
    w = 2 * 10 * 20 / 30**2 * np.linalg.solve(spread, x[:10].mean(0) - x[10:].mean(0))
    weights, bias = lssvm(torch.tensor(x), torch.tensor(y), 3.0)
    assert np.allclose(weights, w)
    assert np.isclose(bias, (10 - 20) / 30 - x.mean(0) @ w)
