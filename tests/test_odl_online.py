"""The classifiers that learn frame by frame, against answers worked out all at once."""

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

from mot_plugins.odl.online import ReservoirSVM, RunningSVM
from mot_plugins.odl.pyramid import Pyramid
from mot_plugins.odl.region import Region
from mot_plugins.odl.struck import BUDGET, Struck
from mot_plugins.odl.template import Template

STILL = np.zeros(2)


class Recorded(Region):
    """Remembers which candidates a classifier asked for."""

    def features(self, chosen):
        self.chosen, self.given = chosen, super().features(chosen)
        return self.given


def region(seed, atoms=4):
    codes = torch.rand((18, 18, atoms), generator=torch.Generator().manual_seed(seed)) ** 8
    return Recorded(codes, Pyramid((6, 6)), np.array([6, 6]))


def teach(classifier, regions):
    for i, seen in enumerate(regions):
        classifier.learn(seen, STILL, seen.scores(classifier.weights).numpy() if i else None)
        yield classifier.weights


def test_the_reservoir_is_the_first_10_and_latest_20_frames_solved_every_fourth():
    classifier, regions = ReservoirSVM(np.random.default_rng(0)), [region(i) for i in range(40)]
    weights = list(teach(classifier, regions))
    solved = [i + 1 for i in range(1, 40) if not torch.equal(weights[i], weights[i - 1])]
    assert solved == [2, *range(4, 41, 4)]
    kept = regions[:10] + regions[20:]
    features = torch.cat([seen.given for seen in kept]).numpy()
    labels = np.concatenate(
        [np.where(seen.overlaps(STILL)[seen.chosen] == 1, 1, -1) for seen in kept]
    )
    reference = Ridge(ReservoirSVM.GAMMA).fit(features, labels)
    scores = features @ classifier.weights.numpy() + float(classifier.bias)
    assert np.allclose(2 * scores - 1, reference.predict(features), atol=1e-3)


def test_the_running_sums_equal_a_ridge_regression_on_all_the_boxes():
    classifier, regions = RunningSVM(np.random.default_rng(0)), [region(i) for i in range(8)]
    list(teach(classifier, regions))
    features = torch.cat([seen.given for seen in regions]).numpy()
    distances = np.concatenate([np.hypot(*seen.offsets(STILL))[seen.chosen] for seen in regions])
    importance = []
    for seen in regions:
        negatives = len(seen.chosen) - RunningSVM.NEAREST - RunningSVM.NEAR
        each = np.where(np.arange(len(seen.chosen)) < RunningSVM.NEAREST, negatives / 10, 1)
        importance += list(each / each.sum() / len(regions))
    labels = np.exp(-0.5 * (distances / RunningSVM.SPREAD) ** 2)
    reference = Ridge(RunningSVM.GAMMA).fit(features, labels, np.array(importance))
    scores = features @ classifier.weights.numpy() + float(classifier.bias)
    assert np.allclose(scores, reference.predict(features), atol=0.01)


def test_struck_reaches_the_optimum_of_a_general_solver():
    classifier, seen = Struck(np.random.default_rng(0)), region(0)
    for _ in range(10):
        classifier.learn(seen, STILL, None)
    gaps = (seen.given[0] - seen.given).double().numpy()
    losses = 1 - seen.overlaps(STILL)[seen.chosen]
    margins = {"type": "ineq", "fun": lambda w: gaps @ w - losses, "jac": lambda w: gaps}
    best = minimize(lambda w: w @ w / 2, gaps[0], jac=lambda w: w, constraints=margins)
    assert best.success
    assert np.linalg.norm(classifier.weights.numpy() - best.x) < 0.05 * np.linalg.norm(best.x)


def test_struck_keeps_its_budget_and_the_dual_constraints():
    classifier = Struck(np.random.default_rng(0))
    list(teach(classifier, [region(i, atoms=16) for i in range(40)]))
    patterns = classifier._patterns
    assert BUDGET - 2 <= sum(np.count_nonzero(p.betas) for p in patterns) <= BUDGET
    assert all(abs(p.betas.sum()) < 1e-6 and (p.betas[1:] <= 0).all() for p in patterns)
    assert np.allclose(sum(p.betas @ p.features for p in patterns), classifier.weights, atol=1e-4)


def test_the_template_finds_a_shift():
    seen = region(0, atoms=16)
    moved = Region(seen.codes.roll((2, -3), (0, 1)), seen.pyramid, seen.margin)
    shift, _ = moved.peak(Template(seen).scores(moved).numpy())
    assert np.allclose(shift, (2, -3), atol=0.1)


def test_a_peak_lies_between_patches():
    seen = region(0)
    scores = -np.square(seen.shifts - np.array([1.3, -2.4])[:, None, None]).sum(0)
    assert np.allclose(seen.peak(scores)[0], (1.3, -2.4))
