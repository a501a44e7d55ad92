"""Fits the identity score: the shipped parameters, and a set with each place left out.

The likelihoods are a logistic regression on pairs of groups of tracklets. Each threshold is then
the one of a few that gives the other places the best ids, with the rest at their middle values.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from joblib import delayed
from scipy.optimize import least_squares

from benchmarks import tapes
from benchmarks.groupings import ROLES, examples, impostor_score, similarities
from mot_plugins.evaluation.metrics import Scores
from mot_plugins.identity import score
from mot_plugins.identity.score import Comparison, Evidence, Parameters, odds

LEFT_OUT = Path(__file__).with_name("left-out.json")
WORLD = ("world-9", "face")  # a large cast; the open worlds that are scored have other seeds
PRICE = 2  # points of IDF1 that a point of purity is worth
# For each threshold: the ids that it is judged on, and its values. With no evidence the score is
# under 0, so a match needs more.
THRESHOLDS = {
    "familiar": ("live", (0.5, 0.7, 0.9)),
    "familiar_finishing": ("finished", (0.15, 0.35, 0.6)),
    "show": ("live", (0.3, 0.5, 0.8)),
    "learn": ("live", (0.15, 0.4, 1)),
    "merge": ("live", (0.5, 1, 2)),
    "regroup": ("finished", (0.3, 0.6, 1)),
    "split": ("finished", (-2, -3, -4.5)),
    "split_broken": ("finished", (-0.3, -0.7, -1.5)),
    "switch": ("finished", (3, 5, 8)),
}
UNAIDED = (0, 0.75, 1.5, 2.25)  # chosen last, on faces with their clothes taken out
# Each role's weights, `changed`, `alike`, and two terms for how common matches are in a cast of a
# size. A ridge holds them near this.
START = np.array([0, 5, 5, -5] * len(ROLES) + [-4, -4, 0, -1], float)

Key = tuple[str, str]  # a video, and its kind of box


def likelihoods(keys: Sequence[Key]) -> Parameters:
    """The score's own parameters. The thresholds have their middle values."""
    measured = [each for key in keys for each in similarities(*key)]
    typical = (np.median([x for role, x, _ in measured if role == own]) for own in ROLES)
    impostor = tuple(round(float(each) * 20) / 20 for each in typical)
    uniform = max(beside for role, _, beside in measured if role != "face")
    middles = {name: values[1] for name, (_, values) in THRESHOLDS.items()}

    def parameters(values: np.ndarray) -> Parameters:
        *weights, (changed, alike, *_) = values.reshape(-1, 4).tolist()
        by_role = (dict(zip(ROLES, each, strict=True)) for each in (weights, impostor))
        clothes = round(float(uniform), 2), changed, alike
        return Parameters(*by_role, *clothes, unaided=0, certain=np.inf, **middles)

    rows = np.concatenate([examples(*key, impostor) for key in keys]).T.copy()
    *compared, (pairs, people, same, weights) = rows.reshape(-1, 4, rows.shape[1])
    by_role = {role: Comparison(*each) for role, each in zip(ROLES, compared, strict=True)}
    evidence = Evidence(by_role, np.zeros(len(same)), pairs, 0)

    def residuals(values: np.ndarray) -> np.ndarray:
        # A tracker never knows the true size of the cast, so these two terms are not kept.
        guessed = (
            odds(evidence, parameters(values)) + values[-2] + values[-1] * np.log1p(people / 10)
        )
        loss = np.logaddexp(0, np.where(same, -guessed, guessed))
        return np.append(np.sqrt(2 * weights * loss), values - START)

    fitted = parameters(least_squares(residuals, START, ftol=1e-5).x.round(2))
    return replace(fitted, certain=round(max(impostor_score(*key, fitted) for key in keys), 1))


def worth(scores: Scores) -> float:
    """A long video counts for more than a short one, but not in proportion."""
    return (scores["idf1"] + PRICE * 100 * scores["purity"]) * min(scores["boxes"], 10_000) ** 0.5


def trials(key: Key, parameters: Parameters) -> dict[str, list[float]]:
    """For each threshold, what each of its values is worth on one video."""
    tape = tapes.tape(*key)
    middle = {ids: tape.replay(parameters, [ids])[ids] for ids in ("live", "finished")}

    def result(name: str, value: float, ids: str) -> Scores:
        if value == getattr(parameters, name):
            return middle[ids]
        return tape.replay(replace(parameters, **{name: value}), [ids])[ids]

    return {
        name: [worth(result(name, value, ids)) for value in values]
        for name, (ids, values) in THRESHOLDS.items()
    }


def unaided_trials(key: Key, parameters: Parameters) -> list[float]:
    tape = tapes.tape(*key).keeping(["face"])
    runs = (tape.replay(replace(parameters, unaided=x), ["live", "finished"]) for x in UNAIDED)
    return [sum(map(worth, run.values())) for run in runs]


def choose_unaided(sets: dict[str | None, dict]) -> None:
    keys = [WORLD, *(key for key in tapes.REAL if key[1] == "face")]
    own = {key: Parameters(**sets.get(tapes.place(key[0]), sets[None])) for key in keys}
    tried = tapes.workers()(delayed(unaided_trials)(*each) for each in own.items())
    for fold, values in sets.items():
        others = [x for key, x in zip(keys, tried, strict=True) if tapes.place(key[0]) != fold]
        values["unaided"] = UNAIDED[np.sum(others, axis=0).argmax()]
        values["certain"] += values["unaided"]


def left_out(place: str) -> Parameters:
    """The parameters that never saw this place. Those that ship saw no synthetic video but one."""
    sets = json.loads(LEFT_OUT.read_bytes())
    return Parameters(**sets[place]) if place in sets else score.fitted()


def main() -> None:
    keys = [WORLD, *tapes.REAL]
    places = {key: tapes.place(key[0]) for key in keys}
    folds = [None, *sorted({places[key] for key in tapes.REAL})]
    with tapes.workers() as parallel:
        parallel(delayed(tapes.record)(*key) for key in keys)
        found = parallel(delayed(likelihoods)([k for k in keys if places[k] != x]) for x in folds)
        fits = dict(zip(folds, found, strict=True))
        tried = parallel(delayed(trials)(key, fits.get(places[key], fits[None])) for key in keys)
    sets = {}
    for fold, parameters in fits.items():
        others = [each for key, each in zip(keys, tried, strict=True) if places[key] != fold]
        sets[fold] = asdict(parameters) | {
            name: values[np.sum([each[name] for each in others], axis=0).argmax()]
            for name, (_, values) in THRESHOLDS.items()
        }
    choose_unaided(sets)
    _write(score.PARAMETERS, sets.pop(None))
    _write(LEFT_OUT, sets)


def _write(path: Path, content: dict) -> None:
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
