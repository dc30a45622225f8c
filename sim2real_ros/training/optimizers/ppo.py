"""Stable-Baselines3's PPO. The workers collect its episodes, so that they need no PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.files.extras import library
from sim2real_ros.training.checkpoint import Arrays
from sim2real_ros.training.episode import EpisodeSetup
from sim2real_ros.training.models.graphs import Layer, Normalizer, dense_model
from sim2real_ros.training.rollouts import Rollout, RolloutRequest
from sim2real_ros.training.settings import Optimizer

EXTRA = "ppo"
_MINIBATCHES = 4


class Ppo:
    def __init__(
        self, normalizer: Normalizer, hidden: Sequence[int], actions: int, settings: Optimizer, seed: int
    ) -> None:
        self._torch, self._baselines = library("torch", EXTRA), library("stable_baselines3", EXTRA)
        gymnasium = library("gymnasium")
        self._torch.set_num_threads(1)
        self._normalizer, self._seed, self._updates = normalizer, seed, 0
        self.episodes_per_round = settings.episodes or 16
        # It is asked for its spaces, and never stepped.
        spaces = gymnasium.Env()
        spaces.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, normalizer.mean.shape)
        spaces.action_space = gymnasium.spaces.Box(-1.0, 1.0, (actions,))
        self.algorithm = self._baselines.PPO(
            "MlpPolicy",
            spaces,
            learning_rate=settings.learning_rate,
            gamma=settings.discount,
            target_kl=0.05,
            policy_kwargs={"net_arch": list(hidden), "log_std_init": float(np.log(settings.exploration))},
            seed=seed,
            device="cpu",
        )
        self.algorithm.set_logger(self._baselines.common.logger.Logger(None, []))

    def _layers(self) -> list[Layer]:
        policy = self.algorithm.policy
        modules = (e for e in (*policy.mlp_extractor.policy_net, policy.action_net) if hasattr(e, "weight"))
        return [(each.weight.detach().numpy().T, each.bias.detach().numpy()) for each in modules]

    def requests(self, setups: Sequence[EpisodeSetup]) -> list[RolloutRequest]:
        model = dense_model(self._normalizer, self._layers(), None)
        noise = self.algorithm.policy.log_std.detach().exp().numpy()
        return [RolloutRequest(setup, model, noise, keeps_steps=True) for setup in setups]

    def _buffer(self, rollouts: Sequence[Rollout]) -> Any:
        algorithm, tensor = self.algorithm, self._torch.as_tensor
        size, spaces = sum(e.ticks for e in rollouts), (algorithm.observation_space, algorithm.action_space)
        kind = self._baselines.common.buffers.RolloutBuffer
        buffer = kind(size, *spaces, device="cpu", gae_lambda=algorithm.gae_lambda, gamma=algorithm.gamma)
        for rollout in rollouts:
            seen = self._normalizer.apply(rollout.steps.observations).astype(np.float32)
            actions, rewards = rollout.steps.actions, rollout.steps.rewards.copy()
            values, chances, _ = algorithm.policy.evaluate_actions(tensor(seen[:-1]), tensor(actions))
            if not rollout.terminated:
                rewards[-1] += algorithm.gamma * float(algorithm.policy.predict_values(tensor(seen[-1:])))
            for tick in range(rollout.ticks):
                buffer.add(seen[tick], actions[tick], rewards[tick], tick == 0, values[tick], chances[tick])
        buffer.compute_returns_and_advantage(self._torch.zeros(1), np.ones(1, dtype=bool))
        return buffer

    def learn(self, rollouts: Sequence[Rollout]) -> None:
        # Seeded anew for each update, so that a resumed run shuffles as an unbroken one does.
        self._baselines.common.utils.set_random_seed((self._seed + 7919 * self._updates) % 2**32)
        with self._torch.no_grad():
            buffer = self.algorithm.rollout_buffer = self._buffer(rollouts)
        self.algorithm.batch_size = max(-(-buffer.buffer_size // _MINIBATCHES), 2)
        self.algorithm.train()
        self._updates += 1

    def model(self) -> bytes:
        return dense_model(self._normalizer, self._layers(), "Clip")

    def state(self) -> Arrays:
        policy = self.algorithm.policy
        state = {f"weights.{name}": each.numpy() for name, each in policy.state_dict().items()}
        for index, snapshots in policy.optimizer.state_dict()["state"].items():
            state |= {f"adam.{index}.{name}": each.numpy() for name, each in snapshots.items()}
        return state | {"updates": np.array(self._updates)}

    def restore(self, state: Arrays) -> None:
        policy, tensor = self.algorithm.policy, self._torch.tensor
        policy.load_state_dict({name: tensor(state[f"weights.{name}"]) for name in policy.state_dict()})
        adam = policy.optimizer.state_dict()
        for _, index, name in (key.split(".") for key in state if key.startswith("adam.")):
            adam["state"].setdefault(int(index), {})[name] = tensor(state[f"adam.{index}.{name}"])
        policy.optimizer.load_state_dict(adam)
        self._updates = int(state["updates"])
