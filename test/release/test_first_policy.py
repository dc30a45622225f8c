"""An arm's first policy, which has no released incumbent."""

import pytest

from sim2real_ros.release.trust import RefusalError
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.workflows.promote import make_bundle
from support.cell import gantry_file, reaching_policy


def test_it_needs_the_approvals_of_a_canary_and_cannot_be_its_own_incumbent(site):
    robot = gantry_file(site.folder, name="rover", episodes={"timeout": 5})
    bundle = make_bundle(robot, reaching_policy(site.folder, "first"), site.folder / "first.s2r").path

    def plan(incumbent):
        files = {"robot": str(robot), "policy": str(bundle), "trust": site.trust, "out": site.folder / "out"}
        return plan_for(Request(stage="canary", incumbent=incumbent, **files))

    site.tested("first", ("eval", "hil", "shadow"))
    with pytest.raises(RefusalError, match="approval"):
        plan("none")
    for key in ("ml_owner", "operations_owner"):
        site.promoter("first", key).approve("canary")
    assert plan("none").briefing.is_first
    with pytest.raises(RefusalError, match="may not enter rollout"):
        plan(str(bundle))


def test_a_successor_may_not_skip_the_comparison_unless_the_arm_has_changed(site):
    def plan(name, **changes):
        robot = gantry_file(site.folder, name="rover", episodes={"timeout": 5}, **changes)
        policy = reaching_policy(site.folder, name)
        bundle = make_bundle(robot, policy, site.folder / f"{name}.s2r").path
        site.tested(name, ("eval", "hil", "shadow"))
        for key in ("ml_owner", "operations_owner"):
            site.promoter(name, key).approve("canary")
        files = {"robot": str(robot), "policy": str(bundle), "trust": site.trust, "out": site.folder / "out"}
        return plan_for(Request(stage="canary", incumbent="none", **files))

    (site.folder / "damaged.s2r").write_bytes(b"PK")
    assert list(plan("first").policies) == ["candidate"]
    site.approved("first")
    with pytest.raises(RefusalError, match=r"first .* is released\. Give --incumbent .*first\.s2r"):
        plan("second")
    assert plan("third", arm={"tool_speed": 0.123}).briefing.is_first
