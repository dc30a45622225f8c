"""Follows a scenario's goals and rules, and counts collisions, on the simulator's exact state."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.quantities import QUANTITIES
from sim2real_ros.metrics.records.nodes import TaskRecord
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.state import RobotState
from sim2real_ros.sim.scenario.command_gauges import CommandGauges
from sim2real_ros.sim.scenario.task import Condition, Goal, Rule
from sim2real_ros.sim.world.crowd import Crowd, Walker
from sim2real_ros.sim.world.scene import Scene
from sim2real_ros.supervision.clearance import lack_of_clearance

_TOUCHING, _PARTED = 0.02, 0.1
# Someone who walks into a robot that is not moving towards them is no collision of the robot's.
_AT_FAULT = 0.1
_MOST_EVENTS = 1000


class Referee:
    def __init__(self, scene: Scene, crowd: Crowd) -> None:
        scenario, self._settings = scene.scenario, scene.robot.settings
        self._scenario, self._crowd = scenario, crowd
        self._footprint = self._settings.simulation.footprint or 0.0
        # With no footprint, collisions are not known.
        self._outline = scene.obstacles if self._footprint else None
        self._start = complex(scenario.perturbations.start_x, scenario.perturbations.start_y)
        self._state = RobotState.unknown(0)
        self._here = self._start
        self._position: Vector = (0.0, 0.0, 0.0)
        travels = any(any(each.velocity[:2]) for each in scenario.commands) or bool(scenario.goals)
        self._has_terrain = self._terrain_is_ahead = scene.has_terrain and travels
        self._climbs: set[float] = set()
        self._reads_imu = bool(self._settings.fall.tilt or {"tilt", "tilt_rate"} & set(scene.robot.envelope))
        self._kind, self._gauges = scene.robot.kind, CommandGauges(scene.robot, scenario)
        # The latest one.
        self.command: Command | None = None
        self._time = self._goal_set_at = self._progress = 0.0
        self._distance_before: float | None = None
        self._stamp = self.reached = 0
        self._since: dict[int, float] = {}
        self._touching: set[int] = set()
        self._closest_person = math.inf
        self.counts = {"collision": 0, "intervention": 0}
        self._events: list[EventRecord] = []
        self._failure: str | None = None
        self._failed_at: float | None = None
        self._completed_at: float | None = None
        self._measures: dict[str, Callable[[], float]] = {
            "time": lambda: self._time,
            "effort": lambda: float(np.abs(self._state.joint_effort).max(initial=0.0)),
            "height": lambda: self._state.height,
            "climb": lambda: scene.ground_under(self._position) - scene.start_level,
            "x": lambda: self._here.real,
            "y": lambda: self._here.imag,
            "distance_from_start": lambda: abs(self._here - self._start),
            "goal_distance": self.goal_distance,
            "obstacle_distance": self._obstacle_distance,
            "lacks_clearance": self._lacks_clearance,
            "person_distance": self._person_distance,
            "approach_speed": lambda: self._towards(self._nearest_person()),
        }
        self._measures |= {name: partial(self._gauges.value, name) for name in self._gauges.asked}

    @property
    def goal(self) -> Goal | None:
        if not (goals := self._scenario.goals):
            return None
        index = self.reached % len(goals) if self._scenario.repeat_goals else self.reached
        return goals[min(index, len(goals) - 1)]

    @property
    def over(self) -> bool:
        return bool(self._failure) or (self._completed_at is not None and not self._scenario.repeat_goals)

    def goal_distance(self) -> float:
        return abs(complex(*self.goal.position) - self._here) if self.goal and self.goal.position else 0.0

    def _obstacle_distance(self) -> float:
        return self._outline.distance(self._here) - self._footprint if self._outline else math.inf

    def _lacks_clearance(self) -> float:
        """As a canary's supervisor judges it: at the present speed, and at the one that was asked for."""
        state, rule, lidar = self._state, self._settings.clearance, self._settings.lidar
        if not (state.scan and rule):
            return 0.0
        own = (*state.linear_velocity[:2], state.angular_velocity[2] * self._reads_imu)
        asked = (None if self.command is None else self._kind.velocity_in(self.command)) or (0.0, 0.0, 0.0)
        return float(any(lack_of_clearance(state.scan, lidar, rule, e) for e in (own, asked)))

    def _nearest_person(self) -> Walker | None:
        people = (walker for walker in self._crowd.walkers if walker.is_person)
        return min(people, key=lambda walker: abs(walker.position - self._here), default=None)

    def _person_distance(self) -> float:
        person = self._nearest_person()
        return max(self._crowd.gap(person, self._here), 0.0) if person else math.inf

    def _towards(self, walker: Walker | None) -> float:
        if walker is None:
            return 0.0
        east, north, _ = rotations.rotate(self._state.orientation, self._state.linear_velocity)
        away = walker.position - self._here
        return (east * away.real + north * away.imag) / (abs(away) or 1.0)

    def _value(self, quantity: str) -> float:
        return QUANTITIES[quantity][1](self._state) if quantity in QUANTITIES else self._measures[quantity]()

    def _holds(self, conditions: Iterable[Condition]) -> bool:
        return all(each.holds_at(self._value(each.quantity)) for each in conditions)

    def _begins(self, rule: Rule) -> bool:
        """True once in each unbroken stretch in which the rule applies."""
        if not self._holds(rule.when):
            self._since.pop(id(rule), None)
            return False
        if self._time - self._since.setdefault(id(rule), self._time) < rule.seconds - 1e-9:
            return False
        self._since[id(rule)] = math.inf
        return True

    def _note(self, kind: str, trigger: str) -> None:
        self.counts[kind] += 1
        if len(self._events) < _MOST_EVENTS:
            self._events.append(EventRecord(trigger, kind=kind, stamp=self._stamp))

    def _fail(self, text: str) -> None:
        self._failed_at = self._failed_at if self._failure else self._time
        self._failure = self._failure or f"At {self._time:.2f} s {text}."

    def _watch_contacts(self) -> None:
        gaps: list[tuple[float, Walker | None]] = [(self._obstacle_distance(), None)]
        gaps += [(self._crowd.gap(walker, self._here), walker) for walker in self._crowd.walkers]
        for index, (gap, walker) in enumerate(gaps):
            if gap > _PARTED:
                self._touching.discard(index)
            elif gap < _TOUCHING and index not in self._touching:
                self._touching.add(index)
                if walker is None or self._towards(walker) > _AT_FAULT:
                    what = "an obstacle" if walker is None else "a person" if walker.is_person else "a cart"
                    self._note("collision", what)
                    if self.counts["collision"] > self._scenario.success.allowed_collisions:
                        self._fail(f"the robot ran into {what}")
        self._closest_person = min(self._closest_person, self._person_distance())

    def _follow_goal(self, goal: Goal) -> None:
        distance = self.goal_distance()
        self._progress += 0.0 if self._distance_before is None else self._distance_before - distance
        self._distance_before = distance
        if distance <= goal.tolerance and self._holds(goal.when):
            self.reached, self._goal_set_at, self._distance_before = self.reached + 1, self._time, None
            if self.reached == len(self._scenario.goals):
                self._completed_at = self._time
        elif goal.within and self._time - self._goal_set_at > goal.within:
            self._fail(f"the {goal.within:g} s for goal {self.reached + 1} were up")

    def add(self, time: float, stamp: int, state: RobotState, position: Vector) -> None:
        if self.over:
            return
        self._position = position
        self._gauges.add(time, state, self.command)
        if self._terrain_is_ahead:
            self._climbs.add(round(self._value("climb"), 9))
            self._terrain_is_ahead = len(self._climbs) == 1
        self._time, self._stamp, self._state, self._here = time, stamp, state, complex(*state.pose[:2])
        if self._outline:
            self._watch_contacts()
        for rule in self._scenario.interventions:
            if self._begins(rule):
                self._note("intervention", rule.name)
        for rule in self._scenario.success.never:
            if self._begins(rule):
                self._fail(f"the rule `{rule.name}` was broken")
        if goal := self.goal:
            self._follow_goal(goal)

    def _shortfall(self) -> str | None:
        """Why the run has failed, if it ends now."""
        scenario = self._scenario
        if scenario.goals and self._completed_at is None and not scenario.repeat_goals:
            away = f", {self.goal_distance():.1f} m away" if self.goal_distance() else ""
            return f"Goal {self.reached + 1} of {len(scenario.goals)} was not reached{away}."
        if self._terrain_is_ahead and self._stamp:
            return "The robot never got onto the terrain: the ground under it stayed level."
        for each in scenario.success.at_end if self._stamp else ():
            if not each.holds_at(value := self._value(each.quantity)):
                return f"At the end {each.quantity} was {value:.3g}, which is no success."
        return None

    def record(self) -> TaskRecord:
        scenario = self._scenario
        return TaskRecord(
            judged=bool(
                self._has_terrain or scenario.goals or scenario.success.never or scenario.success.at_end
            ),
            tracking_limit=scenario.success.tracking_error,
            min_speed_ratio=scenario.success.min_speed_ratio,
            failure=self._failure,
            failed_at=self._failed_at,
            shortfall=None if self._failure else self._shortfall(),
            goals_reached=self.reached if scenario.goals else None,
            goal_progress=self._progress,
            completion_time=self._completed_at,
            collisions=self.counts["collision"] if self._outline else None,
            interventions=self.counts["intervention"],
            closest_person=self._closest_person if math.isfinite(self._closest_person) else None,
            events=self._events,
        )
