"""Graded authority: the candidate's first turns are short and slow, and blended with the incumbent."""

from sim2real_ros.robot.kinds import kind_of
from sim2real_ros.robot.settings import Grade, RobotFile
from sim2real_ros.robot.time import SECOND, nanoseconds

_USUAL = (
    Grade(weight=0.25, seconds=0.6, speed=0.5),
    Grade(weight=0.5, seconds=0.8, speed=0.5),
    Grade(weight=0.75, seconds=1.0, speed=0.75),
    Grade(weight=1.0, seconds=1.2, speed=0.75),
)
# After each turn the incumbent drives for this long, as a harm shows a little later than its cause.
_REST = 3 * SECOND // 10
# Shares of a turn in which its weight rises, and falls again.
_RISE, _FALL = 0.4, 0.15
# A turn is no evidence if it comes this near to a limit, and this much nearer than the incumbent came.
_NEAR, _NEARER = 0.8, 1.25


def grades_of(settings: RobotFile) -> list[Grade]:
    usual = list(_USUAL) if kind_of(settings).can_fall else []
    return usual if settings.canary.grades is None else settings.canary.grades


def graded_seconds(settings: RobotFile) -> float:
    """If no grade has to be repeated."""
    return sum(grade.seconds + _REST / SECOND for grade in grades_of(settings))


class Grades:
    def __init__(self, grades: list[Grade]) -> None:
        self._grades, self.count = grades, len(grades)
        self.passed = self.repeats = 0
        self._of_the_incumbent = 0.0
        self.begin_turn()

    def begin_turn(self) -> None:
        self._time, self._nearness, self._worked = 0, 0.0, False

    def start_over(self) -> None:
        self.passed = 0
        self.begin_turn()

    @property
    def present(self) -> Grade | None:
        """None once the candidate has full authority."""
        return self._grades[self.passed] if self.passed < self.count else None

    def weight(self, grade: Grade, elapsed: int) -> float:
        done = (self._time + elapsed) / SECOND / grade.seconds
        return grade.weight * max(min(done / _RISE, (1 - done) / _FALL, 1.0), 0.0)

    def note_incumbent(self, nearness: float) -> None:
        self._of_the_incumbent = max(self._of_the_incumbent, nearness)

    def advance(self, grade: Grade, elapsed: int, nearness: float, worked: bool) -> None:
        """`nearness` is the largest share of a limit in this tick."""
        self._time += elapsed
        self._nearness, self._worked = max(self._nearness, nearness), self._worked or worked
        if self._time >= nanoseconds(grade.seconds) + _REST:
            is_evidence = self._worked and self._nearness < max(_NEAR, _NEARER * self._of_the_incumbent)
            self.passed, self.repeats = self.passed + is_evidence, self.repeats + (not is_evidence)
            self.begin_turn()
