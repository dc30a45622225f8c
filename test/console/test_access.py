"""Who gets an answer from a real console, and what a flood of requests does to a supervisor."""

import http.client
import json
import os
import time
from urllib.parse import urlsplit

import pytest
from std_srvs.srv import Trigger

from sim2real_ros.console.access import Access
from support.browser import console
from support.commands import sim2real, until

JSON = {"Content-Type": "application/json"}


def ask(running, path, body=None, **headers):
    link = http.client.HTTPConnection("127.0.0.1", urlsplit(running.url).port, timeout=60)
    link.request(
        "GET" if body is None else "POST", path, body, {k.replace("_", "-"): e for k, e in headers.items()}
    )
    answer = link.getresponse()
    answer.text = answer.read().decode()
    link.close()
    return answer


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with console("--namespace", "nobody", cwd=tmp_path_factory.mktemp("empty")) as process:
        yield process


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "console.example"},
        {"Host": "127.0.0.1.example:80"},
        {"Host": "192.0.2.1"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_host_name_or_origin_is_refused(running, headers):
    assert ask(running, "/api/live", **headers).status == 403
    assert ask(running, "/api/stop", '{"namespace": "/nobody"}', **JSON, **headers).status == 403


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ('{"namespace": "/nobody"}', JSON, 503),
        ('{"namespace": "/nobody"}', {"Content-Type": "text/plain"}, 415),
        ('{"namespace": "/another"}', JSON, 404),
        ('{"namespace": 1}', JSON, 400),
        (b'{"namespace": "\xff"}', JSON, 400),
        ("[" * 1000, JSON, 400),
    ],
)
def test_a_request_that_cannot_be_sent_says_so(running, body, headers, status):
    assert ask(running, "/api/arm", body, **headers).status == status


@pytest.mark.parametrize("path", ["/../server.py", "/%2e%2e/server.py", f"/report/{'0' * 32}", "/api/arm"])
def test_it_serves_only_its_own_pages_and_changes_nothing_on_a_get(running, path):
    assert ask(running, path).status in (404, 405)


def test_a_robot_that_was_never_heard_has_no_age(running):
    (robot,) = json.loads(ask(running, "/api/live").text)["robots"]
    assert (robot["namespace"], robot["age"], robot["state"]) == ("/nobody", None, "")


def test_a_name_beyond_loopback_needs_the_token(tmp_path):
    with console("--namespace", "nobody", "--host-name", "floor.example", cwd=tmp_path) as guarded:
        token = urlsplit(guarded.url).query.removeprefix("token=")
        assert len(token) >= 32
        for path in ("/", "/api/live", "/api/stored", f"/api/live?token={token}", "/?token=wrong"):
            assert ask(guarded, path).status == 401
        assert ask(guarded, "/api/stop", '{"namespace": "/nobody"}', **JSON).status == 401
        cookie = ask(guarded, f"/?token={token}", Host="floor.example").getheader("Set-Cookie")
        assert ("HttpOnly" in cookie, "SameSite=Strict" in cookie) == (True, True)
        assert ask(guarded, "/api/live", Host="floor.example", Cookie=cookie.partition(";")[0]).status == 200
        assert ask(guarded, "/api/live", Authorization=f"Bearer {token}").status == 200
        assert ask(guarded, "/api/live", Host="other.example", Authorization=f"Bearer {token}").status == 403


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1", "robot.example", ""])
def test_every_other_address_gets_a_token(address, monkeypatch):
    from sim2real_ros.cli.project.console import TOKEN, _access

    monkeypatch.delenv(TOKEN, raising=False)
    assert not _access(address, []).admits("")
    assert _access("127.0.0.1", []) == Access(None, {"127.0.0.1"})


def test_a_weak_token_and_a_port_in_use_are_bad_input(running):
    weak = sim2real("console", env=os.environ | {"SIM2REAL_CONSOLE_TOKEN": "1234"})
    taken = sim2real("console", "--port", urlsplit(running.url).port)
    assert [(e.returncode, "Traceback" in e.stderr) for e in (weak, taken)] == [(2, False)] * 2
    assert ("SIM2REAL_CONSOLE_TOKEN" in weak.stderr, "--port" in taken.stderr) == (True, True)


def test_a_flood_reaches_a_supervisors_services_only_a_few_times_a_second(peer, tmp_path):
    calls = []
    for verb in ("status", "stop", "rollback", "arm"):
        peer.node.create_service(
            Trigger, f"canary_supervisor/{verb}", lambda _, answer, verb=verb: calls.append(verb) or answer
        )
    body = json.dumps({"namespace": peer.namespace})
    with console("--namespace", peer.namespace, cwd=tmp_path) as flooded:
        began = time.monotonic()
        until(lambda: ask(flooded, "/api/rollback", body, **JSON).status == 202)
        for _ in range(300):
            assert ask(flooded, "/api/live").status == 200
            assert ask(flooded, "/api/rollback", body, **JSON).status == 202
        until(lambda: calls)
        assert set(calls) == {"rollback"}
        assert len(calls) <= 1 + 5 * (time.monotonic() - began)


def test_a_robot_whose_state_is_not_heard_can_be_rolled_back_but_not_armed(peer, tmp_path):
    for verb in ("arm", "rollback"):
        peer.node.create_service(Trigger, f"canary_supervisor/{verb}", lambda _, answer: answer)
    body = json.dumps({"namespace": peer.namespace})
    with console("--namespace", peer.namespace, cwd=tmp_path) as watching:
        until(lambda: ask(watching, "/api/rollback", body, **JSON).status == 202)
        assert ask(watching, "/api/arm", body, **JSON).status == 503
