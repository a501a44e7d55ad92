"""The ODL paper's experiments, rerun with `ObjectTracker("paper")`, beside its figures.

    python -m benchmarks.odl_paper

Each cell is overlap / centre error in pixels, with the published pair in brackets. Tables 1 and 2
use whole sequences. To stay within minutes, the rest use the first `--frames` of each, and all use
one seed, where the paper takes the median of five (`--seeds 5`).
"""

import argparse
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from sklearn.datasets import load_sample_images

from benchmarks.common import print_table
from benchmarks.single import Clip, follow, one_thread
from mot_plugins import ObjectTracker
from mot_plugins.odl import encoders, learners
from mot_plugins.odl.struck import Struck

Pair = tuple[float, float]

# Overlap and centre error as published. Coupon is the paper's "dollar", and Coke its "coke11".
TABLES_1_2 = {
    "Bird2": [(0.78, 7.6), (0.78, 7.7)],
    "Bolt": [(0.71, 6.9), (0.73, 6.6)],
    "Coke": [(0.55, 8.1), (0.59, 7.4)],
    "Coupon": [(0.82, 7.5), (0.82, 6.6)],
    "David": [(0.85, 5.7), (0.86, 5.2)],
    "Deer": [(0.73, 8.2), (0.75, 7.9)],
    "FaceOcc1": [(0.80, 12.0), (0.80, 11.6)],
    "FaceOcc2": [(0.81, 9.1), (0.82, 8.7)],
    "Girl": [(0.79, 12.1), (0.81, 10.4)],
    "Sylvester": [(0.75, 6.7), (0.73, 7.1)],
    "Tiger1": [(0.74, 5.4), (0.73, 5.7)],
    "Tiger2": [(0.74, 6.4), (0.73, 6.2)],
    "Woman": [(0.71, 5.4), (0.72, 5.2)],
}
SECTION_4_3 = {"MotorRolling": [(0.11, 160.3), (0.49, 24.9)]}
# The paper misprints ODL's overlap on FaceOcc2 as 8.7; its Table 1 has the value.
TABLE_3 = {
    "Bird2": [(0.72, 10.8), (0.78, 7.6), (0.74, 9.5), (0.73, 10.0), (0.71, 11.4)],
    "Coupon": [(0.78, 9.2), (0.82, 7.5), (0.79, 9.3), (0.83, 6.7), (0.67, 14.6)],
    "David": [(0.83, 6.6), (0.85, 5.7), (0.85, 5.6), (0.86, 5.3), (0.79, 8.0)],
    "FaceOcc2": [(0.82, 8.7), (0.81, 9.1), (0.80, 10.3), (0.79, 10.9), (0.81, 9.0)],
    "Tiger2": [(0.72, 6.2), (0.74, 6.4), (0.72, 6.5), (0.71, 6.3), (0.65, 11.9)],
}
TABLE_5 = {
    "Bird2": [(0.78, 7.6), (0.74, 9.3), (0.77, 8.1), (0.75, 8.8), (0.75, 9.8)],
    "Coupon": [(0.82, 7.5), (0.81, 8.6), (0.83, 6.4), (0.82, 7.0), (0.81, 7.2)],
    "David": [(0.85, 5.7), (0.85, 5.9), (0.83, 6.6), (0.85, 5.9), (0.86, 5.3)],
    "FaceOcc2": [(0.81, 9.1), (0.81, 9.2), (0.75, 12.2), (0.79, 10.2), (0.82, 8.4)],
    "Tiger2": [(0.74, 6.4), (0.70, 5.7), (0.73, 6.4), (0.76, 5.3), (0.75, 5.9)],
}
TABLE_6 = {
    "Coke": [(0.75, 4.3)],
    "David": [(0.82, 7.1)],
    "FaceOcc1": [(0.81, 11.4)],
    "FaceOcc2": [(0.79, 6.9)],
    "Girl": [(0.78, 12.2)],
    "Sylvester": [(0.77, 7.0)],
    "Tiger1": [(0.76, 4.9)],
    "Tiger2": [(0.71, 6.4)],
}
FIGURE_3: dict[str, list[Pair]] = {name: [] for name in TABLE_3}  # published only as a plot

PUBLISHED_SETTINGS = ["ODL", "ST", "100 atoms", "3-level", "fixed dictionary"]
VARIANTS: dict[str, dict[str, Any]] = {
    "fixed dictionary": {},
    "updated dictionary": {"update_dictionary": True},
    "general images": {"images": [rgb[..., ::-1] for rgb in load_sample_images().images]},
    "K-means": {"dictionary": learners.kmeans},
    "K-SVD": {"dictionary": learners.ksvd},
    "random patches": {"dictionary": learners.random_patches},
    "TK": {"encoder": encoders.triangle},
    "SA": {"encoder": encoders.soft_assignment},
    "LSA": {"encoder": encoders.local_soft_assignment},
    "SC": {"encoder": encoders.sparse_coding},
    "Struck": {"classifier": Struck},
    **{f"{atoms} atoms": {"atoms": atoms} for atoms in (64, 144, 196)},
    **{f"{levels}-level": {"levels": levels} for levels in (1, 2, 4)},
}

load = lru_cache(maxsize=1)(Clip.load)


@cache
def measure(name: str, variant: str, frames: int | None, seeds: int) -> Pair:
    clip = load(name) if frames is None else load(name).first(frames)
    parts: dict[str, Any] = {"update_dictionary": False} | VARIANTS[variant]
    runs = [follow(ObjectTracker("paper", seed=seed, **parts), clip) for seed in range(seeds)]
    overlap, error = np.median([(run.scores["vor"], run.scores["cle"]) for run in runs], axis=0)
    return overlap, error


def table(
    title: str,
    columns: list[str],
    published: Mapping[str, list[Pair]],
    frames: int | None,
    seeds: int,
) -> None:
    variants = ["fixed dictionary" if name in PUBLISHED_SETTINGS else name for name in columns]
    # Each sequence: ours, then theirs if there are any, by columns.
    results = {
        name: np.array(
            [[measure(name, variant, frames, seeds) for variant in variants]]
            + ([theirs] if theirs else [])
        )
        for name, theirs in published.items()
    }
    if len(results) > 1:
        results["mean"] = np.mean(list(results.values()), axis=0)
    rows = [
        {"sequence": name} | {column: cell(pairs[:, i]) for i, column in enumerate(columns)}
        for name, pairs in results.items()
    ]
    print_table(title, rows)


def cell(pairs: np.ndarray) -> str:
    ours, *theirs = (f"{overlap:.2f} / {error:.1f}" for overlap, error in pairs)
    return f"{ours} ({theirs[0]})" if theirs else ours


def main() -> None:
    parser = argparse.ArgumentParser(description="The ODL paper's experiments")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    one_thread()
    updates = ["fixed dictionary", "updated dictionary"]
    table("Tables 1 and 2", updates, TABLES_1_2, None, args.seeds)
    table("Section 4.3", updates, SECTION_4_3, None, args.seeds)
    for title, columns, published in [
        ("Table 3", ["general images", "ODL", "K-means", "K-SVD", "random patches"], TABLE_3),
        ("Table 5", ["ST", "TK", "SA", "LSA", "SC"], TABLE_5),
        ("Table 6", ["Struck"], TABLE_6),
        ("Figure 3, top", [f"{atoms} atoms" for atoms in (64, 100, 144, 196)], FIGURE_3),
        ("Figure 3, bottom", [f"{levels}-level" for levels in (1, 2, 3, 4)], FIGURE_3),
    ]:
        table(title, columns, published, args.frames, args.seeds)


if __name__ == "__main__":
    main()
