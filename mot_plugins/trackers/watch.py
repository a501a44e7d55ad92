"""When a track is worth describing: descriptors are most of the cost of tracking."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mot_plugins.renn.recognition import SURE
from mot_plugins.renn.subject import GOOD, Subject
from mot_plugins.trackers import views

_JUMP, _JUMP_USUAL = 0.05, 3  # a change of glance that may be another object: fixed, plus relative
_DRIFT = 0.1  # a change since the last view that may teach something new
_MIN_WAIT, _MAX_WAIT = 6, 100  # frames between views
_SECOND_LOOK, _BACK_OFF = 3, 3  # an unsure track is described after 3 frames, 9 more, 27 more...
_SHORT_GAP = 3


class Doubt(IntEnum):
    """Why a track may have passed to another object since its last view."""

    NONE = 0
    HIDDEN = 1  # it was behind another
    JUMPED = 2  # its pixels changed at once
    LOST = 3  # it was missed for a while


@dataclass(eq=False)
class Watch:
    """Follows one short-term track's pixels."""

    subject: Subject
    seen: int  # the last frame with a detection
    age: int = 0  # frames with a detection
    exposed: bool = False  # in the open on that frame
    doubt: Doubt = Doubt.NONE
    _glance: np.ndarray | None = None
    _usual: float = 0.05  # change of glance from one frame to the next
    _tries: int = 0
    _tried_at: int = 0
    _tried_glance: np.ndarray | None = None

    def look(self, glance: np.ndarray, frame: int, exposure: float) -> bool:
        """Take this frame's glance, and say whether a descriptor could change a decision."""
        self.age += 1
        self.exposed = views.visibility(exposure) >= GOOD
        before, gap = self._glance, frame - self.seen - 1
        self._glance, self.seen = glance, frame
        if before is None or self._tried_glance is None:
            return True
        change = views.change(before, glance)
        doubt = Doubt.HIDDEN if exposure < 0.5 else Doubt.NONE
        if change > _JUMP + (1 if gap else _JUMP_USUAL) * self._usual:
            doubt = Doubt.JUMPED
        if gap > _SHORT_GAP:
            doubt = Doubt.LOST
        pending = self.doubt >= Doubt.JUMPED
        self.doubt = max(self.doubt, doubt)
        self._usual += max(0.1, 1 / self.age) * (min(change, _JUMP + 3 * self._usual) - self._usual)

        waited = self.age - self._tried_at
        if not self.exposed:
            return False
        if doubt == Doubt.LOST or (doubt and not pending) or waited >= _MAX_WAIT:
            return True
        unsure = self.doubt or self.subject.margin < SURE
        if unsure and waited >= _SECOND_LOOK * _BACK_OFF ** (self._tries - 1):
            return True
        if self.doubt and waited >= _MIN_WAIT:
            return True
        return (
            waited >= _MIN_WAIT and views.change(self._tried_glance, glance) > _DRIFT + self._usual
        )

    def tried(self) -> None:
        self._tries = min(self._tries + 1, 10)
        self._tried_at, self._tried_glance = self.age, self._glance

    def restart(self, subject: Subject) -> None:
        """Go on with the same boxes as another object, whose first view is the one just tried."""
        self.subject, self.age, self._tries, self._tried_at = subject, 1, 1, 1
