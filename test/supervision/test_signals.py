"""Several publishers on one signal, told apart by their messages' numbers alone."""

import itertools
import math
import random

import pytest

from sim2real_ros.supervision.signals import MAX_SOURCES, Gauge, Origin, Switch
from support.samples import MS

TIMEOUT = 500 * MS


class Topic:
    def __init__(self):
        self.switch, self.now, self.numbers = Switch(TIMEOUT), 0, {}

    def join(self, name, first=1):
        self.numbers[name] = itertools.count(first)

    def leave(self, name):
        del self.numbers[name]

    def say(self, subscription=0, **values):
        for name, value in values.items():
            self.numbers.setdefault(name, itertools.count(1))
            self.switch.hear(
                value, self.now, Origin(subscription, next(self.numbers[name]), len(self.numbers))
            )

    def repeat(self, seconds, **values):
        for _ in range(round(seconds * 10)):
            self.now += 100 * MS
            self.say(**values)

    @property
    def reads(self):
        return self.switch.raised(self.now), self.switch.live(self.now), self.switch.lost(self.now)


@pytest.fixture
def topic():
    return Topic()


def test_one_publisher_is_followed_at_once(topic):
    for value in (False, True, False):
        topic.say(a=value)
        assert topic.reads == (value, 1, False)


@pytest.mark.parametrize("seed", range(40))
def test_a_held_button_holds_at_any_rates_numbers_and_losses(topic, seed):
    pick = random.Random(seed)
    for name in "abc":
        topic.join(name, pick.choice([1, 2, 30, 5000]))
    periods = {name: pick.choice([1, 2, 4]) for name in "abc"}
    topic.say(a=True)
    for tick in range(400):
        topic.now += 25 * MS
        for name in pick.sample("abc", 3):
            if tick % periods[name] == 0 and pick.random() < 0.1:
                next(topic.numbers[name])
            elif tick % periods[name] == 0:
                topic.say(**{name: name == "a"})
                assert topic.reads[0]
    topic.repeat(2, a=False, b=False, c=False)
    assert topic.reads == (False, 3, False)


@pytest.mark.parametrize("first", [1, 3, 5000])
def test_a_press_that_is_sent_once_outlasts_anothers_heartbeat(topic, first):
    topic.join("b", first)
    topic.say(a=True)
    topic.repeat(3, b=False)
    assert topic.reads == (True, 1, False)
    topic.say(a=False)
    topic.repeat(1, b=False)
    assert topic.reads == (False, 1, False)


def test_a_button_that_dies_is_missed_until_one_takes_its_place(topic):
    topic.repeat(1, a=False, b=False)
    topic.leave("b")
    topic.repeat(5, a=False)
    assert topic.reads == (False, 1, True)
    topic.say(once=False)
    topic.leave("once")
    topic.repeat(1, a=False)
    assert topic.reads == (False, 1, True)
    topic.repeat(0.7, a=False, b=False)
    assert topic.reads == (False, 2, False)


def test_one_restart_does_not_stand_in_for_two_dead_buttons(topic):
    topic.repeat(1, a=False, b=False)
    topic.leave("a"), topic.leave("b")
    topic.now += 1000 * MS
    topic.repeat(5, a=False)
    assert topic.reads == (False, 1, True)


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("forgotten", [False, True], ids=["DDS still counts the dead one", "it left cleanly"])
def test_a_restarted_publisher_replaces_itself(topic, held, forgotten):
    topic.repeat(1, old=held)
    if forgotten:
        topic.leave("old")
    topic.repeat(1, new=False)
    assert topic.reads == (False, 1, False)


def test_the_last_word_of_a_publisher_that_left_stands_until_a_new_one_speaks(topic):
    topic.repeat(1, heartbeat=False)
    topic.say(pressed_once=True)
    topic.leave("pressed_once")
    topic.repeat(2, heartbeat=False)
    assert topic.reads == (True, 1, False)
    topic.say(released_once=False)
    assert topic.reads == (False, 2, False)


