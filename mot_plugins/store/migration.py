"""Memory files of released formats, as the present format would have stored them."""

from typing import Any

import numpy as np

from mot_plugins.renn.memory import PINNED, ROW

Arrays = dict[str, np.ndarray]


def from_version_1(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """It had one backend, and a row for each of a track's good samples."""
    old = arrays.pop("rows")
    rows = np.zeros(len(old), ROW)
    for column in ("owner", "origin", "source", "used", "eligibility"):
        rows[column] = old[column]
    _, track, sizes = np.unique(old["source"], return_inverse=True, return_counts=True)
    rows["weight"] = np.where(old["source"] == PINNED, 1, sizes[track] ** -0.5)
    rows["length"] = 1
    cue = {key: header[key] for key in ("reid", "clock", "repeats", "others")}
    name = header["fingerprint"] or ""
    faces = name == "sface" or name.startswith("insightface ")
    cue |= {
        "name": name,
        "role": "face" if name == "sface" else None,
        "prior": (1.3, 0.06) if faces else (None, None),  # as those stated; any is set again on use
        "impostors": [each[2:] for each in header["strangers"]],
    }
    identities = [each | {"class_name": None, "parted": []} for each in header["identities"]]
    arrays |= {"embeddings": arrays.pop("descriptors"), "rows": rows}
    header = header | {"cues": [cue] if name else [], "identities": identities}
    return header, {f"0.{key}": each for key, each in arrays.items()}
