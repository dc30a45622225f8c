"""The console in a real browser, against real nodes."""

import http.server
import json
import signal
import threading
from functools import partial

import pytest
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros.metrics.records import to_json
from sim2real_ros.metrics.records.supervisor import EventRecord, Status
from sim2real_ros.release.fleet import messages
from sim2real_ros.ros import qos
from support.browser import HOSTILE, console, shows
from support.commands import node, until
from support.files import write_yaml
from support.floor import NEW, OLD, Floor
from support.releases import Site


def test_the_buttons_act_on_a_canary_and_a_killed_supervisor_shows_as_lost(page, peer, tmp_path):
    floor, fetched = Floor(tmp_path, peer), []
    page.on("request", lambda each: fetched.append(each.url))
    words = "--namespace", peer.namespace, "--robot", tmp_path / "rover.yaml"
    with floor.running(armed=False, envelope={"speed": 2.0}), console(*words, cwd=tmp_path) as running:
        page.goto(running.url)
        shows(page, "header", "no emergency stop")
        shows(page, "#headline", "Stopped")
        until(lambda: not peer.ask("status")["cannot_arm"])

        page.click("#arm")
        page.click("#no")
        assert peer.ask("status")["state"] == "stopped"
        page.click("#arm")
        page.click("#yes")
        shows(page, "#headline", "The candidate drives")
        shows(page, "section", f"{NEW}, limit 2")

        page.click("nav a[href='#releases']")
        page.click("#rollback")
        shows(page, "#outcome", "Rolled back: ")
        assert peer.ask("status")["rollback"]["trigger"] == "operator_rollback"
        until(lambda: floor.rover.speeds[-1] == OLD)
        page.click("#stop")
        shows(page, "#outcome", "Stopped: ")
        until(lambda: floor.rover.speeds[-1] == 0)

        page.click("nav a[href='#robots']")
        shows(page, "section", "Someone asked for a rollback")
        with page.expect_popup() as opened:
            page.locator("section", has_text="Incidents").get_by_role("link").first.click()
        opened.value.locator(".replay[data-frame]").wait_for()
        assert opened.value.evaluate("window.origin") == "null"
        opened.value.close()

        floor.process.send_signal(signal.SIGSTOP)
        floor.node("canary_supervisor").kill()
        shows(page, "#headline", "Lost")
        assert page.locator(".cards.stale").count() == 1
        page.click("#stop")
        shows(page, "#outcome", "Stop is NOT confirmed")
        floor.process.send_signal(signal.SIGCONT)
    shows(page, "#offline", "Nothing here is current")
    assert all(each.startswith(running.url) for each in fetched)


@pytest.fixture
def announced(peer):
    """A state on the supervisor's topic, which anyone can publish."""
    status = Status("stopped", "stop", stop=EventRecord("operator_stop", HOSTILE), cannot_arm=HOSTILE)
    peer.sibling("canary_supervisor")
    return peer.repeat(
        String, "canary_supervisor/state", lambda: String(data=to_json(status)), qos.BEST_EFFORT
    )


def test_markup_stays_text_and_silence_looks_stale_within_a_second(page, peer, announced, tmp_path):
    with console("--namespace", peer.namespace, cwd=tmp_path) as running:
        page.clock.install()
        page.goto(running.url)
        shows(page, "section", HOSTILE)
        assert (page.locator("img, b").count(), page.title()) == (0, "sim2real console")
        # In the page's own time, with no further answer.
        page.route("**/api/live*", lambda route: route.abort())
        page.wait_for_event("requestfailed")
        page.clock.run_for(1000)
        assert page.locator(".cards.stale").count() == 1
        assert page.is_disabled("#arm")


def test_a_stop_that_is_not_confirmed_stays_in_view_and_a_robot_can_always_be_chosen(page, tmp_path):
    with console("--namespace", "a", "--namespace", "b", cwd=tmp_path) as running:
        page.goto(running.url)
        for name in "ab":
            page.click(f"button[data-robot='/{name}']")
            page.click("#stop")
            shows(page, "#outcome", f"Stop is NOT confirmed for {name}")
        assert "NOT confirmed for a" in page.inner_text("#outcome")

        def only_a(route):
            live = route.fetch().json()
            route.fulfill(json=live | {"robots": live["robots"][:1], "chosen": None})

        page.route("**/api/live*", only_a)
        shows(page, "#headline", "Choose a robot")
        page.click("button[data-robot='/a']")
        shows(page, "#robot-name", "a")
        page.unroute_all(behavior="ignoreErrors")


def test_a_page_of_another_origin_cannot_stop_or_read(page, peer, tmp_path):
    calls = []
    peer.node.create_service(Trigger, "canary_supervisor/stop", lambda _, answer: calls.append(1) or answer)
    elsewhere = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=elsewhere.serve_forever).start()
    try:
        with console("--namespace", peer.namespace, cwd=tmp_path) as running:
            page.goto(f"http://127.0.0.1:{elsewhere.server_port}")
            body = json.dumps({"namespace": peer.namespace})
            attempts = [
                ("api/live", {}),
                (
                    "api/stop",
                    {"method": "POST", "body": body, "headers": {"Content-Type": "application/json"}},
                ),
                ("api/stop", {"method": "POST", "body": body}),
            ]
            attempt = "([url, options]) => fetch(url, options).then(() => 'answered', () => 'refused')"
            assert [page.evaluate(attempt, [running.url + path, e]) for path, e in attempts] == [
                "refused"
            ] * 3
            page.goto(running.url)
            until(lambda: page.evaluate(attempt, ["api/stop", attempts[1][1]]) and calls)
    finally:
        elsewhere.shutdown()
        elsewhere.server_close()


def test_a_fleet_is_paused_and_reverted_and_releases_say_what_they_lack(page, peer, tmp_path):
    site, name = Site(tmp_path), peer.namespace[1:]
    bundle = site.approved("new")
    site.tested("old", ("eval", "hil"))
    sites = [{"name": HOSTILE, "class": "lab", "risk_budget": 3, "robots": [{"namespace": name, "risk": 2}]}]
    fleet = write_yaml(tmp_path / "fleet.yaml", {"format": 1, "name": name, "sites": sites})
    report = messages.encoded(messages.Report(robot=name, challenge="c", state=messages.IDLE, note=HOSTILE))
    peer.repeat(String, messages.REPORTS_TOPIC, lambda: String(data=report), rate=2)
    files = {"fleet": fleet, "bundle": bundle, "trust": site.trust, "key": site.key("coordinator")}
    where = "-r", f"__ns:={peer.namespace}"
    coordinator = node("rollout_coordinator", *where, metrics_port=0, **{k: str(e) for k, e in files.items()})
    with coordinator, console("--namespace", "nobody", cwd=tmp_path) as running:
        page.goto(f"{running.url}#fleet")
        ours = page.locator(".cards", has_text=f"on {name}")
        ours.locator("section", has_text=f"{HOSTILE} (lab)2 of 3").wait_for()
        ours.get_by_role("button", name="Pause").click()
        shows(page, "#outcome", "Paused: ")
        ours.get_by_role("button", name="Revert").click()
        page.click("#yes")
        shows(page, "#outcome", "Reverted: ")
        answer = peer.call(Trigger, "rollout_coordinator/status", Trigger.Request())
        assert (json.loads(answer.message)["state"], page.locator("img, b").count()) == ("reverted", 0)
        page.click("nav a[href='#releases']")
        shows(page, "section", "It is approved for rollout")
        shows(page, "section", "a passing, signed shadow result")
