from collections.abc import Callable
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[1] / "config"


def test_the_policy_is_ready(sim2real_gate: Callable[..., dict]) -> None:
    result = sim2real_gate(robot="balancer", policy=CONFIG / "policy.yaml", suite=CONFIG / "suite.yaml")
    assert result["metrics"]["falls"] == 0
