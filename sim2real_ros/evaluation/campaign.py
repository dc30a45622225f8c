"""Which episodes are run, on which engine and in which order."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Protocol

import msgspec

from sim2real_ros.evaluation.episodes import LOST, SUCCESS, Job, Outcome
from sim2real_ros.evaluation.limits import limits_from
from sim2real_ros.evaluation.packs import policy_pack, robot_pack, twin_sha256, world_pack
from sim2real_ros.evaluation.result import MarginRecord, PackedPolicy, PackedRobot, Subjects, SuiteNamed
from sim2real_ros.evaluation.suite import Case, Margin, Suite, suite_sha256
from sim2real_ros.evaluation.sweep import DOWNWARD, is_at_the_end, margin
from sim2real_ros.evaluation.tally import (
    ABLATION,
    CONFIRMATION,
    COUNTED,
    MARGIN,
    MIRROR,
    SEARCH,
    SWEEP,
    Episode,
    Tally,
    worst_of,
)
from sim2real_ros.evaluation.workers.dispatch import Dispatcher
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.exercise import purpose_of
from sim2real_ros.metrics.intervals import Confidence
from sim2real_ros.metrics.provenance import policy_named, robot_named
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines import FAST_ENGINE, REFERENCE_ENGINE, check_perturbations, fidelity_of
from sim2real_ros.sim.scenario.perturbations import USUAL, Spread, is_count, unusual
from sim2real_ros.sim.scenario.scenario_file import FAST, RENDERED, Scenario, drawn, perturbed
from sim2real_ros.sim.sensors.available import check_sensors
from sim2real_ros.sim.world.world_contract import check_supported, contract_of
from sim2real_ros.sim.world.world_file import read_world, world_path

TIERED = "tiered"
_FIRST_ROUND = 2
_CONFIRMED_PER_ROUND = 2
_ABLATED_EPISODES = 2
# Fixed, so that what a search draws does not depend on the number of workers.
_SEARCHED_AT_ONCE = 16
# A job, with its scenario, its purpose and its role.
Task = tuple[tuple[Tally, str, str], Job]


class Sampler(Protocol):
    def draw(self, number: int) -> tuple[Array, dict[str, float]]:
        """A point to tell it about later, and the perturbations there."""

    def learn(self, point: Array, failure: float) -> None: ...


class _OutOfTimeError(Exception):
    pass


class Campaign:
    def __init__(
        self,
        robot: Robot,
        policies: Mapping[str, Policy],
        suite: Suite,
        engine: str,
        seed: int,
        dispatcher: Dispatcher,
        budgeted: bool = False,
    ) -> None:
        self.robot, self.policies, self.suite, self.engine, self.seed = robot, policies, suite, engine, seed
        self.dispatcher, self.purpose = dispatcher, purpose_of(policies[CANDIDATE].sensors, robot)
        for each in (each for each in policies.values() if each.served):
            each.try_models()
        self.stops_early = engine == TIERED or budgeted
        self.confidence = Confidence(suite.settings.error_rate, anytime=self.stops_early)
        self.robot_digest = dispatcher.add(robot_pack(robot))
        self.policy_digests = {role: dispatcher.add(policy_pack(each)) for role, each in policies.items()}
        self.tallies = [self._tally(case) for case in suite.by_priority]
        named = {
            role: recast(policy_named(policies[role], robot), PackedPolicy, pack=each)
            for role, each in self.policy_digests.items()
        }
        # Taken now, so that a file edited meanwhile is not named as the one that ran.
        self.subjects = Subjects(
            robot=recast(robot_named(robot), PackedRobot, pack=self.robot_digest),
            twin_sha256=twin_sha256(robot),
            policy=named[CANDIDATE],
            incumbent=named.get(INCUMBENT),
            suite=SuiteNamed(suite.settings.name, str(suite.path), suite_sha256(suite, robot)),
        )
        self.margins: list[MarginRecord] = []
        self.on_episode: Callable[[Tally, Episode], None] = lambda tally, episode: None

    def _tally(self, case: Case) -> Tally:
        path = world_path(case.scenario)
        contract = contract_of(read_world(path).findall("world")[0], path)
        sweepable = FAST in contract.fidelity and case.fidelity != RENDERED
        engine = self.engine
        if engine == TIERED:
            engine = FAST_ENGINE if sweepable and case.fidelity == FAST else REFERENCE_ENGINE
        scenario: Scenario = case.scenario
        if case is self.suite.cases[0]:
            raised = {each.perturbation: each.up_to for each in self.suite.settings.margins}
            scenario = perturbed(scenario, raised)
            if any(each.startswith("inference_") for each in raised) and not self.policies[CANDIDATE].queue:
                problem = "has a margin of inference time, which is for a policy with `chunk` or `server`"
                raise InputError(f"{self.suite.path} {problem}. Use `actuator_delay` for this one.")
        fidelity = fidelity_of(engine, scenario)
        check_supported(contract, self.robot, scenario, fidelity)
        check_perturbations(engine, scenario)
        for policy in self.policies.values():
            check_sensors(policy, self.robot, scenario)
        world = self.dispatcher.add(world_pack(path, visuals=case.fidelity == RENDERED))
        return Tally(case, engine, world, len(self.policies) > 1, sweepable and fidelity != FAST)

    def _task(self, tally: Tally, purpose: str, role: str, seed: int, engine: str, **changes: float) -> Task:
        scenario = msgspec.structs.replace(perturbed(drawn(tally.case.scenario, seed), changes), world=None)
        packs = self.robot_digest, self.policy_digests[role], tally.world
        return (tally, purpose, role), Job(*packs, scenario, seed, engine, self.dispatcher.identity(engine))

    def _run(self, tasks: Iterable[Task], may_stop: bool = False) -> Generator[Episode, None, None]:
        with closing(self.dispatcher.outcomes(tasks, may_stop)) as outcomes:
            for (tally, purpose, role), job, outcome in outcomes:
                episode = tally.add(purpose, role, job, outcome)
                self.on_episode(tally, episode)
                yield episode

    def _counted_tasks(self, tally: Tally) -> Iterator[Task]:
        for index in range(tally.case.episodes):
            for role in tally.roles:
                yield self._task(tally, COUNTED, role, tally.seed(self.seed, COUNTED, index), tally.engine)

    def counted(self, role: str = CANDIDATE) -> list[Outcome]:
        return [outcome for tally in self.tallies for outcome in tally.counted(role)]

    def verdict(self, tally: Tally) -> str:
        return worst_of(tally.findings(self.confidence, self.suite.settings.regression_margin))

    @property
    def judges_calibration(self) -> bool:
        return bool(self.suite.settings.calibration_error and self.policies[CANDIDATE].contract.confidence)

    def _count(self, tally: Tally) -> bool:
        """Runs its episodes until it is settled. True if it has failed."""
        if not tally.of(COUNTED):
            with closing(self._run(self._counted_tasks(tally), may_stop=True)) as episodes:
                for episode in episodes:
                    verdict = self.verdict(tally) if episode.role == tally.roles[-1] else INCONCLUSIVE
                    if verdict == FAIL or (verdict != INCONCLUSIVE and not self.judges_calibration):
                        break
        return self.verdict(tally) == FAIL

    def _sweep(self) -> bool:
        """Rounds of MuJoCo episodes on seeds of their own. True once a scenario has failed."""
        done, total = 0, self.suite.settings.sweep
        while done < total:
            indices, unsettled = range(done, min(max(3 * done, _FIRST_ROUND), total)), self._unexplored()
            done = indices.stop
            tasks = (
                self._task(tally, SWEEP, CANDIDATE, tally.seed(self.seed, SWEEP, index), FAST_ENGINE)
                for tally in unsettled
                for index in indices
            )
            list(self._run(tasks))
            suspects = {
                tally: [each for each in tally.of(SWEEP)[indices.start :] if each.outcome.is_defect]
                for tally in unsettled
            }
            for tally in sorted(unsettled, key=lambda each: -len(suspects[each])):
                again = suspects[tally][:_CONFIRMED_PER_ROUND]
                tasks = (self._task(tally, CONFIRMATION, CANDIDATE, e.seed, REFERENCE_ENGINE) for e in again)
                confirmed = list(self._run(tasks))
                if any(each.outcome.is_defect for each in confirmed) and self._count(tally):
                    return True
        return False

    def _unexplored(self) -> list[Tally]:
        return [tally for tally in self.tallies if tally.sweepable and not tally.of(COUNTED)]

    def _run_tiered(self) -> bool:
        failed = self._sweep() or any(map(self._count, self.tallies))
        # The sweep shows where only MuJoCo fails. This shows where only Gazebo does.
        mirrors = (
            self._task(tally, MIRROR, CANDIDATE, each.seed, FAST_ENGINE)
            for tally in self.tallies
            for each in tally.of(COUNTED)
            if tally.sweepable and each.outcome.is_defect
        )
        list(self._run(mirrors))
        return failed

    def _ablate(self, tally: Tally) -> None:
        """Runs a failure again without each perturbation in turn, in MuJoCo where that fails too."""
        cheap = [each for each in tally.of(MIRROR) if each.outcome.is_defect]
        failures = cheap or [each for each in tally.of(COUNTED) if each.outcome.is_defect]
        tasks = (
            self._task(tally, ABLATION, CANDIDATE, each.seed, each.engine, **{name: getattr(USUAL, name)})
            for each in failures[: 1 if self.stops_early else _ABLATED_EPISODES]
            for name in each.perturbations
        )
        list(self._run(tasks))

    def _margin(self, tally: Tally, wanted: Margin, role: str) -> float | None:
        def tolerates(value: float) -> bool:
            seeds = (tally.seed(self.seed, MARGIN, index) for index in range(wanted.seeds))
            change = {wanted.perturbation: round(value) if is_count(wanted.perturbation) else round(value, 9)}
            tasks = (self._task(tally, MARGIN, role, seed, tally.engine, **change) for seed in seeds)
            episodes = list(self._run(tasks))
            if len(episodes) < wanted.seeds:
                raise _OutOfTimeError
            return all(each.outcome.status == SUCCESS for each in episodes)

        return margin(tolerates, wanted.up_to, wanted.resolution, wanted.perturbation in DOWNWARD)

    def measure_margins(self) -> None:
        tally = next(each for each in self.tallies if each.case is self.suite.cases[0])
        for wanted in self.suite.settings.margins:
            try:
                found = {role: self._margin(tally, wanted, role) for role in tally.roles}
            except _OutOfTimeError:
                return
            searched = wanted.up_to, wanted.resolution, wanted.perturbation in DOWNWARD
            ends = [role for role, each in found.items() if is_at_the_end(each, *searched)]
            self.margins.append(recast(wanted, MarginRecord, at_least=ends, engine=tally.engine, **found))

    @property
    def operating_limits(self) -> OperatingLimits:
        return limits_from(self.margins, self.suite.cases[0].scenario, self.robot)

    def search(self, episodes: int, sampler_for: Callable[[dict[str, Spread], int], Sampler | None]) -> None:
        """Looks for failures within each scenario's spreads. What it finds enters no rate and no verdict."""
        for tally in self.tallies:
            seeds = [tally.seed(self.seed, SEARCH, index) for index in range(episodes)]
            sampler = sampler_for(unusual(tally.case.scenario.perturbations), seeds[0])
            engine = FAST_ENGINE if self.engine == TIERED and tally.sweepable else tally.engine
            if sampler is None:
                continue
            for first in range(0, episodes, _SEARCHED_AT_ONCE):
                draws = {n: sampler.draw(n) for n in range(first, min(first + _SEARCHED_AT_ONCE, episodes))}
                tasks = (
                    self._task(tally, SEARCH, CANDIDATE, seeds[n], engine, **e[1]) for n, e in draws.items()
                )
                for episode, (point, _) in zip(list(self._run(tasks)), draws.values(), strict=False):
                    if episode.outcome.status != LOST:
                        sampler.learn(point, float(episode.outcome.is_defect))

    def run(self) -> None:
        for tally in self.tallies:
            self.dispatcher.warm_up(tally.engine)
        settled_early = False
        if self.engine == TIERED:
            self.dispatcher.warm_up(FAST_ENGINE)
            settled_early = self._run_tiered()
        elif self.stops_early:
            list(map(self._count, self.tallies))
        else:
            list(self._run(task for tally in self.tallies for task in self._counted_tasks(tally)))
        for tally in self.tallies:
            if self.verdict(tally) == FAIL:
                self._ablate(tally)
        if not settled_early:
            self.measure_margins()
