"""`./run import` installs PyTorch only for TorchScript whose config and model can be read."""

import os
import subprocess
import sys
import zipfile

import pytest

from support.files import ROOT
from support.models import two_legs


@pytest.mark.parametrize(
    ("member", "flags", "words"),
    [
        ("constants.pkl", ["--config=missing.yaml"], "missing.yaml"),
        ("constants.pkl", ["--model=missing.urdf"], "missing.urdf"),
        ("data.pkl", [], "training checkpoint"),
        ("constants.pkl", [], "pip was asked"),
    ],
)
def test_pip_is_asked_last(tmp_path, member, flags, words):
    (tmp_path / "pip.py").write_text("raise SystemExit('pip was asked')")
    with zipfile.ZipFile(tmp_path / "policy.bin", "w") as archive:
        archive.writestr(f"policy/{member}", b"")
    command = [sys.executable, "-m", "environment.torch_on_demand", tmp_path, "import", "--out=out"]
    command += ["--policy=policy.bin", f"--model={two_legs(tmp_path)}", *flags]
    variables = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert ("Installing PyTorch" in done.stderr) == (words == "pip was asked")
    assert not (tmp_path / ".torch-ready").exists()
