"""The manual's lists of layers, public names and packages are those of the code."""

import importlib
import re
import tomllib

import pytest

from support.files import ROOT
from support.manual import table_under

PUBLIC = {
    key.strip("`"): row["Names"] for key, row in table_under("extending.md", "The public Python API").items()
}
# Only the name in the table is public there, and the module needs `launch`.
LAUNCHING = "sim2real_ros.stages.launching"


def test_the_layers_are_in_the_order_that_import_linter_enforces():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    enforced = [
        set(layer.split(" | ")) for layer in settings["tool"]["importlinter"]["contracts"][0]["layers"]
    ]
    listed = [set(re.findall(r"`(\w+)", row)) for row in table_under("architecture.md", "Layers")]
    assert listed == enforced[::-1]


@pytest.mark.parametrize("module", sorted(PUBLIC.keys() - {LAUNCHING}))
def test_a_public_module_exports_the_listed_names_and_no_others(module):
    if module == "sim2real_ros.envs":
        pytest.importorskip("gymnasium")
    assert set(importlib.import_module(module).__all__) == set(re.findall(r"`(\w+)`", PUBLIC[module]))


def test_every_module_at_the_top_of_the_package_is_listed():
    assert {f"sim2real_ros.{path.stem}" for path in ROOT.glob("sim2real_ros/[a-z]*.py")} <= PUBLIC.keys()


def test_the_workflow_installs_only_what_the_manual_says():
    workflow = (ROOT / ".github" / "workflows" / "test.yml").read_text(encoding="utf-8")
    page = (ROOT / "docs" / "install.md").read_text(encoding="utf-8")
    installs = re.findall(r"^ +((?:pip|rosdep) install .*)", workflow, re.MULTILINE)
    assert installs
    assert [command for command in installs if command not in page] == []
