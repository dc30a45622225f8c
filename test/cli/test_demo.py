import pytest

from support.commands import result_in, sim2real


@pytest.mark.timeout(900)
@pytest.mark.real_time
@pytest.mark.thorough
def test_the_demo_tells_its_story_from_what_it_measured(tmp_path):
    done = sim2real("demo", "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    verdicts = result_in(tmp_path)["runs"]
    assert [name for name, verdict in verdicts.items() if verdict != "pass"] == [
        "v2-hil",
        "v2-canary",
        "v2-eval",
    ]
    canary = result_in(tmp_path / "v2-canary")
    forced, report = canary["metrics"], (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (forced["rollbacks"], forced["falls"], forced["candidate_seconds"]) == (1, 0, 0)
    assert f"tilts to {forced['max_tilt']:.2f} rad" in report
    assert (canary["canary"]["refused"], canary["canary"]["rehearsal"]["outcome"]) == (True, "refused")
    delay = canary["canary"]["rehearsal"]["measured"]["delay"]["value"]
    assert f"before it drives. While v1 drove, {delay * 1e3:.0f} ms of delay were measured" in report
    assert "From the bag of that refusal alone" in report
    assert verdicts["v3-rollout"] == "pass"
    for bundle in ("v1.s2r", "v3.s2r"):
        assert sim2real("verify", tmp_path / bundle, "--trust", tmp_path / "trust.yaml").returncode == 0
    told = sim2real("history", tmp_path / "robots/floor/robot_3/ledger.db", "--robot", "floor/robot_3")
    assert "the agent ended" in told.stdout
