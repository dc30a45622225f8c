"""`./run` as a user meets it, with a stand-in for micromamba that installs nothing."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]

# Waits for as long as the file `hold` exists. The Python it leaves behind fails while `broken` exists.
MICROMAMBA = """#!/bin/sh
echo $$ >> "$HOME/installs"
mkdir -p "$4/bin"
if [ -e "$HOME/hold" ]; then touch "$4/half-written"; fi
while [ -e "$HOME/hold" ]; do sleep 0.05; done
printf '#!/bin/sh\\necho "python $*"\\ntest ! -e "$HOME/broken"\\n' > "$4/bin/python"
chmod +x "$4/bin/python"
"""


class Machine:
    def __init__(self, home):
        self.home = home
        self.started = []
        (home / "bin").mkdir()
        (home / "bin" / "python3").symlink_to(sys.executable)
        (home / "bin" / "micromamba").write_text(MICROMAMBA)
        (home / "bin" / "micromamba").chmod(0o755)
        self.checkout = self.clone("a checkout")

    def clone(self, name):
        shutil.copytree(ROOT / "environment", self.home / name / "environment")
        shutil.copy(ROOT / "run", self.home / name)
        return self.home / name

    def start(self, *arguments, checkout=None, **variables):
        process = subprocess.Popen(
            [(checkout or self.checkout) / "run", *arguments],
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": f"{self.home}/bin:{os.defpath}", **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=60)
        return subprocess.CompletedProcess(arguments, process.returncode, *output)

    def start_slow_install(self):
        (self.home / "hold").touch()
        process = self.start("exec", "true")
        deadline = time.monotonic() + 30
        while not self.half_written():
            assert time.monotonic() < deadline, "the installer never started"
            time.sleep(0.02)
        return process

    def let_installs_finish(self):
        (self.home / "hold").unlink(missing_ok=True)

    def half_written(self):
        return list(self.home.glob(".cache/sim2real_ros/*/half-written"))

    def installs(self):
        return [int(pid) for pid in (self.home / "installs").read_text().split()]


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.let_installs_finish()
    for process in machine.started:
        with process:
            process.terminate()


def test_the_command_keeps_its_directory_output_and_status(machine):
    for _ in ("cold", "warm"):
        result = machine.run("exec", "sh", "-c", "pwd; exit 3")
        assert (result.returncode, result.stdout) == (3, f"{machine.home}\n")
    assert result.stderr == ""
    assert len(machine.installs()) == 1


def test_the_command_takes_over_the_process_so_signals_reach_it(machine):
    process = machine.start("exec", "sh", "-c", "echo $$")
    assert int(process.communicate()[0]) == process.pid


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_install_leaves_no_process_and_is_picked_up(machine, stop):
    process = machine.start_slow_install()
    process.send_signal(stop)
    assert process.wait(30) == 128 + stop
    assert not psutil.pid_exists(machine.installs()[0])
    machine.let_installs_finish()
    result = machine.run("exec", "true")
    assert result.returncode == 0
    assert "Picking up" in result.stderr
    assert not machine.half_written()


def test_an_installer_orphaned_by_sigkill_is_waited_for(machine):
    machine.start_slow_install().kill()
    second = machine.start("exec", "true")
    assert "Waiting" in second.stderr.readline()
    machine.let_installs_finish()
    assert second.wait(30) == 0
    assert not machine.half_written()


def test_a_failed_step_shows_its_output_and_is_tried_again(machine):
    (machine.home / "broken").touch()
    result = machine.run("exec", "true")
    assert result.returncode == 2
    assert "python -m pip install" in result.stderr
    (machine.home / "broken").unlink()
    assert machine.run("exec", "true").returncode == 0


def test_two_at_once_install_once(machine):
    first = machine.start_slow_install()
    second = machine.start("exec", "true")
    assert "Waiting" in second.stderr.readline()
    machine.let_installs_finish()
    assert (first.wait(30), second.wait(30), len(machine.installs())) == (0, 0, 1)


def test_checkouts_share_an_environment_until_their_pins_differ(machine):
    other = machine.clone("other")
    machine.run("exec", "true")
    assert machine.run("exec", "printenv", "PYTHONPATH", checkout=other).stdout == f"{other}\n"
    assert len(machine.installs()) == 1
    with (other / "environment" / "pins" / "pip.txt").open("a") as pins:
        pins.write("six==1.16.0\n")
    machine.run("exec", "true", checkout=other)
    assert len(machine.installs()) == 2


def test_a_sourced_ros_is_left_outside(machine):
    names = ("AMENT_PREFIX_PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "GZ_CONFIG_PATH")
    sourced = dict.fromkeys(names, "/opt/ros/humble")
    output = machine.run("exec", "env", ROS_DISTRO="humble", ROS_DOMAIN_ID="7", **sourced).stdout
    assert "humble" not in output
    assert "ROS_DOMAIN_ID=7" in output


@pytest.mark.parametrize("name", ["SIM2REAL_GAZEBO", "SIM2REAL_INSTALLER"])
def test_an_unknown_setting_is_refused(machine, name):
    result = machine.run("exec", "true", **{name: "classic"})
    assert result.returncode == 2
    assert f"{name} is 'classic'" in result.stderr