def test_a_passing_publisher_does_not_release_one_that_is_still_there(topic):
    topic.say(scanner=True)
    for name in ("first", "second"):
        topic.now += 1000 * MS
        topic.say(**{name: False})
        topic.leave(name)
        assert topic.reads[0]


def test_one_that_repeats_only_while_it_is_held_is_no_heartbeat(topic):
    topic.repeat(2, joystick=True)
    topic.say(joystick=False)
    topic.now += 5000 * MS
    assert topic.reads == (False, 0, False)


def test_what_was_stored_counts_as_pressed_but_not_as_alive(topic):
    topic.say(subscription=1, a=True)
    topic.switch.count_publishers(1, 1)
    assert (topic.reads, topic.switch.heard()) == ((True, 0, False), True)
    topic.switch.count_publishers(1, 0)
    topic.switch.count_publishers(0, 0)
    assert (topic.reads[0], topic.switch.heard(), topic.switch.published) == (False, False, False)


def test_without_sequence_numbers_a_repeated_press_still_holds():
    switch = Switch(TIMEOUT)
    for tick in range(200):
        switch.hear(tick % 20 == 0, tick * 50 * MS, Origin(0, None, 2))
        assert (switch.raised(tick * 50 * MS), switch.live(tick * 50 * MS)) == (True, 2)


@pytest.mark.parametrize("seed", range(40))
def test_publishers_that_all_count_from_one_and_send_on_change_never_lose_a_press(topic, seed):
    pick, held = random.Random(seed), {}
    for name in "abc":
        topic.join(name)
    for name in pick.choices("abc", k=60):
        held[name] = not held[name] if name in held else pick.random() < 0.5
        topic.now += 1000 * MS
        topic.say(**{name: held[name]})
        assert topic.switch.raised(topic.now + 999 * MS) or not any(held.values())


def test_a_passing_false_does_not_jam_a_button(topic):
    topic.say(button=True)
    topic.say(passing=False)
    topic.leave("passing")
    topic.now += 1000 * MS
    topic.say(button=False)
    assert not topic.reads[0]


@pytest.mark.parametrize("same_publisher", [False, True])
def test_stored_messages_whose_numbers_follow_each_other_release_only_once_all_are_heard(same_publisher):
    switch = Switch(TIMEOUT)
    for number, value in ((2, True), (3, False), *[(1, False)] * same_publisher):
        switch.hear(value, 0, Origin(1, number, 2, durable=True))
    assert switch.raised(5000 * MS) != same_publisher
    switch.hear(False, 5000 * MS, Origin(1, 4, 2, durable=True))
    assert not switch.raised(5000 * MS)


def test_a_burst_of_losses_beside_a_mute_publisher_is_no_lost_heartbeat(topic):
    topic.join("mute")
    topic.repeat(1, a=False)
    topic.join("a", 100)
    for _ in range(20):
        topic.repeat(0.1, a=False)
        assert not topic.reads[2]


def test_readings_that_share_a_label_each_stand_for_their_time():
    gauge = Gauge(TIMEOUT)
    for tick in range(30):
        gauge.hear(95.0 - tick / 10 if tick % 4 == 0 else 40.0, tick * 100 * MS, Origin(publishers=2))
        assert gauge.readings(tick * 100 * MS)[""] > 90
    gauge.hear(40.0, 3400 * MS, Origin(publishers=2))
    assert gauge.readings(3400 * MS) == {"": 40}
    assert math.isnan(gauge.readings(4000 * MS)[""])


def test_labels_without_end_cannot_fill_the_memory():
    gauge = Gauge(TIMEOUT)
    for label in range(2 * MAX_SOURCES):
        gauge.hear(40.0, 0, Origin(label=str(label)))
    gauge.hear(95.0, 0, Origin(label="0"))
    assert (len(gauge.readings(0)), gauge.readings(0)["0"]) == (MAX_SOURCES, 95)
