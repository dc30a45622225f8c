"""Which episodes are run, on which engine and in which order."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, Protocol

import msgspec

from sim2real_ros.evaluation.episodes import LOST, SUCCESS, Job
from sim2real_ros.evaluation.packs import policy_pack, robot_pack, twin_sha256, world_pack
from sim2real_ros.evaluation.suite import Case, Margin, Suite, suite_sha256
from sim2real_ros.evaluation.sweep import is_at_the_end, margin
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
    is_defect,
    worst_of,
)
from sim2real_ros.evaluation.workers.dispatch import Dispatcher
from sim2real_ros.metrics.exercise import purpose_of
from sim2real_ros.metrics.intervals import Confidence
from sim2real_ros.metrics.provenance import policy_named, robot_named
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.engines import FAST_ENGINE, REFERENCE_ENGINE, check_perturbations, fidelity_of
from sim2real_ros.sim.scenario.perturbations import USUAL, is_count, unusual
from sim2real_ros.sim.scenario.scenario_file import FAST, RENDERED, drawn, perturbed
from sim2real_ros.sim.sensors.available import check_sensors
from sim2real_ros.sim.world.world_contract import check_supported, contract_of
from sim2real_ros.sim.world.world_file import read_world, world_path

TIERED = "tiered"
_FIRST_ROUND = 2
_CONFIRMED_PER_ROUND = 2
_ABLATED_EPISODES = 2
# Fixed, so that what a search draws does not depend on the number of workers.
_SEARCHED_AT_ONCE = 16
Order = tuple[tuple[Tally, str, str], Job]


class Sampler(Protocol):
    def draw(self, number: int) -> tuple[Any, dict[str, Any]]:
        """A point to tell it about later, and the perturbations there."""

    def learn(self, point: Any, failure: float) -> None: ...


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
        self.stops_early = engine == TIERED or budgeted
        self.confidence = Confidence(suite.settings.error_rate, anytime=self.stops_early)
        self.robot_digest = dispatcher.add(robot_pack(robot))
        self.policy_digests = {role: dispatcher.add(policy_pack(each)) for role, each in policies.items()}
        self.tallies = [self._tally(case) for case in suite.by_priority]
        named = {
            role: plain(policy_named(policies[role], robot)) | {"pack": each}
            for role, each in self.policy_digests.items()
        }
        # Taken now, so that a file edited meanwhile is not named as the one that ran.
        self.subjects = {
            "robot": plain(robot_named(robot)) | {"pack": self.robot_digest},
            "twin_sha256": twin_sha256(robot),
            "policy": named[CANDIDATE],
            "incumbent": named.get(INCUMBENT),
            "suite": {
                "name": suite.settings.name,
                "file": str(suite.path),
                "sha256": suite_sha256(suite, robot),
            },
        }
        self.margins: list[dict[str, Any]] = []
        self.on_episode: Callable[[Tally, Episode], None] = lambda tally, episode: None

    def _tally(self, case: Case) -> Tally:
        path = world_path(case.scenario)
        contract = contract_of(read_world(path).findall("world")[0], path)
        sweepable = FAST in contract.fidelity and case.fidelity != RENDERED
        engine = self.engine
        if engine == TIERED:
            engine = FAST_ENGINE if sweepable and case.fidelity == FAST else REFERENCE_ENGINE
        scenario = case.scenario
        if case is self.suite.cases[0]:
            raised = {each.perturbation: each.up_to for each in self.suite.settings.margins}
            scenario = msgspec.structs.replace(
                scenario, perturbations=msgspec.structs.replace(scenario.perturbations, **raised)
            )
        fidelity = fidelity_of(engine, scenario)
        check_supported(contract, self.robot, scenario, fidelity)
        check_perturbations(engine, scenario)
        for policy in self.policies.values():
            check_sensors(policy, self.robot, scenario)
        world = self.dispatcher.add(world_pack(path, visuals=case.fidelity == RENDERED))
        return Tally(case, engine, world, len(self.policies) > 1, sweepable and fidelity != FAST)

    def _order(self, tally: Tally, purpose: str, role: str, seed: int, engine: str, **changes: Any) -> Order:
        scenario = msgspec.structs.replace(perturbed(drawn(tally.case.scenario, seed), changes), world=None)
        packs = self.robot_digest, self.policy_digests[role], tally.world
        return (tally, purpose, role), Job(*packs, scenario, seed, engine, self.dispatcher.identity(engine))

    def _run(self, orders: Iterable[Order], may_stop: bool = False) -> Generator[Episode, None, None]:
        with closing(self.dispatcher.outcomes(orders, may_stop)) as outcomes:
            for (tally, purpose, role), job, outcome in outcomes:
                episode = tally.add(purpose, role, job, outcome)
                self.on_episode(tally, episode)
                yield episode

    def _counted_orders(self, tally: Tally) -> Iterator[Order]:
        for index in range(tally.case.episodes):
            for role in tally.roles:
                yield self._order(tally, COUNTED, role, tally.seed(self.seed, COUNTED, index), tally.engine)

    def standing(self, tally: Tally) -> str:
        return worst_of(tally.findings(self.confidence, self.suite.settings.regression_margin))

    @property
    def judges_calibration(self) -> bool:
        return bool(self.suite.settings.calibration_error and self.policies[CANDIDATE].contract.confidence)

    def _count(self, tally: Tally) -> bool:
        """Runs its episodes until it is settled. True if it has failed."""
        if not tally.of(COUNTED):
            with closing(self._run(self._counted_orders(tally), may_stop=True)) as episodes:
                for episode in episodes:
                    standing = self.standing(tally) if episode.role == tally.roles[-1] else INCONCLUSIVE
                    if standing == FAIL or (standing != INCONCLUSIVE and not self.judges_calibration):
                        break
        return self.standing(tally) == FAIL

    def _sweep(self) -> bool:
        """Rounds of MuJoCo episodes on seeds of their own. True once a scenario has failed."""
        done, total = 0, self.suite.settings.sweep
        while done < total:
            indices, open_ones = range(done, min(max(3 * done, _FIRST_ROUND), total)), self._unexplored()
            done = indices.stop
            orders = (
                self._order(tally, SWEEP, CANDIDATE, tally.seed(self.seed, SWEEP, index), FAST_ENGINE)
                for tally in open_ones
                for index in indices
            )
            list(self._run(orders))
            suspects = {
                tally: [each for each in tally.of(SWEEP)[indices.start :] if is_defect(each.outcome)]
                for tally in open_ones
            }
            for tally in sorted(open_ones, key=lambda each: -len(suspects[each])):
                again = suspects[tally][:_CONFIRMED_PER_ROUND]
                confirmed = list(
                    self._run(
                        self._order(tally, CONFIRMATION, CANDIDATE, e.seed, REFERENCE_ENGINE) for e in again
                    )
                )
                if any(is_defect(each.outcome) for each in confirmed) and self._count(tally):
                    return True
        return False

    def _unexplored(self) -> list[Tally]:
        return [tally for tally in self.tallies if tally.sweepable and not tally.of(COUNTED)]

    def _run_tiered(self) -> bool:
        failed = self._sweep() or any(map(self._count, self.tallies))
        # The sweep shows where only MuJoCo fails. This shows where only Gazebo does.
        mirrors = (
            self._order(tally, MIRROR, CANDIDATE, each.seed, FAST_ENGINE)
            for tally in self.tallies
            for each in tally.of(COUNTED)
            if tally.sweepable and is_defect(each.outcome)
        )
        list(self._run(mirrors))
        return failed

    def _ablate(self, tally: Tally) -> None:
        """Runs a failure again without each perturbation in turn, in MuJoCo where that fails too."""
        cheap = [each for each in tally.of(MIRROR) if is_defect(each.outcome)]
        failures = cheap or [each for each in tally.of(COUNTED) if is_defect(each.outcome)]
        orders = (
            self._order(tally, ABLATION, CANDIDATE, each.seed, each.engine, **{name: getattr(USUAL, name)})
            for each in failures[: 1 if self.stops_early else _ABLATED_EPISODES]
            for name in each.perturbations
        )
        list(self._run(orders))

    def _margin(self, tally: Tally, wanted: Margin, role: str) -> float | None:
        def bears(value: float) -> bool:
            seeds = (tally.seed(self.seed, MARGIN, index) for index in range(wanted.seeds))
            change = {wanted.perturbation: round(value) if is_count(wanted.perturbation) else round(value, 9)}
            episodes = list(
                self._run(self._order(tally, MARGIN, role, e, tally.engine, **change) for e in seeds)
            )
            if len(episodes) < wanted.seeds:
                raise _OutOfTimeError
            return all(each.outcome.status == SUCCESS for each in episodes)

        return margin(bears, wanted.up_to, wanted.resolution)

    def _measure_margins(self) -> None:
        tally = next(each for each in self.tallies if each.case is self.suite.cases[0])
        for wanted in self.suite.settings.margins:
            try:
                found = {role: self._margin(tally, wanted, role) for role in tally.roles}
            except _OutOfTimeError:
                return
            open_ended = [
                role for role, e in found.items() if is_at_the_end(e, wanted.up_to, wanted.resolution)
            ]
            self.margins.append(
                msgspec.to_builtins(wanted) | found | {"at_least": open_ended, "engine": tally.engine}
            )

    def search(self, episodes: int, sampler_for: Callable[[dict[str, Any], int], Sampler | None]) -> None:
        """Looks for failures within each scenario's spreads. What it finds enters no rate and no verdict."""
        for tally in self.tallies:
            seeds = [tally.seed(self.seed, SEARCH, index) for index in range(episodes)]
            sampler = sampler_for(unusual(tally.case.scenario.perturbations), seeds[0])
            engine = FAST_ENGINE if self.engine == TIERED and tally.sweepable else tally.engine
            for first in range(0, episodes, _SEARCHED_AT_ONCE) if sampler else ():
                assert sampler
                draws = {n: sampler.draw(n) for n in range(first, min(first + _SEARCHED_AT_ONCE, episodes))}
                orders = (
                    self._order(tally, SEARCH, CANDIDATE, seeds[n], engine, **e[1]) for n, e in draws.items()
                )
                for episode, (point, _) in zip(list(self._run(orders)), draws.values(), strict=False):
                    if episode.outcome.status != LOST:
                        sampler.learn(point, float(is_defect(episode.outcome)))

    def run(self) -> None:
        for engine in {tally.engine for tally in self.tallies} | (
            {FAST_ENGINE} if self.engine == TIERED else set()
        ):
            self.dispatcher.warm_up(engine)
        settled_early = False
        if self.engine == TIERED:
            settled_early = self._run_tiered()
        elif self.stops_early:
            list(map(self._count, self.tallies))
        else:
            list(self._run(order for tally in self.tallies for order in self._counted_orders(tally)))
        for tally in self.tallies:
            if self.standing(tally) == FAIL:
                self._ablate(tally)
        if not settled_early:
            self._measure_margins()
