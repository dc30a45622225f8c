"""Hands a recipe's episodes to the evaluation workers."""

from collections.abc import Sequence
from functools import partial

from sim2real_ros.evaluation.episodes import Job, Outcome
from sim2real_ros.evaluation.packs import Pack, policy_pack, robot_pack, world_pack
from sim2real_ros.evaluation.workers.dispatch import Dispatcher
from sim2real_ros.evaluation.workers.processes import Call
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.portable import CONTRACT, as_json
from sim2real_ros.sim.engines import fidelity_of
from sim2real_ros.sim.scenario.scenario_file import RENDERED
from sim2real_ros.sim.world.world_file import world_path
from sim2real_ros.training.episode import EpisodeSetup
from sim2real_ros.training.recipe import Recipe
from sim2real_ros.training.rollouts import Batch, Rollout, RolloutRequest, run_batch

_BATCHES_PER_WORKER = 2


class WorkerPool:
    def __init__(self, recipe: Recipe, engine: str, dispatcher: Dispatcher) -> None:
        self._recipe, self.engine, self.dispatcher = recipe, engine, dispatcher
        self.robot = dispatcher.add(robot_pack(recipe.robot))
        self.policy = dispatcher.add(Pack(recipe.files | {CONTRACT: as_json(recipe.contract)}))
        self.worlds = {
            each.world: dispatcher.add(world_pack(world_path(each), fidelity_of(engine, each) == RENDERED))
            for each in recipe.curriculum.scenarios
        }
        dispatcher.warm_up(engine)

    def run(self, requests: Sequence[RolloutRequest], labels: tuple[str, ...] = ()) -> list[Rollout]:
        """In the requests' order, and the same however many workers there are."""
        packed = [each.in_world(self.worlds[each.setup.scenario.world]) for each in requests]
        count = min(len(packed), _BATCHES_PER_WORKER * self.dispatcher.width)
        identity, calls = self.dispatcher.identity(self.engine), []
        for share in (packed[first::count] for first in range(count)):
            batch = Batch(self.robot, self.policy, self._recipe.rewards, self.engine, identity, share, labels)
            seconds = sum(each.setup.scenario.duration or 0 for each in share)
            calls.append(Call(run_batch, batch, 120 + 20 * seconds))
        answers = self.dispatcher.values(calls)
        return [answers[index % count][index // count] for index in range(len(packed))]

    def evaluate(self, policy: Policy, setups: Sequence[EpisodeSetup]) -> list[Outcome]:
        """Runs each episode as `sim2real eval` does: through the runner, and under the supervisor."""
        digest, identity = self.dispatcher.add(policy_pack(policy)), self.dispatcher.identity(self.engine)
        job = partial(Job, self.robot, digest)
        jobs = ((None, job(self.worlds[e.world], e, seed, self.engine, identity)) for e, seed, _ in setups)
        return [outcome for _, _, outcome in self.dispatcher.outcomes(jobs)]
