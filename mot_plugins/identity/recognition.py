"""One step of ReNN over tracks: match everyone on screen, settle their ids, and learn.

Evidence is in deviations below a stranger's distance, and a margin is evidence past the threshold.
What is harder to undo needs a wider margin: showing an id, then storing under it, then merging.
"""

import math
from collections.abc import Sequence

import numpy as np

from mot_plugins.identity.calibration import by_chance
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.subject import GOOD, Subject
from mot_plugins.identity.voting import MAX_RATIO, Ballot, vote

SURE = 2.0  # a margin that needs no second look
_TRUSTED = 1.0  # one with which a match stands, and with which two known ids may merge
_HOLD = 0.5  # how far a slim match's evidence may sink before it is taken back
# A view of middling quality lies farther from everyone, its own person included, so it needs less
# evidence. A view that shows almost nothing gets no such relief.
_FAINT, _SOFT, _SOFT_RELIEF = 0.4, 0.85, 1.0
_SLIM = 0.25  # a sharp view that matches by less than this is shown, but not stored
_SMALL_CAST = 4  # among more people than this, storing needs a wider margin
_ALPHA = 0.05  # the paper's 0.01, raised as a subject is described on few of its frames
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
            separation - _HOLD + by_chance(len(gallery.memory.counts) - len(known)),
        )
        matched = [each for each in known if not each.origin]
        _settle(gallery, present, viewed, dict(zip(known, ballots, strict=True)), separation)
        ids = np.array([each.id * (each in viewed) for each in known])[matches.queries]
        renewed = matches[gallery.memory.rows["owner"][matches.rows] == ids]
        gallery.memory.reinforce(renewed, MAX_RATIO, _ALPHA)
        # Views that made a match which is now taken back would make the new id a lookalike.
        for source in (each.source for each in matched if each.origin):
            gallery.memory.remove(gallery.memory.where("source", source))
    for subject in present:
        if not subject.id:
            subject.id = subject.origin = gallery.issue(subject.kind)
    _learn(gallery, known, viewed)
    gallery.trim({subject.id for subject in present})


def _settle(
    gallery: Gallery,
    present: Sequence[Subject],
    viewed: Sequence[Subject],
    ballots: dict[Subject, Ballot],
    separation: float,
) -> None:
    counts = gallery.memory.counts
    bar = gallery.calibration.needed(separation, len(counts))
    _drop_contested([ballots[each] for each in viewed if not each.id], bar)
    sure = bar + SURE
    claimed = {id for each in viewed if each.clear for id, z in ballots[each].items() if z > sure}
    for subject, ballot in ballots.items():
        # All the descriptors of its identity have gone over to another on screen.
        if subject.id in claimed and not subject.origin and subject.id not in ballot:
            _retract(gallery, subject)

    def strength(subject: Subject) -> float:
        return max(ballots[subject].values(), default=0) * (0.1 + subject.quality)

    # An id is used once in a frame, so the surest choose first.
    for subject in sorted(viewed, key=strength, reverse=True):
        taken = {each.id for each in present if each is not subject}
        ballot = {
            id: evidence
            for id, evidence in ballots[subject].items()
            if id not in taken and id in gallery.identities
        }
        candidates = len(counts) - sum(id in counts for id in (*taken, subject.origin))
        _choose(gallery, subject, ballot, separation, candidates)


def _drop_contested(ballots: list[Ballot], bar: float) -> None:
    """Evidence short of the bar is worthless where another newcomer has nearly as much."""
    for id in {id for ballot in ballots for id in ballot}:
        rivals = sorted((each[id] for each in ballots if id in each), reverse=True)
        if len(rivals) > 1 and rivals[0] < min(bar, rivals[1] + _SOFT_RELIEF):
            for ballot in ballots:
                ballot.pop(id, None)


