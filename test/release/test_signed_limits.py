"""The gate's operating limits reach the robot in its signed result."""

import json

from sim2real_ros.cli.main import main
from sim2real_ros.policy.operating_limits import in_words, tightest
from sim2real_ros.policy.settings import OperatingLimits
from support.releases import SUITE

FOUND = {"delay": 0.03, "payload": 2.0, "floor_friction": 0.4}


def test_the_tightest_limits_are_the_least_delay_and_payload_and_the_most_friction():
    other = OperatingLimits(delay=0.0, floor_friction=0.6)
    both = tightest(OperatingLimits(**FOUND), other, OperatingLimits())
    assert both == OperatingLimits(delay=0.0, payload=2.0, floor_friction=0.6)
    assert in_words(both) == "delay up to 0 ms, payload up to 2 kg, floor friction down to 0.6"
    assert (tightest(), in_words(OperatingLimits())) == (OperatingLimits(), "")


def test_a_passed_evaluation_signs_its_limits_and_verify_shows_them(site, capsys):
    site.sign("new", "eval")
    assert site.status("new").operating_limits == OperatingLimits()
    site.sign("new", site.result("new", "eval") | {"operating_limits": FOUND})
    site.sign("new", site.result("new", "eval") | {"operating_limits": {"delay": 0.02, "payload": 3.0}})
    assert site.status("new").operating_limits == OperatingLimits(**FOUND | {"delay": 0.02})
    verify = ["verify", str(site.bundle("new")), "--trust", str(site.trust), "--stage", "hil"]
    assert main(verify) == 0
    said = "Operating limits: delay up to 20 ms, payload up to 2 kg, floor friction down to 0.4."
    assert said in capsys.readouterr().out
    main([*verify, "--json"])
    assert json.loads(capsys.readouterr().out)["operating_limits"] == FOUND | {"delay": 0.02}


def test_only_a_gate_result_that_counts_gives_limits(site):
    (failure,) = site.sign("new", site.result("new", "eval") | {"operating_limits": FOUND, "verdict": "fail"})
    site.sign("new", "eval")
    (hil,) = site.sign("new", site.result("new", "hil") | {"operating_limits": FOUND})
    assert failure.claim.operating_limits == hil.claim.operating_limits == OperatingLimits()
    site.sign("new", site.result("new", "eval") | {"operating_limits": FOUND})
    assert site.status("new").operating_limits == OperatingLimits(**FOUND)
    site.change(required_suites=[SUITE | {"sha256": "b" * 64}])
    assert site.status("new").operating_limits == OperatingLimits()
