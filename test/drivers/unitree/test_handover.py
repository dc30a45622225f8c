"""Who drives the motors, with injected time."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.drivers.unitree.handover import Handover
from sim2real_ros.drivers.unitree.motion_switcher import CHECK_MODE, RELEASE_MODE, Reply
from sim2real_ros.drivers.unitree.params import setup_of
from sim2real_ros.drivers.unitree.readings import Readings
from sim2real_ros.robot.commands import KD, KP
from support.unitree import LYING, MS, STANDING, remote, robot, state_frame

STEP = 10


class Bench:
    """A robot with its own controller, and a supervisor. Their attributes say what they do."""

    def __init__(self, setup):
        self.setup, self.readings = setup, Readings(setup)
        self.handover = Handover(setup, self.readings)
        self.now = 1000 * MS
        self.state, self.sends_states, self.reads = {}, True, True
        self.controller, self.answers, self.lets_go, self.controller_pushes = "ai", True, True, True
        self.controller_is_seen, self.rival = True, False
        self.arming = self.commanding = False
        self.requests, self.written = [], []

    def _frame(self, pushes):
        frame = np.zeros((5, len(self.setup.damping)))
        frame[KP], frame[KD] = 40 * pushes, 1
        return frame

    def run(self, milliseconds, **changes):
        """What was written meanwhile: each of `drive`, `damp` and None."""
        assert set(changes) <= set(vars(self))
        vars(self).update(changes)
        handover, before, state = self.handover, len(self.written), state_frame(self.setup, **self.state)
        for _ in range(milliseconds // STEP):
            now = self.now = self.now + STEP * MS
            if self.sends_states:
                self.readings.hear(state, now)
            if self.rival or (self.controller and self.controller_is_seen):
                handover.hear_rival(self._frame(self.rival or self.controller_pushes), now)
            if self.arming and not handover.in_control:
                handover.want_control(now)
            if self.commanding:
                handover.command(np.full((5, len(self.setup.joints)), 7.0), now)
            command, request = handover.step(now)
            handover.has_reader = command is not None and self.reads
            self.written.append(self._kind_of(command))
            if request:
                self._answer(request)
        return set(self.written[before:])

    def _kind_of(self, command):
        if command is None or command[KP].any():
            return None if command is None else "drive"
        assert (command[:KD].any(), command[KD].tolist()) == (False, self.setup.damping)
        return "damp"

    def _answer(self, request):
        self.requests.append(request.api)
        if request.api == RELEASE_MODE and self.lets_go:
            self.controller = ""
        if self.answers and request.api == CHECK_MODE:
            self.handover.hear_reply(Reply(request, 0, self.controller), self.now)
        elif self.answers:
            self.handover.hear_reply(Reply(request, 0 if self.lets_go else 7002), self.now)

    def driving(self):
        self.run(3000, arming=True, commanding=True)
        assert self.run(100, arming=False) == {"drive"}
        return self


@pytest.fixture(scope="module")
def setups(tmp_path_factory):
    return {model: setup_of(robot(tmp_path_factory.mktemp("robots"), model)) for model in ("go2", "g1")}


@pytest.fixture
def go2(setups):
    return Bench(setups["go2"])


@pytest.fixture
def g1(setups):
    return Bench(setups["g1"])


def changed(bench, **changes):
    return Bench(msgspec.structs.replace(bench.setup, **changes))


def test_nothing_is_asked_or_written_before_arming(go2):
    assert (go2.run(5000, commanding=True), go2.requests) == ({None}, [])


def test_nor_in_a_stage_that_only_listens(go2):
    bench = changed(go2, listens_only=True)
    assert (bench.run(5000, arming=True, commanding=True, controller=""), bench.requests) == ({None}, [])


def test_the_controller_is_released_once_and_seen_to_be_gone_before_the_first_frame(go2):
    while go2.run(STEP, arming=True, commanding=True) == {None}:
        assert go2.now < 4000 * MS
    assert (go2.requests.count(RELEASE_MODE), go2.requests[0], go2.requests[-1]) == (
        1,
        CHECK_MODE,
        CHECK_MODE,
    )
    assert (go2.written[-1], go2.controller, go2.handover.warning) == ("damp", "", "")
    go2.driving()


def test_a_controller_that_is_already_off_is_not_released(go2):
    go2.run(0, controller="", state={"knees": STANDING})
    assert RELEASE_MODE not in go2.driving().requests


@pytest.mark.parametrize("state", [{"knees": STANDING}, {"speed": 1.0}, {"knees": np.nan}])
def test_a_go2_is_released_only_lying_still(go2, state):
    assert go2.run(5000, arming=True, state=state) == {None}
    assert "Lay it down" in go2.handover.warning
    go2.run(490, state={"knees": LYING})
    assert RELEASE_MODE not in go2.requests
    go2.driving()


@pytest.mark.parametrize(("pushes", "torque"), [(True, 0.0), (False, 12.0)])
def test_a_g1_is_released_only_when_nothing_holds_it_up(g1, pushes, torque):
    assert g1.run(5000, arming=True, controller_pushes=pushes, state={"torque": torque}) == {None}
    assert ("Hang it up" in g1.handover.warning, RELEASE_MODE in g1.requests) == (True, False)
    g1.run(0, controller_pushes=False, state={})
    g1.driving()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (
            {"lets_go": False, "controller_is_seen": False},
            "`ai` has not ended yet (it answered with the error 7002)",
        ),
        ({"answers": False, "controller": ""}, "motion_switcher: false"),
        ({"controller": "", "rival": True}, "another program writes rt/lowcmd"),
        ({"controller": "", "sends_states": False}, "rt/lowstate went silent"),
        ({"state": {"remote": remote("L2", "B")}}, "stop button"),
    ],
)
def test_what_bars_taking_over_is_said(go2, changes, said):
    assert go2.run(8000, arming=True, commanding=True, **changes) == {None}
    assert said in go2.handover.warning
    assert (RELEASE_MODE in go2.requests) == ("lets_go" in changes)


def test_without_a_motion_switcher_another_writer_still_bars_it(go2):
    bench = changed(go2, motion_switcher=False)
    assert bench.run(3000, arming=True) == {None}
    bench.run(0, controller="")
    assert bench.driving().requests == []


def test_a_reply_to_someone_else_is_not_ours(go2):
    go2.run(2000, arming=True, answers=False, controller_is_seen=False)
    go2.handover.hear_reply(Reply((go2.now + 1, CHECK_MODE), 0, ""), go2.now)
    assert go2.run(500) == {None}


def test_no_control_while_nothing_reads_our_frames(go2):
    assert "drive" not in go2.run(5000, arming=True, commanding=True, reads=False)
    assert go2.handover.warning == "nothing reads rt/lowcmd"


def test_no_control_while_the_ankles_are_in_parallel_mode(g1):
    assert "drive" not in g1.run(3000, arming=True, commanding=True, controller="", state={"mode_pr": 1})
    g1.run(0, state={})
    assert g1.driving().run(100, state={"mode_pr": 1}) == {"damp"}


def test_an_arming_that_is_called_off_after_the_release_ends_in_damping(go2):
    while go2.controller:
        go2.run(STEP, arming=True)
    go2.run(STEP, arming=False)
    go2.handover.end(go2.now)
    while not go2.handover.may_exit(go2.now):
        go2.run(STEP)
    assert go2.written[-50:] == ["damp"] * 50


@pytest.mark.parametrize(
    ("fault", "cure", "within", "said"),
    [
        ({"commanding": False}, {"commanding": True}, 100, "command.timeout"),
        ({"sends_states": False}, {"sends_states": True}, 100, "went silent"),
        ({"state": {"tick": 5}}, {"state": {}}, 110, "went silent"),
        ({"state": {"remote": remote("L2", "B")}}, {"state": {}}, 0, "stop button"),
        ({"rival": True}, {"rival": False}, 0, "another program"),
    ],
)
def test_a_fault_ends_in_damping_until_it_is_armed_again(go2, fault, cure, within, said):
    assert "damp" not in go2.driving().run(within, **fault)
    assert (go2.run(STEP), go2.handover.in_control) == ({"damp"}, False)
    assert go2.run(3000, **cure) == {"damp"}
    assert said in go2.handover.warning
    assert go2.driving().handover.warning == ""


def test_a_request_that_was_under_way_does_not_undo_a_loss(go2):
    go2.driving().run(110, commanding=False)
    assert go2.run(300, arming=True, commanding=True) | go2.run(3000, arming=False) == {"damp"}


def test_a_command_that_waited_in_a_queue_is_as_old_as_it_is(go2):
    go2.driving().handover.command(np.ones((5, 12)), go2.now - 100 * MS)
    assert go2.run(STEP, commanding=False) == {"damp"}


def test_a_test_of_the_time_out_gets_damping_and_keeps_control(go2):
    go2.driving()
    for _ in range(20):
        go2.handover.let_lapse(go2.now)
        written = go2.run(50, commanding=False)
    assert (written, go2.handover.in_control) == ({"damp"}, True)
    assert go2.run(100, commanding=True) == {"drive"}


def test_a_writer_that_stays_is_left_the_robot(go2):
    assert go2.driving().run(100, rival=True) == {"damp"}
    assert go2.run(1000) == {None}


def test_so_is_the_makers_controller_even_if_its_frames_are_not_seen(go2):
    go2.driving().run(510, controller="ai", controller_is_seen=False)
    assert (go2.run(1000), go2.requests.count(RELEASE_MODE)) == ({None}, 1)


def test_the_end_is_half_a_second_of_damping(go2):
    go2.driving().handover.end(go2.now)
    assert not go2.handover.may_exit(go2.now)
    assert go2.run(500, arming=True) == {"damp"}
    assert go2.handover.may_exit(go2.now)


def test_a_link_that_replaces_a_dead_one_only_damps(go2):
    assert changed(go2, damps_at_once=True).run(2000, controller="", commanding=True) == {"damp"}


def test_joints_go_to_their_slots_and_the_other_slots_are_damped(go2):
    go2.driving().handover.command(np.tile(np.arange(12.0), (5, 1)), go2.now)
    command, _ = go2.handover.step(go2.now)
    assert command[0].tolist() == [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8] + [0] * 8
    assert command[:, 12:].T.tolist() == [[0, 0, 0, 0, 1]] * 8


CHANGES = st.one_of(
    *(
        st.fixed_dictionaries({name: st.booleans()})
        for name in ("arming", "commanding", "sends_states", "rival", "answers", "lets_go")
    ),
    st.sampled_from([{"controller": "ai"}, {"arming": True, "commanding": True, "sends_states": True}]),
    st.sampled_from([{"state": e} for e in ({}, {"knees": STANDING}, {"remote": remote("L2", "B")})]),
)


@given(st.booleans(), st.lists(st.tuples(st.sampled_from([120, 400, 1500]), CHANGES), max_size=10))
def test_whatever_happens_it_drives_only_when_all_is_well(setups, starts_driving, story):
    bench = Bench(setups["go2"]).driving() if starts_driving else Bench(setups["go2"])
    for milliseconds, changes in story:
        had_control, releases = bench.handover.in_control, bench.requests.count(RELEASE_MODE)
        could_arm = bench.arming or changes.get("arming") or milliseconds < 400
        bench.run(milliseconds, **changes)
        if bench.written[-1] == "drive":
            assert (bench.commanding, bench.sends_states) == (True, True)
            assert not any((bench.rival, bench.controller, "remote" in bench.state))
            assert had_control or could_arm
        if bench.requests.count(RELEASE_MODE) > releases:
            assert bench.state == {}


def test_the_stop_button_calls_an_arming_off_until_the_next(go2):
    go2.run(500, arming=True, commanding=True, state={"remote": remote("L2", "B")})
    assert (go2.run(9000, state={}), go2.requests.count(RELEASE_MODE)) == ({None}, 0)
    assert "stop button" in go2.handover.warning
    go2.run(500, arming=False)
    go2.driving()


def test_what_another_writer_leaves_behind_is_damped(go2):
    go2.driving().run(11_000)
    assert go2.run(1000, rival=True) == {"damp", None}
    go2.run(300, rival=False)
    assert go2.run(1000) == {"damp"}


@pytest.mark.parametrize(
    ("machine", "fits"), [(0, True), (2, True), (5, True), (4, False), (6, False), (15, True)]
)
def test_a_g1_with_other_motors_than_the_file_is_not_taken_over(g1, machine, fits):
    written = g1.run(3000, arming=True, commanding=True, controller="", state={"mode_machine": machine})
    assert ("drive" in written, "other motors" in g1.handover.warning) == (fits, not fits)
