"""One step of ReNN over tracks: match everyone on screen, settle their ids, and learn."""

import math
from collections.abc import Sequence

import numpy as np

from mot_plugins.renn.gallery import Gallery
from mot_plugins.renn.subject import GOOD, Subject
from mot_plugins.renn.voting import MAX_RATIO, Ballot, needed, vote

# Margins are deviations past the threshold.
SURE = 2.0  # needs no second look
_MERGE_NEW = 0  # joins a new id to a known one
_MERGE_KNOWN = 1.5  # joins two known ids, when one subject matches both
_RETRACT = 1.0
_KEEP = 0.5
_BOLD, _BOLD_POOR, _BOLD_MAX, _PSEUDO = 1.0, 0.5, 1.5, 10
_HOLD = 0.5
_KEEP_POOR, _CRISP = 0, 1
_LOOKS = 1
_ALPHA = 0.2  # the paper's 0.01, raised as a subject is described about every 20th frame
_NEIGHBOURS = 8  # strangers sampled for each view, so that a crowd costs no more


def recognise(
    gallery: Gallery, present: Sequence[Subject], viewed: Sequence[Subject], separation: float
) -> None:
    """Give an id to each subject `present`, in the light of those that were just `viewed`."""
    known = [subject for subject in present if subject.views]
    if viewed:
        _sample_others(gallery, viewed)
        matches, ballots = vote(
            gallery,
            np.stack([each.pooled for each in known]),
            [each.kind for each in known],
            [each.source for each in known],
            separation,
        )
        _settle(gallery, present, viewed, dict(zip(known, ballots, strict=True)), separation)
        ids = np.array([each.id * (each in viewed) for each in known])[matches.queries]
        renewed = matches[gallery.memory.rows["owner"][matches.rows] == ids]
        gallery.memory.reinforce(renewed, MAX_RATIO, _ALPHA)
    for subject in present:
        if not subject.id:
            subject.id = subject.origin = gallery.issue(subject.kind)
    _learn(gallery, known, viewed)


def _settle(
    gallery: Gallery,
    present: Sequence[Subject],
    viewed: Sequence[Subject],
    ballots: dict[Subject, Ballot],
    separation: float,
) -> None:
    bar = needed(separation, max(len(gallery.memory.counts), 1))
    claimed = {
        id for each in viewed if each.clear for id, z in ballots[each].items() if z > bar + SURE
    }
    for subject, ballot in ballots.items():
        if subject.id in claimed and not subject.origin and subject.id not in ballot:
            _retract(gallery, subject)

    def strength(subject: Subject) -> float:
        return max(ballots[subject].values(), default=0) * (0.1 + subject.quality)

    # An id is used once in a frame, so the surest choose first.
    for subject in sorted(viewed, key=strength, reverse=True):
        taken = {each.id for each in present if each is not subject}
        counts = gallery.memory.counts
        candidates = max(
            len(counts)
            - len(taken & counts.keys())
            - (subject.id == subject.origin and subject.id in counts),
            1,
        )
        bar = needed(separation, candidates)
        settled = 1 - min((len(counts) + _PSEUDO) / (gallery.next_source + _PSEUDO), 1)
        relief = _BOLD * settled + _BOLD_POOR * (subject.best < _CRISP)
        bold = needed(max(separation - min(relief, _BOLD_MAX), 0), candidates)
        ballot = {
            id: z - bar
            for id, z in ballots[subject].items()
            if id not in taken and id in gallery.identities
        }
        own = ballot.pop(subject.id, -math.inf)
        subject.margin = max(subject.margin, own)
        rival = max(ballot, key=ballot.__getitem__, default=0)
        margin = ballot.get(rival, -math.inf)
        if not subject.id:
            if margin > bold - bar:
                subject.id, subject.margin, subject.hold = rival, margin, bold - _HOLD
        elif subject.id == subject.origin:
            if margin + bar > needed(
                separation, candidates * subject.views**_LOOKS
            ) + _MERGE_NEW and gallery.can_merge(subject.id, rival):
                subject.id, subject.margin = gallery.merge(subject.id, rival), margin
        elif (
            margin > 0
            and min(margin, subject.margin)
            > _MERGE_KNOWN
            + max(
                math.log(
                    max(counts[max(subject.id, rival)], 1) / max(counts[min(subject.id, rival)], 1)
                ),
                0,
            )
            and subject.clear
            and gallery.can_merge(subject.id, rival)
        ):
            subject.id = gallery.merge(subject.id, rival)
        elif not subject.origin and margin > max(subject.margin, 0):
            subject.id, subject.margin = rival, margin
            gallery.reassign(subject.source, rival)
        elif not subject.origin and subject.margin < _RETRACT and own + bar < subject.hold:
            _retract(gallery, subject)


def _retract(gallery: Gallery, subject: Subject) -> None:
    subject.id = subject.origin = gallery.issue(subject.kind)
    subject.margin = -math.inf
    gallery.reassign(subject.source, subject.id)


def _learn(gallery: Gallery, known: Sequence[Subject], viewed: Sequence[Subject]) -> None:
    for subject in viewed:
        if subject.quality < GOOD:
            continue
        others = [x for x in known if x is not subject and x.clear and x.kind == subject.kind]
        for other in others[:_NEIGHBOURS]:
            gallery.calibration.add_strangers(
                (subject.source, other.source),
                (subject.id, other.id),
                subject.distance(other.pooled),
            )
        if subject.origin or subject.margin > _KEEP - _KEEP_POOR * (subject.best < _CRISP):
            gallery.memory.add(subject.pooled[None], subject.id, subject.origin, subject.source)
    gallery.trim()


def _sample_others(gallery: Gallery, viewed: Sequence[Subject]) -> None:
    """Until two are seen together, earlier tracks are all that shows the backend's scale."""
    calibration, memory = gallery.calibration, gallery.memory
    if calibration.prior or calibration.strangers or not len(memory):
        return
    earlier = memory.vectors[:: len(memory) // 64 + 1].cpu().numpy()
    for subject in viewed:
        if subject.views == 1:
            calibration.add_other(float(np.linalg.norm(earlier - subject.pooled, axis=1).max()))
