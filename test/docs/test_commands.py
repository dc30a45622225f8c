"""The manual's commands are all parsed, and those that need no robot are run as a reader would run them."""

import argparse
import os
import re
import shlex
import socket
import subprocess

import pytest

from sim2real_ros.cli.main import main
from sim2real_ros.cli.project.defaults import FILES
from sim2real_ros.release.trust import Trust
from sim2real_ros.sim import engines
from sim2real_ros.workflows.project.standing import releases_of
from support.commands import SIM2REAL, started
from support.files import ROOT
from support.manual import PAGES, blocks_of, name_of

SLOW, NOT_RUN, SAVE_AS = "slow", "not run, ", "save as "
BLOCKS = {page: list(blocks_of(page)) for page in PAGES}
COMMANDS = [
    command
    for blocks in BLOCKS.values()
    for block in blocks
    if block.language == "sh"
    for command in block.commands
]
# The first failure ends the script. An emulator in the background ends with it.
PREAMBLE = """
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
expect() { [ "$1" = "$2" ] || { echo "$3 exited with $1, and the manual says $2"; exit 1; }; }
"""


def arguments_of(command):
    """What `sim2real` is given, or None if this is another program."""
    match [word for word in command.words if word != "&"]:
        case ["./run", "test" | "lint" | "exec", *_]:
            return None
        case ["sim2real" | "./run", *arguments] | ["ros2", "sim2real", *arguments]:
            return arguments
        case ["ros2", "launch", "sim2real_ros", file, *pairs]:
            assert (ROOT / "launch" / file).is_file(), command.where
            # Launch arguments have the names of the options.
            stage = file.removesuffix(".launch.py")
            options = (pair.split(":=") for pair in pairs)
            verb = ["rollout", "start"] if stage == "rollout" else ["run", stage]
            return [*verb, *(f"--{name.replace('_', '-')}={value}" for name, value in options)]
    return None


@pytest.mark.parametrize("command", filter(arguments_of, COMMANDS), ids=lambda command: command.where)
def test_the_argument_parser_accepts_the_command(command, monkeypatch, tmp_path):
    # This page works in a project's folder.
    if command.where.startswith("docs/tutorial.md"):
        monkeypatch.chdir(tmp_path)
        for name in FILES.values():
            (tmp_path / name).touch()
    parse = argparse.ArgumentParser.parse_args

    def parse_and_exit(parser, words):
        parse(parser, words)
        parser.exit(0)

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_exit)
    # As if the example were installed.
    monkeypatch.setattr(engines, "names", lambda: (*engines.BUILT_IN, "pybullet"))
    with pytest.raises(SystemExit) as ended:
        main(arguments_of(command))
    assert ended.value.code == 0


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_is_left_out_in_silence(page):
    for block in BLOCKS[page]:
        where = f"{name_of(page)}:{block.line}"
        if block.language == "sh":
            assert re.fullmatch(f"|{SLOW}|{NOT_RUN}.+", block.mark), where
        else:
            assert re.fullmatch(f"|{SAVE_AS}.+", block.mark), where
            assert not re.search(r"^(sim2real|\./run|ros2) ", block.text, re.MULTILINE), f"{where}: use ```sh"


def script_of(blocks):
    lines = [PREAMBLE]
    for block in blocks:
        if block.mark.startswith(SAVE_AS):
            lines.append(f"printf %s {shlex.quote(block.text)} > {block.mark.removeprefix(SAVE_AS)}")
            continue
        for command in block.commands:
            lines += [
                f"echo '== {command.where}'",
                command.text,
                f"expect $? {command.status} {command.where}",
            ]
    return "\n".join(lines)


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_in(folder, script):
    # Both names start the package under test. test/environment/test_run.py tests the real ./run.
    (folder / "bin").mkdir()
    for name in ("bin/sim2real", "run"):
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(SIM2REAL)} "$@"\n')
        (folder / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    script = re.sub(r"127\.0\.0\.1:\d+", f"127.0.0.1:{free_udp_port()}", script)
    with started(["bash", "-c", script], cwd=folder, env=environment, stdin=subprocess.DEVNULL) as shell:
        return shell.wait()


def runs_of_pages():
    """Each page once without its slow blocks and, if it has any, once with them."""
    slow = [pytest.mark.thorough, pytest.mark.real_time, pytest.mark.timeout(3600)]
    for page, blocks in BLOCKS.items():
        every = [
            block
            for block in blocks
            if block.mark.startswith(SAVE_AS)
            or (block.language == "sh" and not block.mark.startswith(NOT_RUN))
        ]
        quick = [block for block in every if block.mark != SLOW]
        if quick:
            # The tutorial's `release` runs HIL.
            alone = [pytest.mark.real_time] * (page.name == "tutorial.md")
            yield pytest.param(page, quick, id=name_of(page), marks=[pytest.mark.timeout(600), *alone])
        if quick != every:
            yield pytest.param(page, every, id=f"{name_of(page)}-slow", marks=slow)


@pytest.mark.parametrize(("page", "blocks"), list(runs_of_pages()))
def test_the_commands_of_a_page_work_in_order(page, blocks, tmp_path, request):
    script = script_of(blocks)
    is_example = page.parent.parent.name == "examples"
    # An example's own files may name the data too.
    texts = [script, *(each.read_text() for each in page.parent.glob("*.yaml") if is_example)]
    if any("SIM2REAL_DATA" in each for each in texts):
        request.getfixturevalue("data")
    if is_example:
        script = f"cp -r {shlex.quote(str(page.parent))}/. .\n{script}"
    assert run_in(tmp_path, script) == 0, "The end of the captured output names the command."
    if page.name == "tutorial.md":
        (bundle,) = releases_of(Trust(tmp_path / "out/tutorial/trust.yaml")).bundles
        passed = {each.stage for each in bundle.statements if getattr(each, "verdict", "") == "pass"}
        assert (bundle.stage, passed) == ("canary", {"sim", "hil", "shadow", "canary"})


def test_the_tutorial_reaches_a_canary_in_eight_commands_with_no_edit():
    blocks = [each for each in BLOCKS[ROOT / "docs/tutorial.md"] if each.language == "sh" and not each.mark]
    words = [
        command.words for block in blocks[1:] for command in block.commands if "=" not in command.words[0]
    ]
    assert ({each[0] for each in words}, len(words), words[-1][1]) == ({"sim2real"}, 8, "release")


def test_a_command_with_another_exit_status_fails_its_page(tmp_path, capfd):
    block = BLOCKS[PAGES[0]][0]._replace(
        line=1, mark="", text="false   # exits with 1\nsim2real no_such_verb\n"
    )
    assert run_in(tmp_path, script_of([block])) == 1
    assert "README.md:2 exited with 2, and the manual says 0" in capfd.readouterr().out
