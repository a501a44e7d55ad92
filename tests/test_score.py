"""Seeded properties of the identity score."""

import numpy as np
import pytest

from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.score import odds, regrouped, rows_of
from mot_plugins.identity.search import weigh
from mot_plugins.identity.tracklet import looks_of, pool
from mot_plugins.reid.describer import Cue, Embedding

pytestmark = pytest.mark.parametrize("seed", range(5))
CUES = [
    Cue("face", "face"),
    Cue("torso", "torso"),
    Cue("body", "body"),
    Cue("own", None, 1.3, 0.06),
]
AXES = np.eye(64, dtype=np.float32)


def scores(looks, labels=None, pairs=5):
    gallery, labels = Gallery(), np.arange(len(looks)) if labels is None else labels
    for cue in CUES:
        gallery.add_cue(cue)
    groups, count = regrouped(rows_of(looks), labels), labels.max() + 1
    return odds(weigh(gallery, groups, count, np.ones(count, bool), pairs, 1), gallery.parameters)


def between(quality=1, pairs=5, **similarities):
    """The score of two samples with these similarities."""
    one = {cue: Embedding(AXES[0], quality) for cue in similarities}
    other = {
        cue: Embedding(x * AXES[0] + (1 - x * x) ** 0.5 * AXES[1], quality)
        for cue, x in similarities.items()
    }
    return scores([looks_of(one), looks_of(other)], pairs=pairs)[0, 1]


def random_looks(random):
    vectors = random.normal(0.2, 1, (len(CUES), 64)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    kept = (each for each in zip(CUES, vectors, strict=True) if random.random() < 0.7)
    return looks_of({cue.name: Embedding(x, random.uniform(0.1, 1)) for cue, x in kept})


def test_it_is_symmetric_and_blind_to_the_order_of_rows(seed):
    random = np.random.default_rng(seed)
    looks = [pool(random_looks(random) for _ in range(2)) for _ in range(20)]
    labels, order = np.arange(20) % 6, random.permutation(20)
    found = scores(looks, labels)
    assert np.isfinite(found).all() and found == pytest.approx(found.T, abs=1e-3)
    assert scores([looks[n] for n in order], labels[order]) == pytest.approx(found, abs=1e-3)


@pytest.mark.parametrize("cue", [each.name for each in CUES])
def test_it_rises_with_similarity_and_falls_to_nothing_with_quality(seed, cue):
    low, high = np.sort(np.random.default_rng(seed).uniform(0.3, 0.99, 2))
    assert between(**{cue: low}) < between(**{cue: high})
    assert abs(between(0.01, **{cue: high})) < 0.05


def test_unlike_clothes_never_outweigh_a_clear_face(seed):
    face, torso, body = np.random.default_rng(seed).uniform([0.6, 0, 0], [0.9, 0.5, 0.5])
    assert between(face=face, torso=torso, body=body) > Gallery().parameters.learn


def test_like_clothes_count_for_less_until_some_are_known_to_differ(seed):
    body = np.random.default_rng(seed).uniform(0.8, 0.88)
    assert between(pairs=0, body=body) < Gallery().parameters.show < between(body=body)
