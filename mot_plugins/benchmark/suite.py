"""Finding a folder's videos, and the ground truth that belongs to each."""

import re
from dataclasses import dataclass
from pathlib import Path

from mot_plugins.core.errors import InputError
from mot_plugins.video.reader import VIDEO_SUFFIXES

# The paper's name for each Music video, under what its files are called.
_TITLES = "Apink BrunoMars Darling GirlsAloud HelloBubble PussycatDolls Tara Westlife"
_MUSIC = {name.lower(): name for name in _TITLES.split()} | {"stickwitu": "PussycatDolls"}
_EPISODE = re.compile(r"(?:bbt|bigbangtheory)(?:s?0?1[ex]0(\d)|(?:01)?0(\d)$)")


@dataclass(frozen=True)
class Sequence:
    name: str  # the paper's, where it has one
    video: Path  # a file, or a folder of images
    truth: Path


def find_sequences(
    folder: Path, truth_folder: Path | None = None
) -> tuple[list[Sequence], list[Path]]:
    """The videos that have ground truth, in order of name, and those that have none."""
    for given in (folder, truth_folder or folder):
        if not given.is_dir():
            raise InputError(f"{given} is not a folder")
    files = _visible(truth_folder or folder)
    truths: dict[str, Path] = {}
    # The paper's BBT table is set beside Zhang et al.'s, so their XML comes before the .mat.
    for suffix in (".xml", ".facetracks.mat", "_gt.txt"):
        for file in files:
            if file.name.lower().endswith(suffix):
                truths.setdefault(_name(file.name[: -len(suffix)]).lower(), file)

    found: dict[str, Sequence] = {}
    unpaired = []
    videos = [path for path in _visible(folder) if _is_video(path)]
    for video in videos:
        name, truth = _name(video.stem), video.parent / "gt" / "gt.txt"
        truth = truth if truth.is_file() else video.with_name("gt.txt")
        siblings = [other for other in videos if other.parent == video.parent]
        if name.lower() in truths:
            truth = truths[name.lower()]
        elif truth.is_file() and video == min(siblings, key=lambda path: not path.is_dir()):
            name = video.parent.resolve().name  # MOTChallenge's layout
            if len(siblings) > 1 and not video.is_dir():
                raise InputError(f"{truth} could belong to any video in {video.parent}: keep one")
        else:
            unpaired.append(video)
            continue
        if name in found:
            raise InputError(f"{found[name].video} and {video} are both {name}: keep one")
        found[name] = Sequence(name, video, truth)
    return [found[name] for name in sorted(found)], unpaired


def _visible(folder: Path) -> list[Path]:
    paths = folder.rglob("*")
    return sorted(p for p in paths if not any(n[0] == "." for n in p.relative_to(folder).parts))


def _is_video(path: Path) -> bool:
    return path.name == "img1" if path.is_dir() else path.suffix.lower() in VIDEO_SUFFIXES


def _name(stem: str) -> str:
    stem = re.sub(r"(?i)(_5thframe)?_gt$", "", stem)
    plain = re.sub(r"[\W_]", "", stem.lower())
    if episode := _EPISODE.search(plain):
        return f"bbt_s01e0{episode[1] or episode[2]}"
    return _MUSIC.get(plain, stem)
