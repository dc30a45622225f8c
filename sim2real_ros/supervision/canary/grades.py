"""Graded authority: the candidate's first turns are short and slow, and blended with the incumbent."""

from collections.abc import Iterable

from sim2real_ros.metrics.body_watch import HEIGHT, SAG
from sim2real_ros.robot.kinds import kind_of
from sim2real_ros.robot.settings import Grade, RobotFile
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.canary.envelope import Reading, share_of_limit
from sim2real_ros.supervision.events import Event

_USUAL = (
    Grade(weight=0.25, seconds=0.6, speed=0.5),
    Grade(weight=0.5, seconds=0.8, speed=0.5),
    Grade(weight=0.75, seconds=1.0, speed=0.75),
    Grade(weight=1.0, seconds=1.2, speed=0.75),
)
# After each turn the incumbent drives for this long, as a harm shows a little later than its cause.
_REST, _REST_AFTER_A_CUT = 3 * SECOND // 10, SECOND
# Shares of a turn in which its weight rises, and falls again.
_RISE, _FALL = 0.4, 0.15
# A turn is no evidence if it comes this near to a limit, and this much nearer than the incumbent came.
_NEAR, _NEARER = 0.8, 1.25
# It is cut short at this share of the limit on tilt, or if the base rises by this share of its usual height.
# That costs only time, so it can come sooner than a rollback, which is often too late.
_LEANING, _STRETCHING = 0.65, 0.3
_MOST_CUTS = 3
# These say more of the load and of the velocity command than of the candidate.
_NO_SIGN = (HEIGHT, "speed")


def grades_of(settings: RobotFile) -> list[Grade]:
    usual = list(_USUAL) if kind_of(settings).can_fall else []
    return usual if settings.canary.grades is None else settings.canary.grades


def graded_seconds(settings: RobotFile) -> float:
    """If no grade has to be repeated."""
    return sum(grade.seconds + _REST / SECOND for grade in grades_of(settings))


class Grades:
    def __init__(self, grades: list[Grade]) -> None:
        self._grades, self.count = grades, len(grades)
        self.passed = self.repeats = self._cuts = 0
        self.was_idle = False
        # The largest share of each limit before the first turn.
        self._of_the_incumbent: dict[str, float] = {}
        self.begin_turn()

    def begin_turn(self) -> None:
        self._time, self._is_cut, self._came_near, self._worked = 0, False, False, False

    def start_over(self) -> None:
        self.passed = self._cuts = 0
        self.begin_turn()

    @property
    def present(self) -> Grade | None:
        """None once the candidate has full authority."""
        return self._grades[self.passed] if self.passed < self.count else None

    def weight(self, grade: Grade, elapsed: int) -> float:
        done = (self._time + elapsed) / SECOND / grade.seconds
        return grade.weight * max(min(done / _RISE, (1 - done) / _FALL, 1.0), 0.0)

    def note_incumbent(self, readings: Iterable[Reading]) -> None:
        for each in readings:
            self._of_the_incumbent[each[0]] = max(
                self._of_the_incumbent.get(each[0], 0.0), share_of_limit(*each)
            )

    def _is_past(self, reading: Reading, share: float) -> bool:
        return share_of_limit(*reading) > max(share, _NEARER * self._of_the_incumbent.get(reading[0], 0.0))

    def _warning_in(self, readings: Iterable[Reading]) -> str:
        for name, value, limit in readings:
            if name == "tilt" and self._is_past((name, value, limit), _LEANING):
                return f"a tilt of {value:.2f} rad"
            if name == SAG and -value > _STRETCHING:
                return f"a base that was {-value:.0%} higher than usual"
        return ""

    def advance(self, grade: Grade, elapsed: int, readings: list[Reading], worked: bool) -> Event | None:
        """`worked` says that the robot was asked for more than to stand."""
        self._time, self._worked, length = (
            self._time + elapsed,
            self._worked or worked,
            nanoseconds(grade.seconds),
        )
        self._came_near |= any(self._is_past(each, _NEAR) for each in readings if each[0] not in _NO_SIGN)
        if self._time < length and (warning := self._warning_in(readings)):
            self._time, self._is_cut, self._cuts = length, True, self._cuts + 1
            if self._cuts >= _MOST_CUTS:
                return Event(
                    "unsteady_turns", f"{self._cuts} times in grade {self.passed + 1}, last by {warning}"
                )
        if self._time >= length + (_REST_AFTER_A_CUT if self._is_cut else _REST):
            self.was_idle = not self._worked
            if self._worked and not (self._is_cut or self._came_near):
                self.passed, self._cuts = self.passed + 1, 0
            else:
                self.repeats += 1
            self.begin_turn()
        return None
