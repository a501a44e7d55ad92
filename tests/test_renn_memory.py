"""Seeded properties of the matching, the memory, the calibration and the paper's rules."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from mot_plugins.identity.calibration import Calibration
from mot_plugins.identity.gallery import Gallery
from mot_plugins.reid.describer import Cue
from mot_plugins.renn.matching import reverse_nearest
from mot_plugins.renn.memory import LAST, MIN_ELIGIBILITY, PINNED, Memory
from mot_plugins.renn.paper import PaperMemory

SEEDS = range(5)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def near(random, centres, noise=0.05):
    return unit(centres + random.normal(0, noise, centres.shape))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("count", [1, 2, 7])
def test_matching_equals_a_brute_force_search(seed, count):
    random = np.random.default_rng(seed)
    stored, queries = unit(random.normal(size=(400, 4))), unit(random.normal(size=(count, 4)))
    found = reverse_nearest(torch.from_numpy(stored), torch.from_numpy(queries), 0.625, 1.2)
    distances = np.column_stack([cdist(stored, queries), np.full(400, 1.2)])
    first, second = distances[:, :-1].min(axis=1), np.sort(distances, axis=1)[:, 1]
    second = np.minimum(second, 1.2)
    rows = np.flatnonzero(first / second < 0.625)
    assert 0 < len(rows) < 400
    assert found.rows.tolist() == rows.tolist()
    assert found.queries.tolist() == distances.argmin(axis=1)[rows].tolist()
    assert found.ratios == pytest.approx((first / second)[rows], abs=1e-3)


def test_a_match_renews_the_age_and_lowers_eligibility_by_the_papers_rule():
    memory, axes = Memory(None), np.eye(3, dtype=np.float32)
    memory.add(axes[:2], owner=1)
    query = unit(np.array([[1, 0, 0.3]]))
    memory.reinforce(memory.match(query, 0.625, 1.4), 0.625, alpha=0.5)
    ratio = np.linalg.norm(query - axes[0]) / 1.4
    assert memory.rows["eligibility"] == pytest.approx([(ratio / 0.625) ** 0.5, 1], abs=1e-4)
    assert memory.ages.tolist() == [0, 1]


def test_redundant_descriptors_decay_away_but_not_rare_or_last_ones():
    random, memory, axes = np.random.default_rng(0), Memory(None), np.eye(8, dtype=np.float32)
    memory.add(axes[1:2], owner=1)
    memory.add(near(random, axes[[0] * 40]), owner=1)
    memory.add(near(random, axes[[0] * 2]), owner=2)
    for _ in range(100):
        memory.reinforce(memory.match(near(random, axes[:1]), 0.625, 1.4), 0.625, alpha=0.1)
    assert memory.counts == {1: LAST, 2: 2}
    assert memory.vectors[:, 1].max() == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_eviction_is_by_age_and_takes_nobodys_last_while_another_has_plenty(seed):
    random, memory = np.random.default_rng(seed), Memory(40)
    for step in range(400):
        memory.clock += 1
        owner = int(random.integers(1, 3 if step % 3 else 2 + step // 10))
        # The vector repeats the record, to show that the two move together.
        memory.add(np.array([[owner, memory.clock]], np.float32), owner)
        before, rows = Counter(memory.counts), memory.rows.copy()
        memory.trim(protected=[3])
        assert len(memory) <= 40
        assert memory.counts == Counter(memory.rows["owner"].tolist())
        assert memory.vectors.tolist() == [[row["owner"], row["used"]] for row in memory.rows]
        assert memory.counts[3] >= min(before[3], LAST)
        for loser in before - memory.counts:
            assert before[loser] > LAST or max(before.values()) <= LAST
            [gone] = set(rows["used"]) - set(memory.rows["used"])
            assert gone == rows["used"][rows["owner"] == loser].min()


def test_enrolled_descriptors_outlast_decay_and_eviction():
    memory, vector = Memory(10), np.eye(2, dtype=np.float32)[:1]
    memory.add(vector.repeat(8, axis=0), owner=1, source=PINNED)
    for owner in range(2, 30):
        memory.reinforce(memory.match(vector, 0.6, 1.4), 0.6, alpha=1)
        memory.add(vector, owner)
        memory.trim()
    assert memory.counts[1] == 8


@pytest.mark.parametrize("seed", SEEDS)
def test_any_merges_splits_and_removals_keep_the_gallery_consistent(seed):
    random, gallery = np.random.default_rng(seed), Gallery()
    memory = gallery.add_cue(Cue("given"))
    for _ in range(200):
        id = gallery.issue(0)
        memory.add(np.array([[id, 0]], np.float32), id)
        first, second = random.choice(list(gallery.identities), 2).tolist()
        joined = list(gallery.identities[first].joined)
        match random.integers(5):
            case 0:
                gallery.note_together({first, second})
            case 1 | 2 if first != second:
                assert gallery.merge(first, second) == min(first, second)
            case 3 if joined:
                younger = int(random.choice(joined))
                gallery.split(younger)
                assert not gallery.can_merge(first, younger)
            case 4:
                gallery.forget(first)
        stored_as = memory.vectors[:, 0].int().tolist()
        assert memory.rows["owner"].tolist() == [gallery.resolve(id) for id in stored_as]
        assert memory.counts.keys() == gallery.identities.keys()
        for id, identity in gallery.identities.items():
            assert all(id in gallery.identities[other].apart for other in identity.apart)


@pytest.mark.parametrize(("scale", "spread"), [(1.3, 0.04), (0.2, 0.1), (0.02, 0.12)])
@pytest.mark.parametrize("prior", [None, 1.3])
def test_calibration_finds_any_backends_scale(scale, spread, prior):
    random, calibration = np.random.default_rng(0), Calibration()
    calibration.prior = prior
    distances = scale * np.exp(random.normal(0, spread, 500))
    distances[::50] = scale / 20  # mirrors
    for n, distance in enumerate(distances):
        calibration.add_impostors(n, n + 1, distance)
    centre, deviation = calibration.scale()
    assert np.exp(centre) == pytest.approx(scale, rel=0.05)
    assert deviation == pytest.approx(spread, rel=0.2)


@pytest.mark.parametrize("spread", [None, 0.06])
@pytest.mark.parametrize("pairs", [0, 1, 2, 20])
def test_no_one_pair_moves_a_calibration(pairs, spread):
    calibration = Calibration(1.3, spread)
    for n, distance in enumerate(np.random.default_rng(0).normal(1.3, 0.03, pairs)):
        calibration.add_impostors(n, n + 1, distance)
    centre, deviation = calibration.scale()
    calibration.add_impostors(100, 101, 0.05)
    assert calibration.scale()[0] == pytest.approx(centre, abs=0.03)
    assert calibration.scale()[1] < 1.3 * deviation


def test_a_backend_of_few_dimensions_seldom_takes_a_stranger_for_a_match():
    random, calibration = np.random.default_rng(0), Calibration()
    distances = np.linalg.norm(random.normal(0, 0.1, (10_000, 2)), axis=1)
    for n, distance in enumerate(distances[:200]):
        calibration.add_impostors(n, n + 1, distance)
    centre, deviation = calibration.scale()
    assert np.mean(np.log(distances) < centre - 3 * deviation) < 0.002


@pytest.mark.parametrize("gap", [8, 4, 2], ids=["apart", "touching", "overlapping"])
def test_the_papers_stability_experiment(gap):
    """Its Figure 6: a narrow identity is learned beside a wide one that comes ever nearer."""
    random, paper = np.random.default_rng(0), PaperMemory(10_000, 0.625, None)
    sizes = []
    for _ in range(1000):
        # One dimension, as small angles on the unit circle.
        angles = 0.05 * np.array([random.normal(0, 0.5), random.normal(gap, 1)])
        paper.observe(np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32))
        sizes.append(len(paper.memory))
    places = np.arcsin(paper.memory.vectors[:, 1].numpy()) / 0.05
    owners = paper.memory.rows["owner"]
    main = Counter(owners[np.abs(places) < 0.5].tolist()).most_common(1)[0][0]
    learned = places[owners == main]
    assert abs(np.median(learned)) < 0.35
    assert np.mean(np.abs(learned) < 1.5) > 0.9
    assert max(sizes[750:]) < 1.25 * max(sizes[250:500]) < 1000
    assert paper.memory.rows["eligibility"].min() >= MIN_ELIGIBILITY


class TestThePapersConstraints:
    faces = np.eye(4, dtype=np.float32)

    def run(self, *frames):
        self.paper = PaperMemory(100, 0.625, 1.3)
        return [self.paper.observe(self.faces[frame]).tolist() for frame in frames]

    def test_an_id_needs_two_consecutive_frames(self):
        assert self.run([0], [], [0], [0], [0]) == [[0], [], [0], [1], [1]]

    def test_a_new_id_that_does_not_match_in_three_frames_is_discarded(self):
        assert self.run([0], [0], [], [], [0])[-1] == [1]
        assert self.run([0], [0], [], [], [], [0], [0])[-2:] == [[0], [2]]

    def test_novelty_needs_a_known_face_beside_it(self):
        assert self.run([0], [0], [0], [1], [1], [1])[-1] == [0]
        assert self.run([0], [0], [0], [0, 1], [0, 1])[-1] == [1, 2]

    def test_a_cast_that_a_cut_replaces_is_admitted_in_the_end(self):
        assert self.run([0], [0], [0], *[[1]] * 30)[-1] == [2]

    def test_an_id_that_two_faces_claim_goes_to_neither(self):
        self.run()
        self.paper.memory.add(self.faces[:2], owner=9)
        assert self.paper.observe(self.faces[:2]).tolist() == [0, 0]

    def test_the_identity_with_most_matches_takes_them_all(self):
        self.run()
        self.paper.memory.add(self.faces[[0]], owner=8)
        self.paper.memory.add(self.faces[[0, 0]], owner=9)
        assert self.paper.observe(self.faces[:2]).tolist() == [9, 0]
        assert set(self.paper.memory.counts) == {9}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_matches_as_the_cpu_does():
    random = np.random.default_rng(0)
    stored = unit(random.normal(size=(1000, 32)))
    queries, found = near(random, stored[:5]), []
    for device in ("cpu", "cuda"):
        memory = Memory(None)
        memory.move_to(torch.device(device))
        memory.add(stored, owner=1)
        found.append(memory.match(queries, 0.625, 1.4).rows.tolist())
    assert found[0] == found[1] == [0, 1, 2, 3, 4]
