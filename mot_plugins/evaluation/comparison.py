"""A file of tracks against a file of ground truth."""

from dataclasses import dataclass
from pathlib import Path

from mot_plugins.core.errors import InputError
from mot_plugins.core.table import Table
from mot_plugins.evaluation.alignment import Size, check_numbering, place
from mot_plugins.evaluation.hota import hota
from mot_plugins.evaluation.matching import Matching, match
from mot_plugins.evaluation.metrics import Scores, score_single, summarise
from mot_plugins.evaluation.readers import read

# Each score's label and format, in the order shown.
LABELS = {
    "idf1": ("IDF1", ".1f"),
    "mota": ("MOTA", ".1f"),
    "motp": ("MOTP", ".1f"),
    "hota": ("HOTA", ".1f"),
    "purity": ("Weighted purity", ".3f"),
    "issued": ("Ids issued", ","),
    "people": ("People", ","),
    "ids": ("IDS", ","),
    "ids_paper": ("IDS as in the paper (not across absences)", ","),
    "fp": ("FP", ","),
    "fn": ("FN", ","),
    "fragmentations": ("Fragmentations", ","),
    "vor": ("Overlap (VOR)", ".3f"),
    "cle": ("Centre error (CLE), pixels", ".1f"),
    "auc": ("Success AUC", ".3f"),
    "precision": ("Precision at 20 pixels", ".3f"),
    "lost": ("Frames lost", ","),
}


@dataclass(frozen=True)
class Comparison:
    scores: Scores
    matching: Matching
    tracks: Table  # all of them, scored or not
    single: bool  # the truth is OTB's, of one object
    note: str | None

    def figures(self) -> dict[str, str]:
        """The scores as people read them."""
        shown = ((key, *how) for key, how in LABELS.items() if key in self.scores)
        return {label: format(self.scores[key], style) for key, label, style in shown}


def compare(
    truth_file: Path,
    tracks_file: Path,
    *,
    size: Size | None = None,
    offset: int | None = None,
    with_hota: bool = False,
) -> Comparison:
    """Read, align and score. `size` and `offset` are those of `alignment.place`."""
    truth, true_rows = read(truth_file, truth=True)
    tracks, given_rows = read(tracks_file, truth=False)
    if not len(truth):
        raise InputError(f"{truth_file} has no boxes to score; the ground truth comes first")
    single = true_rows is not None and "frame" not in true_rows.columns
    placed = place(truth, truth_file, tracks, size, offset)
    if offset is None and single:
        _check_length(truth, tracks, truth_file, tracks_file)
    if offset is None:
        zeros = (
            int(line)
            for rows in (true_rows, given_rows)
            if rows and "frame" in rows.columns
            for line in rows.lines[rows.columns["frame"] == 0]
        )
        check_numbering(placed.truth, tracks, (truth_file, tracks_file), next(zeros, 0))
    matching = match(placed.truth, tracks)
    if single and len(set(tracks.frames.tolist())) < len(tracks):
        raise InputError(f"{truth_file} is of one object, but {tracks_file} has several in a frame")
    scores = score_single(placed.truth, tracks) if single else summarise(matching)
    if with_hota:
        scores |= hota(matching)
    return Comparison(scores, matching, tracks, single, placed.note)


def _check_length(truth: Table, tracks: Table, truth_file: Path, tracks_file: Path) -> None:
    """OTB's rows have no frame numbers, so a different count leaves their pairing in doubt."""
    assert truth.annotated is not None
    rows, numbered = len(truth.annotated), tracks.annotated is None
    last = tracks.frames.max(initial=0) if tracks.annotated is None else len(tracks.annotated)
    if last > rows or (last < rows and not numbered):
        raise InputError(
            f"{truth_file} has {rows:,} frames, but {tracks_file} has {last:,}; "
            "pass --offset N, where the truth begins N frames after the tracks (0 if together)"
        )
