"""Finishing: a run's tracklets are split and regrouped, and the ids are shared out again."""

from collections import Counter, defaultdict

import numpy as np

from mot_plugins.core.classes import Names
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.regrouping import CREDIT, Group, regroup
from mot_plugins.identity.splitting import split_between
from mot_plugins.identity.timeline import Timeline
from mot_plugins.identity.tracklet import Tracklet, together

_BELIEVED = 0.2  # a mean lead of its scores over `min_score` that vouches for a brief id


def finish(
    gallery: Gallery,
    timeline: Timeline,
    going: list[Tracklet],
    ended: bool,
    names: Names,
    caution: float,
) -> None:
    """Regroup a timeline's tracklets, and write the outcome to it and to the gallery.

    People who were known before, or whom a user or another camera has a part in, keep their ids.
    `going` are still followed; unless the video has `ended`, none of them is dropped.
    """
    # Those of people who were forgotten meanwhile must not come back into the gallery.
    by_class: dict[int, list[Tracklet]] = defaultdict(list)
    for tracklet in timeline.tracklets:
        tracklet.id = gallery.resolve(tracklet.id)
        if tracklet.id in gallery.identities:
            by_class[tracklet.kind].append(tracklet)
    tracklets = [each for own in by_class.values() for each in own]
    fixed = {x for x in tracklets if x.settled or x.source < gallery.identities[x.id].edited}
    free, least = _release(gallery, timeline, fixed), gallery.parameters.regroup + caution

    groups: list[Group] = []
    for _, own in sorted(by_class.items()):
        strangers = free | {group.id for group in groups}  # the enrolled match any one class
        found = regroup(gallery, own, fixed, strangers, least)
        if pieces := split_between(gallery, [group.tracklets for group in found], fixed):
            timeline.tracklets += pieces
            found = regroup(gallery, own + pieces, fixed, strangers, least)
        groups += found

    spared, span, dropped = set(() if ended else going), timeline.frame - timeline.until, set()
    for group in groups:
        if _is_doubtful(group, span) and spared.isdisjoint(group.tracklets):
            dropped.update(group.tracklets)
    for tracklet in dropped:
        gallery.unlearn(tracklet.source)
    groups = [group for group in groups if dropped.isdisjoint(group.tracklets)]
    _hand_out(gallery, groups, free, names)
    _store(gallery, groups)
    # Ids that nobody bears now, or by which nobody can be known again.
    borne = {each.id for each in groups if gallery.is_known(each.id)}
    borne |= {each.id for each in going if each not in dropped}
    for id in (free | {group.id for group in groups}) & (gallery.identities.keys() - borne):
        gallery.forget(id)
    timeline.settle(gallery, dropped, going)


def _release(gallery: Gallery, timeline: Timeline, fixed: set[Tracklet]) -> set[int]:
    """Undo what is only this timeline's doing, and give the ids that are its to share out."""
    sources = [each.source for each in timeline.tracklets]
    bound = {id for each in fixed for id in (each.id, each.origin)}
    for memory in gallery.memories():
        others = memory.rows[~np.isin(memory.rows["source"], sources)]
        bound.update(others["owner"].tolist(), others["origin"].tolist())
    free = set()
    for id in sorted(timeline.issued - bound, reverse=True):
        if gallery.resolve(id) in gallery.identities:
            if id in gallery.merges:
                gallery.unmerge(id)
            if not gallery.identities[id].edited:
                gallery.clear_company(id)
                free.add(id)
    return free


def _is_doubtful(group: Group, span: int) -> bool:
    """Whether someone new was only weakly detected, and on few of the `span` frames."""
    credit = sum(each.credit for each in group.tracklets)
    frames = sum(each.frames for each in group.tracklets)
    return not group.id and credit < min(CREDIT, _BELIEVED * frames) and 2 * frames < span


def _hand_out(gallery: Gallery, groups: list[Group], free: set[int], names: Names) -> None:
    """Each free id goes to the group that bore it most. A new person goes on under their oldest."""
    frames: dict[int, Counter[int]] = defaultdict(Counter)
    for number, group in enumerate(groups):
        for run in (run for each in group.tracklets for run in each.runs):
            frames[run.id][number] += run.last - run.first + 1
    for id in sorted(free & frames.keys()):
        group = groups[frames[id].most_common(1)[0][0]]
        group.id = group.id or id
        if group.id < id:
            gallery.merge(group.id, id)
    for group in groups:
        kind = group.tracklets[0].kind
        group.id = group.id or gallery.issue(kind)
        identity = gallery.identities[group.id]
        if group.id in free:
            identity.kind, identity.label = kind, None
        identity.label = identity.label or names.get(kind)


def _store(gallery: Gallery, groups: list[Group]) -> None:
    """Move each tracklet's rows to its person, and learn from those that were unsure until now."""
    for group in groups:
        for tracklet in group.tracklets:
            borne = (run.id for run in tracklet.runs if gallery.resolve(run.id) == group.id)
            origin = next(borne, group.id)
            if not tracklet.sure and not tracklet.mixed:
                gallery.unlearn(tracklet.source)
                gallery.learn(tracklet.looks, group.id, tracklet.source)
            for memory in gallery.memories():
                rows = memory.where("source", tracklet.source)
                memory.relabel(rows, group.id)
                memory.rows["origin"][rows] = origin
            tracklet.id, tracklet.origin, tracklet.sure = group.id, group.id, True
    for group in groups:
        # Their rows may have made way for those of tracklets that proved to be someone else.
        if not gallery.count(group.id):
            for tracklet in (each for each in group.tracklets if not each.mixed):
                gallery.learn(tracklet.looks, group.id, tracklet.source)
    tracklets = [each for group in groups for each in group.tracklets]
    for one, other in np.argwhere(np.triu(together(tracklets))).tolist():
        gallery.note_together({tracklets[one].id, tracklets[other].id})
