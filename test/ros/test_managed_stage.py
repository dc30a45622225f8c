"""When a fleet agent's stage is replaced."""

import subprocess

from sim2real_ros.ros import managed_stage


def test_a_return_to_the_bundle_that_still_runs_does_not_end_its_stage(tmp_path, peer, monkeypatch):
    started = []

    def start(_words):
        started.append(subprocess.Popen(["sleep", "60"]))
        return started[-1]

    monkeypatch.setattr(managed_stage, "start_tied", start)
    stage = managed_stage.ManagedStage(peer.node, [], tmp_path, simulated=False, rearms=True)
    old, new = tmp_path / "old.s2r", tmp_path / "new.s2r"
    try:
        stage.run(old, None, ""), stage.observe()
        stage.run(new, old, "r1")
        stage.run(old, None, "r1"), stage.observe()
        started[0].kill()
        assert (len(started), started[0].wait()) == (1, -9)
    finally:
        stage.close()
