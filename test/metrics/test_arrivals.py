"""When a message came and whether it was lost on the way, from what each RMW tells, in injected time."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.metrics.timing.arrivals import ArrivalEstimate, noted_arrival
from sim2real_ros.metrics.timing.topic_timing import TopicTiming
from sim2real_ros.metrics.timing.transit_loss import TransitLoss
from sim2real_ros.robot.time import SECOND

MS, EPOCH, BATCH = SECOND // 1000, 10**18, SECOND // 20
TRANSIT = MS // 5


def errors_of(estimate, clock, first=0, woke=False):
    """Of 200 messages, 21 ms apart, that are taken at once or every 50 ms."""
    found = []
    for number in range(first, first + 200):
        came = EPOCH + 21 * MS * number + TRANSIT
        taken = came if woke else (came // BATCH + 1) * BATCH
        found.append(abs(estimate.of(came - TRANSIT + clock, taken - BATCH, taken, woke) - came))
    return found


def test_on_one_clock_a_batch_does_not_make_a_message_late():
    assert max(errors_of(ArrivalEstimate(), 0)) <= TRANSIT


@pytest.mark.parametrize("clock", [3600 * SECOND, -3600 * SECOND, 70 * MS, -70 * MS])
def test_a_sender_on_another_clock_is_placed_by_its_quickest_message(clock):
    assert max(errors_of(ArrivalEstimate(), clock)[50:]) < MS
    assert max(errors_of(ArrivalEstimate(), clock, woke=True)) == 0


def test_it_recovers_after_the_senders_clock_is_set_back():
    errors_of(estimate := ArrivalEstimate(), 0)
    errors_of(estimate, -60 * SECOND, 200)
    assert max(errors_of(estimate, -60 * SECOND, 400)[100:]) < MS


@given(st.lists(st.tuples(st.integers(0, 2 * EPOCH), st.integers(0, 20 * SECOND), st.booleans())))
def test_whatever_the_sender_says_a_message_came_between_two_looks(messages):
    estimate, looked = ArrivalEstimate(), EPOCH
    for sent, waited, woke in messages:
        assert looked <= estimate.of(sent, looked, looked + waited, woke) <= looked + waited
        looked += waited


@pytest.mark.parametrize(("noted", "arrival"), [(EPOCH + MS, EPOCH + MS), (0, None), (EPOCH + SECOND, None)])
def test_a_noted_arrival_that_cannot_be_true_gives_way_to_the_take(noted, arrival):
    assert noted_arrival(noted, EPOCH, EPOCH + BATCH) == (arrival or EPOCH + BATCH)


def explained(numbers, large=True, reliable=False, overflowed=()):
    loss = TransitLoss()
    for index, number in enumerate(numbers):
        loss.add((number or index) * SECOND // 30, number, large, number in overflowed)
    return loss.explain("camera", reliable)


def test_frames_that_were_sent_and_lost_are_not_blamed_on_the_cameras_rate():
    said = explained(range(1, 302, 3))
    assert "published at 30.0 Hz, and 67% of it was lost" in said
    assert "publish it reliably" in said
    assert "reliably" not in explained(range(1, 302, 3), large=False)
    assert "may be published faster" in explained([None] * 5)


def test_what_was_sent_again_restarted_or_dropped_by_our_own_queue_is_no_loss():
    assert (
        explained([1, 2, 4, 3, 5])
        == explained([500, 501, 1, 2])
        == explained([1, 2, 90], overflowed=[90])
        == ""
    )


def test_a_gap_from_our_own_full_queue_does_not_count_against_the_topic():
    timing = TopicTiming()
    for number in (*range(100), *range(300, 400)):
        timing.add(time := EPOCH + number * 10 * MS, time, time, overflowed=number == 300)
    figures = timing.figures()
    assert (figures.rate, figures.loss) == (pytest.approx(100), 0)
