"""The buttons' requests to a node that never answers, in injected time."""

import pytest
from std_srvs.srv import Trigger

from sim2real_ros.console.requests import Requests
from support.commands import until


@pytest.fixture
def silent(peer):
    """Its services exist, but no executor runs them."""
    node = peer.sibling("stalled")
    peer._executor.remove_node(node)
    verbs = "stop", "arm", "status"
    for verb in verbs:
        node.create_service(Trigger, f"stalled/{verb}", lambda _, answer: answer)
    requests = Requests(peer.node, "stalled", verbs)
    until(lambda: all(each.service_is_ready() for each in requests._clients.values()))
    return requests


def test_an_arming_that_is_not_answered_is_followed_by_a_stop(silent):
    assert silent.send("arm", 10.0)
    assert (list(silent.answers(12.0)), list(silent._pending)) == ([], ["arm"])
    assert (list(silent.answers(13.1)), list(silent._pending)) == ([], ["stop"])


def test_no_arming_overtakes_a_stop_that_is_not_answered(silent):
    assert (silent.send("stop", 10.0), silent.send("arm", 10.5)) == (True, False)


def test_a_slow_answer_to_status_is_waited_for(silent):
    silent.send("status", 10.0)
    first = silent._pending["status"].future
    for now in (10.3, 10.6, 12.0):
        silent.send("status", now)
        silent.answers(now)
    assert silent._pending["status"].future is first
