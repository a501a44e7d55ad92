"""When a track is worth describing, and whether it still follows the same object."""

import math
from enum import IntEnum

import numpy as np

from mot_plugins.identity import views
from mot_plugins.identity.gallery import Gallery
from mot_plugins.identity.recognition import SURE
from mot_plugins.identity.subject import GOOD, Subject
from mot_plugins.identity.voting import look_up

URGENT = math.inf
_JUMP = 0.05  # a change of glance, on top of the usual, that may be another object
_DRIFT = 0.1  # a change since the last view, likewise, that may teach something new
_MIN_WAIT, _MAX_WAIT = 6, 100  # frames between views
_BACK_OFF = 3  # an unsure track is described after 3 frames, 9 more, 27 more...
_CROWD, _TURNS = 12, 3  # among more tracks than this, a frame has so many views that are not urgent
_SHORT_GAP = 3
_MATCH = 4  # deviations from a stranger at which a single view says whom it shows
_SETTLED = 5  # frames, by which a slim match has had its second look


class Doubt(IntEnum):
    """Why a track may have passed to another object since its last view."""

    NONE = 0
    HIDDEN = 1  # it was behind another
    JUMPED = 2  # its pixels changed at once
    LOST = 3  # it was missed for a while


# The arguments of `Calibration.is_unusual` that show a view to be of someone else,
_CHANGED = {
    Doubt.NONE: (0.5, 1.3),
    Doubt.HIDDEN: (1, 1.2),
    Doubt.JUMPED: (2, 1.2),
    Doubt.LOST: (2, 1.2),
}
# and those that leave it open. An unbroken track gets more trust, or no new pose would be learned.
_UNCLEAR = {
    Doubt.NONE: (2, 1.2),
    Doubt.HIDDEN: (2, 1.2),
    Doubt.JUMPED: (4, 1.2),
    Doubt.LOST: (4, 1.2),
}


def choose(needs: dict[int, float]) -> list[int]:
    """Which tracks to describe now, given what `Watch.look` said of each."""
    waiting = sorted((key for key in needs if 0 < needs[key] < URGENT), key=lambda key: -needs[key])
    deferred = set(waiting[_TURNS:] if len(needs) > _CROWD else ())
    return [key for key in needs if needs[key] and key not in deferred]


class Watch:
    """Follows one short-term track. Descriptors are most of the cost, so it asks for few."""

    def __init__(self, gallery: Gallery, frame: int) -> None:
        self.seen = frame  # the last frame with a detection
        self._exposed = False  # whether it was in the open then
        self._gallery = gallery
        self._doubt = Doubt.NONE
        self._usual = 0.05  # change of glance from one frame to the next
        self._glance: np.ndarray | None = None
        self.restart()

    @property
    def is_witness(self) -> bool:
        """Whether those seen with it are certainly not its identity.

        Not while it may be a second box on one of them, or hold an id on a slim first match.
        """
        subject = self.subject
        sure = bool(subject.origin) or subject.margin >= SURE or self.age >= _SETTLED
        return self._exposed and sure

    def restart(self, subject: Subject | None = None) -> None:
        """Go on with the same boxes as another object."""
        self.subject = subject or Subject(self._gallery.new_source())
        self.age = self._tries = self._tried_at = 0
        self._tried_glance: np.ndarray | None = None

    def look(self, glance: np.ndarray, frame: int, exposure: float) -> float:
        """Take this frame's glance, and say how much the box needs describing.

        That is 0 if not at all, `URGENT` if its id is at stake, and else the frames it has waited.
        """
        before, gap = self._glance, frame - self.seen - 1
        self._glance, self.seen, self.age = glance, frame, self.age + 1
        self._exposed = views.visibility(exposure) >= GOOD
        if before is None or self._tried_glance is None:
            return URGENT

        change, pending = views.change(before, glance), self._doubt >= Doubt.JUMPED
        doubt = Doubt.HIDDEN if exposure < 0.5 else Doubt.NONE
        if change > _JUMP + (1 if gap else 3) * self._usual:
            doubt = Doubt.JUMPED
        if gap > _SHORT_GAP:
            doubt = Doubt.LOST
        self._doubt = max(self._doubt, doubt)
        self._usual += max(0.1, 1 / self.age) * (min(change, _JUMP + 3 * self._usual) - self._usual)

        waited = self.age - self._tried_at
        unsure = self._doubt or self.subject.margin < SURE
        due = (
            doubt == Doubt.LOST
            or (doubt and not pending)
            or waited >= (min(_BACK_OFF**self._tries, _MAX_WAIT) if unsure else _MAX_WAIT)
            or (
                waited >= _MIN_WAIT
                and (self._doubt or views.change(self._tried_glance, glance) > _DRIFT + self._usual)
            )
        )
        if not (self._exposed and due):
            return 0
        return URGENT if self._doubt else waited

    def note_try(self) -> None:
        """The box is being described, whether or not that gives a view."""
        self._tries = min(self._tries + 1, 10)
        self._tried_at, self._tried_glance = self.age, self._glance

    def absorb(self, vector: np.ndarray, quality: float) -> Subject:
        """Add a view to the subject, or start another if it shows someone else."""
        subject, doubt, calibration = self.subject, self._doubt, self._gallery.calibration
        # A poor view proves nothing, but after a gap the benefit of the doubt is not given.
        if subject.views and (doubt == Doubt.LOST or (subject.clear and quality >= GOOD)):
            self._doubt, distance = Doubt.NONE, subject.distance(vector)
            # Until it is known how far a backend's views stray, only a break in the track counts.
            judged = doubt >= Doubt.JUMPED or calibration.knows_repeats
            changed = judged and calibration.is_unusual(distance, *_CHANGED[doubt])
            if changed or self._shows_another(vector, distance):
                self.end()
                self._pass_to(Subject(self._gallery.new_source()))
            elif judged and subject.clear and calibration.is_unusual(distance, *_UNCLEAR[doubt]):
                # It keeps the id, but must match like a newcomer before anything more is stored.
                self._pass_to(Subject(self._gallery.new_source(), subject.id, hold=-math.inf))
            else:
                calibration.repeats.append(distance)
        elif not subject.clear:
            self._doubt = Doubt.NONE
        self.subject.absorb(vector, quality)
        return self.subject

    def end(self) -> None:
        """Drop the record of an id by which nobody can be known again."""
        id = self.subject.id
        if id in self._gallery.identities and not self._gallery.is_known(id):
            self._gallery.forget(id)

    def _shows_another(self, vector: np.ndarray, distance: float) -> bool:
        """Whether a view matches a known stranger to its track, and not the track itself.

        Two who look a little alike can swap tracks with no view that is unusual.
        """
        gallery, id = self._gallery, self.subject.id
        if gallery.calibration.separation(distance) > _MATCH:
            return False
        shown = next(iter(look_up(gallery, vector, _MATCH)), id)
        return shown != id and not gallery.can_merge(id, shown)

    def _pass_to(self, subject: Subject) -> None:
        self.restart(subject)
        self.age = 1
        self.note_try()
