import pytest

from support.commands import result_in, sim2real


@pytest.mark.timeout(600)
def test_the_demo_tells_its_story_from_what_it_measured(tmp_path):
    done = sim2real("demo", "--out", tmp_path)
    verdicts = result_in(tmp_path)["runs"]
    if "inconclusive" in (verdicts["v2-hil"], verdicts["v3-hil"]):
        pytest.skip("this computer was too busy to simulate in real time")
    assert done.returncode == 0, done.stdout
    assert [name for name, verdict in verdicts.items() if verdict != "pass"] == ["v2-hil", "v2-canary"]
    forced = result_in(tmp_path / "v2-canary")["metrics"]
    assert (forced["rollbacks"], forced["falls"]) == (1, 0)
    assert f"tilts to {forced['max_tilt']:.2f} rad" in (tmp_path / "report.html").read_text(encoding="utf-8")
