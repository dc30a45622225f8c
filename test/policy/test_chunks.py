"""Chunks in injected time. The model answers with the ticks that its steps are meant for."""

import itertools
import struct
import threading
import time

import numpy as np
import pytest

from sim2real_ros.api import InputError, Unobservable
from sim2real_ros.loop.runner import Runner
from sim2real_ros.robot.commands import HOLDING, Applied
from sim2real_ros.robot.samples import ImageSample, PackedImage
from support.files import arm, arm_policy
from support.samples import PERIOD, joints, state, targets

LENGTH = 20


class Player:
    """The shoulder is a clock, in thousandths. The elbow's target tells which observation a step is from."""

    def __init__(self, folder, seconds=0.0, jitter=0.0, role="incumbent", seed=0, **chunk):
        robot, weights = arm(folder), np.array([[1.0, 1.0] * LENGTH, [0.0] * 2 * LENGTH])
        steps = np.column_stack([np.arange(LENGTH) / 1000, np.zeros(LENGTH)]).ravel()
        policy = arm_policy(folder, robot, weights, steps, chunk={"length": LENGTH} | chunk)
        self.runner, self.role, self.now, self.notes = Runner(robot, policy, PERIOD, role=role), role, 0, []
        self.runner.chunks.slow_down(seconds, jitter, seed)

    def tick(self, count=1, source=None, canary="", elbow=0):
        """Rows of the two targets, in ticks."""
        rows = []
        for _ in range(count):
            self.now += 1
            stamp = self.now * PERIOD
            self.runner.hub.add("joint_states", joints(stamp, (self.now / 1000, elbow)), stamp)
            _, command, note = self.runner.tick(stamp, stamp)
            self.runner.hear(
                Applied(stamp, targets(-1, -1) if source else command, source or self.role, canary)
            )
            rows.append([np.nan] * 2 if command is None else command[0] * 1000)
            self.notes.append(note)
        return np.array(rows).round(3)

    @property
    def record(self):
        return self.runner.record().chunks


def test_a_quick_model_is_asked_after_the_steps_that_are_to_be_executed(tmp_path):
    assert Player(tmp_path, execute=3).tick(7).tolist() == [
        [1, 1],
        [2, 1],
        [3, 1],
        [4, 4],
        [5, 4],
        [6, 4],
        [7, 7],
    ]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("execute", [2, 12])
def test_with_slow_inference_each_step_is_played_at_its_own_time_and_none_is_missed(tmp_path, seed, execute):
    player = Player(tmp_path, 0.1, 0.02, seed=seed, execute=execute)
    rows = player.tick(600)
    assert rows[:, 0].tolist() == list(range(1, 601))
    assert (player.record.dry_ticks, player.record.held_ticks) == (0, 0)
    assert player.record.inference_time.p50 == pytest.approx(0.1, abs=0.015)


def test_once_it_has_been_timed_a_model_is_asked_before_its_chunk_is_used_up(tmp_path):
    player = Player(tmp_path, 0.1)
    player.tick(10, "start")
    player.tick(30)
    assert np.diff(player.tick(200)[:, 0]).tolist() == [1] * 199
    assert player.record.dry_ticks == 0


def test_one_chunk_fades_into_the_next(tmp_path):
    def jumps(**keys):
        return np.diff(Player(tmp_path, 0.1, execute=10, **keys).tick(100)[30:, 1]).max()

    assert (jumps(blend=0), jumps(blend=4), jumps() < 2) == (
        pytest.approx(8, abs=2),
        pytest.approx(1.8, abs=0.3),
        True,
    )


def test_a_deadline_is_missed_only_when_the_queue_runs_dry(tmp_path):
    player = Player(tmp_path, 0.5, execute=2)
    rows = player.tick(25)
    assert (rows[:LENGTH, 0].tolist(), np.isnan(rows[LENGTH:]).all()) == (list(range(1, 21)), True)
    assert ("ran dry" in player.notes[-1], player.record.dry_ticks) == (True, 5)


def test_at_the_start_it_holds_the_robot_and_then_drops_no_step(tmp_path):
    player = Player(tmp_path, 0.1, execute=5)
    player.tick(13, "start")
    rows = player.tick(15)
    held = np.flatnonzero(rows[:, 0] == -1000)
    assert held.tolist() == list(range(len(held)))
    assert 5 <= len(held) <= 10
    # It is the first step, for an observation after the start.
    assert rows[len(held), 0] == rows[len(held), 1] > 13


def test_waiting_on_each_chunk_holds_still_and_plays_it_from_its_first_step(tmp_path):
    player = Player(tmp_path, 0.06, execute=3, wait=True)
    assert player.tick(10)[:, 0].tolist() == [1, 2, 3, 3, 3, 3, 4, 5, 6, 6]
    assert (player.record.dry_ticks, player.record.held_ticks) == (0, 4)


def test_a_rollback_discards_the_queue_and_the_answer_on_its_way(tmp_path):
    player = Player(tmp_path, 0.1, role="candidate", execute=2)
    player.tick(10, canary="canary")
    player.tick(1, "incumbent", "rolled_back")
    later = player.tick(20, "incumbent", "rolled_back")[:, 1]
    assert ((later == 0) | (later > 11)).all()
    assert later[-1] > 11


