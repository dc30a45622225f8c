"""Which subscriptions a topic gets, and which of their copies are handed on, in injected time."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.feeds.copies import Copies, Copy, Route
from sim2real_ros.ros.feeds.matching import LARGE, PLAIN, RELIABLE, Match, Offer, Traffic, Wants, needed

MS = SECOND // 1000
LATCHED = Match(True, True)
LOSSY, SURE, STORED = Route(0, PLAIN), Route(1, RELIABLE), Route(2, LATCHED, 50 * SECOND)
OFFERS = st.lists(st.builds(Offer, st.booleans(), st.booleans(), st.booleans()), max_size=4)


def traffic(rate=1, size=100):
    found = Traffic()
    found.update(0)
    for _ in range(2 * rate):
        found.add(size)
    found.update(2 * SECOND)
    return found


@given(st.sampled_from(Wants), OFFERS, st.sampled_from([1, 30, 500]), st.booleans(), st.booleans())
def test_no_publisher_goes_unheard_and_nothing_stored_is_taken_for_fresh(wants, offers, rate, large, working):
    found = needed(wants, offers, traffic(rate, large * 2 * LARGE), [RELIABLE, LATCHED] * working)
    for offer in offers:
        assert any(each.reliable <= offer.reliable and each.durable <= offer.durable for each in found)
    assert wants is not Wants.FRESH or not any(each.durable for each in found)


@pytest.mark.parametrize(
    ("wants", "keeps_all", "rate", "reliable"),
    [
        (Wants.FRESH, False, 30, True),
        (Wants.FRESH, False, 500, False),
        (Wants.FRESH, True, 1, False),
        (Wants.ALL, True, 1, True),
        (Wants.ALL, True, 30, False),
    ],
)
def test_a_publisher_that_might_wait_for_us_gets_no_reliable_reader(wants, keeps_all, rate, reliable):
    assert (RELIABLE in needed(wants, [Offer(True, False, keeps_all)], traffic(rate), ())) == reliable


def test_best_effort_is_given_up_for_large_messages_only_once_the_reliable_reader_works():
    camera = Wants.FRESH, [Offer(True, False)], traffic(30, 2 * LARGE)
    assert (needed(*camera, [PLAIN]), needed(*camera, [RELIABLE])) == ({PLAIN, RELIABLE}, {RELIABLE})


@given(st.sampled_from(Wants), st.lists(st.permutations([LOSSY, SURE, None]), max_size=30), st.booleans())
def test_each_message_is_handed_on_once_whichever_copy_is_first_or_lost(wants, orders, numbered):
    copies, handed = Copies(wants), []
    for number, order in enumerate(orders):
        sent = (60_000 + 20 * number) * MS
        for route in filter(None, order[:2]):
            if copies.admit(Copy(route, sent, sent + MS, number if numbered else None)):
                handed.append(number)
    assert handed == list(range(len(orders)))


@pytest.mark.parametrize("clock", [0, 3600 * SECOND, -3600 * SECOND])
@pytest.mark.parametrize(
    ("wants", "overtaken", "late"),
    [(Wants.FRESH, False, False), (Wants.LATEST, False, True), (Wants.ALL, True, True)],
)
def test_a_command_that_is_sent_again_does_not_undo_a_newer_one_or_come_late(wants, overtaken, late, clock):
    copies = Copies(wants)

    def admit(route, sent, received):
        return copies.admit(Copy(route, 10**18 + sent * MS + clock, 10**18 + received * MS, sent))

    assert admit(LOSSY, 20, 21)
    assert admit(SURE, 0, 30) == overtaken
    assert admit(SURE, 40, 50)
    assert admit(SURE, 60, 3000) == late


def test_best_effort_is_heard_when_the_senders_clock_is_set_back():
    copies = Copies(Wants.FRESH)
    assert copies.admit(Copy(LOSSY, 100 * SECOND, 100 * SECOND))
    assert copies.admit(Copy(LOSSY, 5 * SECOND, 101 * SECOND))


def test_small_frames_among_large_ones_neither_change_the_subscriptions_nor_are_taken_for_late():
    mixed, copies = traffic(30, 2 * LARGE), Copies(Wants.FRESH)
    for _ in range(99):
        mixed.add(100)
    assert mixed.large
    copies.knows_transit = False
    assert copies.admit(Copy(SURE, 5 * SECOND, 100 * SECOND, size=100))
    mixed.add(100)
    assert not mixed.large


def test_stored_means_published_before_the_subscription():
    copies = Copies(Wants.ALL)
    assert copies.stored(Copy(STORED, 10 * SECOND, 51 * SECOND))
    assert not copies.stored(Copy(STORED, 52 * SECOND, 52 * SECOND))


def test_a_stored_goal_that_is_discovered_late_does_not_replace_a_newer_one():
    copies = Copies(Wants.LATEST)
    assert copies.admit(Copy(LOSSY, 1000 * SECOND, 1000 * SECOND))
    assert not copies.admit(Copy(STORED, 100 * SECOND, 1060 * SECOND))
    assert copies.admit(Copy(STORED, 1030 * SECOND, 1060 * SECOND))