def _choose(
    gallery: Gallery, subject: Subject, ballot: Ballot, separation: float, candidates: int
) -> None:
    """Weigh the identity that a subject has against the best one that is off screen."""
    bar = gallery.calibration.needed(separation, candidates)
    own = ballot.pop(subject.id, -math.inf)
    subject.margin = max(subject.margin, own - bar)
    rival = max(ballot, key=ballot.__getitem__, default=0)
    evidence = ballot.get(rival, -math.inf)
    margin = evidence - bar
    if not subject.id:
        soft = _FAINT <= subject.quality < _SOFT
        least = bar - soft * _relief(gallery)
        if evidence > least:
            subject.id, subject.margin, subject.hold = rival, margin, least - _HOLD
            # The next best may be the same person under another id.
            _choose(gallery, subject, ballot, separation, candidates)
    elif subject.id == subject.origin:
        # Each of its views was another chance of a false match.
        if margin > by_chance(subject.views) and gallery.can_merge(subject.id, rival):
            subject.id, subject.margin = gallery.merge(subject.id, rival), margin
    elif _proves_one(gallery, subject, rival, min(margin, subject.margin)):
        subject.id = gallery.merge(subject.id, rival)
    elif not subject.origin and margin > max(subject.margin, 0):
        subject.id, subject.margin = rival, margin
        gallery.reassign(subject.source, rival)
    elif not subject.origin and subject.margin < _TRUSTED and own < subject.hold:
        _retract(gallery, subject)


def _proves_one(gallery: Gallery, subject: Subject, rival: int, margin: float) -> bool:
    """Whether a subject that matches two known identities shows them to be one person."""
    if gallery.calibration.prior_spread:  # a stated scale has no caution built in
        margin -= by_chance(subject.views)
    if margin < _TRUSTED or not subject.clear or not gallery.can_merge(subject.id, rival):
        return False
    # More is at stake when a well-known id would give way to an older one that was hardly seen.
    older, younger = (max(gallery.memory.counts[id], 1) for id in sorted((subject.id, rival)))
    return margin >= _TRUSTED + math.log(younger / older)


def _retract(gallery: Gallery, subject: Subject) -> None:
    subject.id = subject.origin = gallery.issue(subject.kind)
    subject.margin = -math.inf


def _learn(gallery: Gallery, known: Sequence[Subject], viewed: Sequence[Subject]) -> None:
    stored = []
    for subject in viewed:
        if subject.quality < GOOD:
            continue
        kind = subject.kind
        if subject.id == subject.origin:
            gallery.identities[subject.id].kind = kind
        others = [x for x in known if x is not subject and x.quality >= GOOD and x.kind == kind]
        for other in others[:_NEIGHBOURS]:
            gallery.calibration.add_strangers(
                (subject.source, other.source),
                (subject.id, other.id),
                subject.distance(other.pooled),
            )
        if subject.origin or subject.margin > _margin_to_store(gallery, subject):
            stored.append(subject)
    if stored:
        records = zip(*((each.id, each.origin, each.source) for each in stored), strict=True)
        gallery.memory.add(np.stack([each.pooled for each in stored]), *records)


def _margin_to_store(gallery: Gallery, subject: Subject) -> float:
    """A stranger who is stored under someone's id goes on matching."""
    if subject.best < _SOFT and (relief := _relief(gallery)):
        return -relief
    return max(_crowding(gallery), _SLIM)


def _crowding(gallery: Gallery) -> float:
    return by_chance(len(gallery.memory.counts) / _SMALL_CAST)


def _relief(gallery: Gallery) -> float:
    return max(_SOFT_RELIEF - _crowding(gallery), 0)


def _sample_others(gallery: Gallery, viewed: Sequence[Subject]) -> None:
    """Until two are seen together, earlier tracks are all that shows the backend's scale."""
    calibration, memory = gallery.calibration, gallery.memory
    if calibration.prior or calibration.strangers or not len(memory):
        return
    earlier = memory.vectors[:: len(memory) // 64 + 1].cpu().numpy()
    for subject in viewed:
        if subject.views == 1:
            calibration.add_other(float(np.linalg.norm(earlier - subject.pooled, axis=1).max()))