def test_ticks_that_are_lost_do_not_delay_the_steps(tmp_path):
    player = Player(tmp_path)
    player.tick(2)
    player.now += 3
    assert player.tick().tolist() == [[6, 1]]


def test_a_policy_that_takes_over_with_no_chunk_holds_the_joints_and_not_the_others_command(tmp_path):
    player = Player(tmp_path, 0.1, execute=2, wait=True)
    player.tick(2)
    assert player.tick(3, "candidate")[1:].tolist() == [[4, 0], [5, 0]]
    assert player.notes[-1] == HOLDING


def test_on_standby_the_first_chunk_too_is_played_at_its_own_time(tmp_path):
    player = Player(tmp_path, 0.1, role="candidate", execute=5)
    player.tick(8, "start")
    assert player.tick(30, "incumbent")[12:, 0].tolist() == list(range(21, 39))


def test_after_a_long_gap_it_holds_still_and_misses_no_deadline(tmp_path):
    player = Player(tmp_path, 0.1, execute=5)
    player.tick(4)
    player.runner.policy.reset()
    player.now += 200
    assert (np.isfinite(player.tick(20)).all(), player.record.dry_ticks) == (True, 0)


def test_efforts_are_not_held(tmp_path):
    robot, keys = arm(tmp_path), {"actions": [{"type": "effort"}]}
    with pytest.raises(InputError, match="efforts cannot"):
        arm_policy(tmp_path, robot, chunk={"length": 1, "wait": True}, **keys)
    runner = Runner(robot, arm_policy(tmp_path, robot, chunk={"length": 1}, **keys), PERIOD)
    runner.chunks.slow_down(0.1, 0, 0)
    for stamp in (PERIOD, 2 * PERIOD):
        runner.hub.add("joint_states", joints(stamp, (0.1, 0.2)), stamp)
        _, command, note = runner.tick(stamp, stamp)
        runner.hear(Applied(stamp, np.full((5, 2), 3.0), "candidate"))
        runner.policy.forget()
    assert (command, "efforts cannot hold" in note) == (None, True)


def test_in_wall_time_no_tick_decodes_an_image(tmp_path):
    robot, threads = arm(tmp_path, cameras={"top": {}}), []
    terms = [{"term": "camera", "camera": "top", "size": [1, 1, 1]}, {"term": "joint_position"}]
    policy = arm_policy(tmp_path, robot, np.eye(3, 2), observations=terms, chunk={"length": 1})
    Runner(robot, policy, PERIOD, in_wall_time=True)

    def unpack():
        threads.append(threading.current_thread())
        if len(threads) == 1:
            raise struct.error("it is cut off")
        return ImageSample(0, np.full((4, 4, 1), 0.5, np.float32))

    seen, notes, command = state((0.25, 0), cameras={"top": PackedImage(0, unpack)}), [], None
    while command is None and len(notes) < 5000:
        try:
            command = policy.act(seen)
        except Unobservable as error:
            notes.append(str(error))
            time.sleep(0.002)
    assert (command[0].tolist(), threading.current_thread() in threads) == ([0.5, 0.25], False)
    assert "the image of `top` is unusable: it is cut off" in notes


@pytest.mark.parametrize("rate", [55, 60, 62.5, 75, 125])
def test_each_tick_plays_one_step_although_a_sensor_at_another_rate_makes_them_uneven(tmp_path, rate):
    policy, steps = Player(tmp_path, execute=4).runner.policy, []
    stamps = [round(n * 1e9 / rate) for n in range(1, 200)]
    for _, in_a_slot in itertools.groupby(stamps, lambda each: each // PERIOD):
        policy.queue.stamp = next(in_a_slot)
        steps.append(round(policy.act(state((0, 0)))[0, 0] * 1000))
    assert steps == [n % 4 for n in range(len(steps))]


def test_after_a_time_with_no_input_it_holds_still_and_misses_no_deadline(tmp_path):
    player = Player(tmp_path, 0.1, execute=5)
    player.tick(20)
    player.tick(100, elbow=np.nan)
    player.tick(5)
    assert (np.isfinite(player.tick(20)).all(), player.record.dry_ticks) == (True, 0)


@pytest.mark.parametrize("gap", [1.05, 1.2, 1.4, 1.5, 2])
def test_steps_keep_to_their_times_with_a_sensor_that_is_slower_than_the_policy(tmp_path, gap):
    policy = Player(tmp_path, execute=15).runner.policy
    for n in range(1, 200):
        policy.queue.stamp = round(n * gap * PERIOD)
        meant_for = policy.act(state((n * gap / 1000, 0)))[0, 0] * 1000
        assert abs(n * gap - meant_for) < 1.01


@pytest.mark.parametrize("stride", [1, 3, 10])
def test_beside_a_faster_policy_it_does_not_run_dry_while_the_robot_is_parked(tmp_path, stride):
    policy = Player(tmp_path, execute=5).runner.policy
    runner = Runner(arm(tmp_path), policy, PERIOD // stride, role="candidate")
    runner.chunks.slow_down(0.4, 0, 0)
    for n in range(1, 200 * stride):
        stamp = n * PERIOD // stride
        runner.hub.add("joint_states", joints(stamp, (0, 0)), stamp)
        runner.tick(stamp, stamp)
        runner.hear(Applied(stamp, targets(0, 0), "start"))
    assert (runner.record().chunks.dry_ticks, runner.last_note) == (0, "")
